"""Marker servers, and a way to run the tests that use them where nothing but loopback exists."""

import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory

import psutil

from tests.support.loopback import in_loopback_namespace


def run_on_loopback(file, *options):
    """Return how many of the file's tests passed. All must."""
    with TemporaryDirectory() as short:  # A socket's path has at most 107 bytes.
        options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={short}/t", *options]
        command = in_loopback_namespace([sys.executable, "-m", "pytest", *options, file])
        done = subprocess.run(command, capture_output=True, text=True, timeout=115)
    assert done.returncode == 0, done.stdout + done.stderr
    return int(done.stdout.splitlines()[-1].partition(" passed")[0])


@dataclass
class MarkerServer:
    """Answers every request with its word. As a proxy it plays the host too, and never connects to anything."""

    word: str
    port: int = 0
    heard: list = field(default_factory=list)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    async def serve(self, reader, writer):
        try:
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            self.heard.append(head)
            if head.startswith("CONNECT "):
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await reader.readuntil(b"\r\n\r\n")
            writer.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(self.word)}\r\n\r\n{self.word}".encode())
            writer.write_eof()
            if rest := await reader.read():
                self.heard.append(rest.decode())
        except (asyncio.IncompleteReadError, OSError):
            pass
        finally:
            writer.close()


@asynccontextmanager
async def marker_server(word):
    assert [name for name, stats in psutil.net_if_stats().items() if stats.isup] == ["lo"], "Use run_on_loopback"
    marker = MarkerServer(word)
    async with await asyncio.start_server(marker.serve, "127.0.0.1", 0) as server:
        marker.port = server.sockets[0].getsockname()[1]
        yield marker
