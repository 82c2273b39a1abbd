"""A new user's machine: an empty home, a PATH with only git, and an Ollama that is there only if a test says so."""

import asyncio
import json
import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest
from aiohttp import web
from ruamel.yaml import YAML

from tests.support.bridge import AGENT, PROGRAM

KEY = 'sk-test-$HOME "quoted" #7f3a9c\\'
SIGN_IN = '[ "$1" != configure ] || { echo "OPENAI_API_KEY: signed-in-4f9a1c" > ~/.config/goose/secrets.yaml; exit; }'
BWRAP_FAILS = "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1"
# A seccomp filter that answers landlock_create_ruleset with ENOSYS, as a kernel without Landlock does.
WITHOUT_LANDLOCK = """
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (0x06, 0, 0, 0x50026), (0x06, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
assert prctl(38, 1, 0, 0, 0) == prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""
NO_LANDLOCK = [sys.executable, "-c", WITHOUT_LANDLOCK]


def path_with_bwrap(folder, script=BWRAP_FAILS):
    """Return a PATH on which this script is the first `bwrap`."""
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/bwrap").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bin/bwrap").chmod(0o755)
    return f"{folder}/bin:/usr/bin:/bin"


@dataclass
class Done:
    status: int
    text: str


class Machine:
    def __init__(self, folder):
        self.home, self.bin = folder / "home", folder / "bin"
        self.log = None
        """A file for the agents' log, which the test must put in their `confine.write`."""
        self.prefix = []
        self.home.mkdir()
        self.bin.mkdir()
        (self.bin / "git").symlink_to(shutil.which("git"))
        self.env = {"HOME": str(self.home), "PATH": str(self.bin)}
        self.models, self.unloaded = None, []

    def install(self, program, **options):
        """The scripted agent, under a known agent's name. It signs in as goose does."""
        variables = (
            f"SCRIPT_LOG={shlex.quote(str(self.log or os.devnull))} SCRIPT_OPTIONS={shlex.quote(json.dumps(options))}"
        )
        start = f"{variables} exec {shlex.join([sys.executable, '-IS', AGENT])}"
        (self.bin / program).write_text(f"#!/bin/sh\n{SIGN_IN}\n{start}\n")
        (self.bin / program).chmod(0o755)

    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.home.rglob("*")}

    async def run(self, *words, cwd=None, **env):
        return await run(*words, cwd=cwd or self.home, env=self.env | env, prefix=self.prefix)

    async def ollama(self, request):
        if self.models is None:
            return web.Response(status=404)
        if request.path == "/api/generate":
            self.unloaded.append(await request.json())
        return web.json_response({"models": self.models})


async def run(*words, cwd, env, prefix=()):
    pipes = {
        "stdin": asyncio.subprocess.DEVNULL,
        "stdout": asyncio.subprocess.PIPE,
        "stderr": asyncio.subprocess.STDOUT,
    }
    process = await asyncio.create_subprocess_exec(*prefix, PROGRAM, *map(str, words), cwd=cwd, env=env, **pipes)
    text = (await process.communicate())[0].decode()
    assert "Traceback" not in text, text
    return Done(process.returncode, text)


@pytest.fixture
async def machine(tmp_path):
    machine, app = Machine(tmp_path), web.Application()
    app.router.add_route("*", "/api/{call}", machine.ollama)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    machine.env["OLLAMA_HOST"] = f"127.0.0.1:{runner.addresses[0][1]}"
    yield machine
    await runner.cleanup()


def read(path):
    """Also against the schema that the file names for editors."""
    data = YAML(typ="safe").load(path)
    schema = re.match(r"# yaml-language-server: \$schema=file://(\S+)\n", path.read_text())[1]
    jsonschema.validate(data, json.loads(Path(schema).read_text()))
    return data


@pytest.fixture
def on_slack(machine, slack):
    machine.env |= {"SLACK_BOT_TOKEN": slack.secret, "SLACK_APP_TOKEN": slack.fake.app_token}
    return ["--platform", "slack", "--server", f"{slack.url}/api/", "--admin", slack.user("boss"), "--room", "dev"]


async def doctor(bridge, *words, prefix=()):
    bridge.write()
    done = await run("doctor", *words, cwd=bridge.folder, env=bridge.env, prefix=prefix)
    done.of = {part.split("\n")[0]: part for part in done.text.split("\n\n")}
    assert len(re.findall(r"(?m)^  (FAILED|warning) ", done.text)) == done.text.count("Fix: ")
    return done
