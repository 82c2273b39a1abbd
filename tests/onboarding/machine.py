"""A new user's machine: an empty home, a PATH with only git, and an Ollama that is there only if a test says so."""

import asyncio
import json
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


@dataclass
class Done:
    status: int
    text: str


class Machine:
    def __init__(self, folder):
        self.home, self.bin, self.log = folder / "home", folder / "bin", folder / "agents.jsonl"
        self.home.mkdir()
        self.bin.mkdir()
        (self.bin / "git").symlink_to(shutil.which("git"))
        self.env = {"HOME": str(self.home), "PATH": str(self.bin)}
        self.models, self.unloaded = None, []

    def install(self, program, **options):
        """The scripted agent, under a known agent's name."""
        variables = f"SCRIPT_LOG={shlex.quote(str(self.log))} SCRIPT_OPTIONS={shlex.quote(json.dumps(options))}"
        (self.bin / program).write_text(f"#!/bin/sh\n{variables} exec {shlex.join([sys.executable, '-IS', AGENT])}\n")
        (self.bin / program).chmod(0o755)

    def files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.home.rglob("*")}

    async def run(self, *words, cwd=None, **env):
        return await run(*words, cwd=cwd or self.home, env=self.env | env)

    async def ollama(self, request):
        if self.models is None:
            return web.Response(status=404)
        if request.path == "/api/generate":
            self.unloaded.append(await request.json())
        return web.json_response({"models": self.models})


async def run(*words, cwd, env):
    pipes = {
        "stdin": asyncio.subprocess.DEVNULL,
        "stdout": asyncio.subprocess.PIPE,
        "stderr": asyncio.subprocess.STDOUT,
    }
    process = await asyncio.create_subprocess_exec(PROGRAM, *map(str, words), cwd=cwd, env=env, **pipes)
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


async def doctor(bridge, *words):
    bridge.write()
    done = await run("doctor", *words, cwd=bridge.folder, env=bridge.env)
    done.of = {part.split("\n")[0]: part for part in done.text.split("\n\n")}
    assert len(re.findall(r"(?m)^  (FAILED|warning) ", done.text)) == done.text.count("Mend: ")
    return done
