"""Each file in deploy/, read by the program that it is for."""

import json
import os
import re
import subprocess
from pathlib import Path

import psycopg
import pytest
from dotenv import dotenv_values

from sidekicks_bridge.config.load import load
from sidekicks_bridge.store.database import open_database
from tests.support.bridge import PROGRAM
from tests.support.postgres import free_port, program, running_postgres
from tests.support.waiting import until
from tests.system.deploy.tools import attempt, find, run

# From systemd.exec(5).
IMPLY_NO_NEW_PRIVILEGES = (
    "NoNewPrivileges|DynamicUser|LockPersonality|MemoryDenyWriteExecute|PrivateDevices|PrivateUsers|ProtectClock"
    r"|ProtectHostname|ProtectKernel\w+|Restrict(AddressFamilies|Namespaces|Realtime|SUIDSGID)|SystemCall\w+"
)


def configuration(deploy, way, monkeypatch):
    for name, value in dotenv_values(deploy / way / "secrets.env").items():
        monkeypatch.setenv(name, value)
    (path,) = (deploy / way).rglob("bridge.yaml" if way == "systemd" else "config/bridge.yaml")
    agents = path.with_name("sidekicks.yaml")
    agents.write_text(agents.read_text().replace("/srv/sidekicks/work", str(deploy / "compose")))  # It must exist.
    return load(path)


@pytest.mark.parametrize(("way", "kind"), [("systemd", "account"), ("compose", "ssh"), ("kubernetes", "kubernetes")])
def test_each_example_loads_and_keeps_the_agent_apart(deploy, monkeypatch, way, kind):
    config = configuration(deploy, way, monkeypatch)
    assert [agent.place.kind for agent in config.agents.values()] == [kind]
    assert isinstance(config.database, str) == (way == "kubernetes")


def test_the_unit_is_valid_hardened_and_leaves_sudo_working(deploy, tmp_path):
    text = (deploy / "systemd/sidekicks-bridge.service").read_text()
    unit = tmp_path / "sidekicks-bridge.service"
    unit.write_text(text.replace("/opt/sidekicks-bridge/bin/sidekicks-bridge", PROGRAM))
    assert "sidekicks" not in (done := attempt(tmp_path, "systemd-analyze", "verify", unit)).stderr
    assert done.returncode == 0, done.stderr
    run(tmp_path, "systemd-analyze", "security", "--offline=true", "--threshold=65", unit)
    assert not re.search(rf"^({IMPLY_NO_NEW_PRIVILEGES})=", text, re.MULTILINE)


def test_the_sudoers_rule_is_valid_and_names_the_agents_account(deploy, monkeypatch):
    assert "parsed OK" in run(deploy, "visudo", "--check", "--strict", "--file", "systemd/sudoers")
    account = configuration(deploy, "systemd", monkeypatch).agents["coder"].place.name
    assert f"=({account}) " in (deploy / "systemd/sudoers").read_text()


def test_compose_gives_the_agent_nothing_of_the_bridges(deploy):
    services = json.loads(run(deploy / "compose", "docker-compose", "config", "--format", "json"))["services"]
    sources = {name: {volume["source"] for volume in service["volumes"]} for name, service in services.items()}
    assert sources["bridge"].isdisjoint(sources["coder"])
    assert "STATUS_TOKEN" in services["bridge"]["environment"]
    assert not {"environment", "ports"} & services["coder"].keys()
    for service in services.values():
        assert (deploy.parent / service["build"]["dockerfile"]).exists()
        assert all(v["source"].startswith(str(deploy)) for v in service["volumes"] if v["type"] == "bind")


def test_on_kubernetes_the_bridges_password_opens_its_database_and_no_superuser(deploy, monkeypatch):
    config = configuration(deploy, "kubernetes", monkeypatch)
    password = os.environ["POSTGRES_PASSWORD"]
    with running_postgres() as server:
        server.sql(f"ALTER ROLE admin PASSWORD '{password}'")  # As the image does.
        words = ["-X", "-v", "ON_ERROR_STOP=1", "-h", server.folder, "-p", str(server.port), "-U", "admin", "postgres"]
        script = deploy / "kubernetes/postgres.sql"
        subprocess.run([program("psql"), "-f", script, *words], env={"POSTGRES_PASSWORD": password}, check=True)
        url = config.database.replace("@postgres/", f"@127.0.0.1:{server.port}/")
        with open_database(url):
            assert server.sql("SELECT rolsuper FROM pg_roles WHERE rolname = 'sidekicks'") == [(False,)]
        with pytest.raises(psycopg.OperationalError, match="authentication failed"):
            psycopg.connect(url, user="admin")


async def test_the_keys_that_compose_makes_let_the_bridge_in(deploy, tmp_path):
    port, ours, theirs = free_port(), tmp_path / "bridge", tmp_path / "agent"
    for folder in (ours, theirs):
        folder.mkdir()
    for _ in range(2):
        subprocess.run(["sh", deploy / "compose/make-keys.sh", ours, theirs, "[coder]:2222"], check=True)
    settings = (deploy / "compose/sshd_config").read_text().replace("/keys", str(theirs)).replace("2222", str(port))
    (theirs / "config").write_text(f"{settings}ListenAddress 127.0.0.1\nStrictModes no\nPermitUserRC no\n")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # Its service would have made it.
    with (log := tmp_path / "log").open("w") as output:
        server = subprocess.Popen([find("sshd"), "-D", "-e", "-f", theirs / "config"], stderr=output)
    try:
        await until(lambda: "listening" in log.read_text(), log.read_text)
        trust = [f"-oUserKnownHostsFile={ours}/known_hosts", "-oHostKeyAlias=[coder]:2222", "-oBatchMode=yes"]
        words = ["-F", "none", "-oIdentitiesOnly=yes", "-i", ours / "id_ed25519", *trust, "-p", str(port), "127.0.0.1"]
        assert attempt(tmp_path, "ssh", *words, "echo inside").stdout.endswith("inside\n"), log.read_text()
    finally:
        server.terminate()
        server.wait(30)
