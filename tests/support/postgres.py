"""A real PostgreSQL server on loopback, for one test run."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

import psycopg

PASSWORD = "s3cr/t p@ss%wörd"
# The server refuses to run as root.
ACCOUNT = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def program(name, package="postgresql"):
    """Debian keeps the server's programs off PATH."""
    folders = [*map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)), os.environ["PATH"]]
    found = shutil.which(name, path=os.pathsep.join([*folders, "/usr/sbin"]))
    assert found, f"{name} is missing. Install the package {package}."
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(url, process):
    for _ in range(1200):
        try:
            return psycopg.connect(url).close()
        except psycopg.OperationalError:
            assert process.poll() is None, f"{process.args} ended with {process.returncode}"
            time.sleep(0.05)
    raise AssertionError(f"{process.args} does not answer")


class Postgres:
    def __init__(self, folder, flush):
        self.folder, self.port = folder, free_port()
        self._settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": folder,
            "fsync": flush,
            "shared_buffers": "32MB",
            "log_min_messages": "fatal",
        }
        self._admin = f"host={folder} port={self.port} user=admin"
        options = ["-U", "admin", "-E", "UTF8", "--no-locale", "--no-sync", "--auth-local=trust", "--auth-host=md5"]
        assert self.launch([program("initdb"), "-D", folder / "data", *options]).wait() == 0, self.log

    def launch(self, command):
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(command, cwd=self.folder, env={}, stdout=log, stderr=log, **ACCOUNT)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        self.process = self.launch([program("postgres"), "-D", self.folder / "data", *settings])
        wait_for(f"{self._admin} dbname=postgres", self.process)

    def stop(self, crash=False):
        """After a crash it recovers from its log, and has lost the commits that it had not written."""
        self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self.process.wait(60)

    def sql(self, statement, database="postgres"):
        with psycopg.connect(self._admin, dbname=database, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, options=""):
        """Its URL. The role owns it, and has no other right."""
        name = f"state_{uuid4().hex[:12]}"
        self.sql(f"CREATE DATABASE {name} OWNER bridge {options}")
        return f"postgresql://bridge:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/{name}"

    def session_of(self, url):
        """The process id of the session that holds the bridge's lock."""
        held = f"JOIN pg_database d ON d.oid = database WHERE locktype = 'advisory' AND datname = '{name_of(url)}'"
        ((pid,),) = self.sql(f"SELECT DISTINCT pid FROM pg_locks {held}")
        return pid

    def end_session(self, url):
        self.sql(f"SELECT pg_terminate_backend({self.session_of(url)}, 10000)")


def name_of(url):
    return url.rpartition("/")[2]


@contextmanager
def running_postgres(flush=False):
    """`flush` has it write through to the disk, as in production."""
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        if ACCOUNT:
            shutil.chown(folder, ACCOUNT["user"])
        server = Postgres(Path(folder), flush)
        try:
            server.start()
            server.sql(f"CREATE ROLE bridge LOGIN PASSWORD '{PASSWORD}'")
            yield server
        finally:
            server.stop(crash=True)
