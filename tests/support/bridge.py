"""The real program, in a folder of its own, with scripted agents."""

import asyncio
import json
import signal
import subprocess
import sys
from pathlib import Path

from sidekicks_bridge.boundary.sharing import room_name
from tests.support.forked import ForkedProgram
from tests.support.waiting import until

PROGRAM = str(Path(sys.executable).with_name("sidekicks-bridge"))
AGENT = str(Path(__file__).with_name("agent.py"))


def script(*steps):
    """What to write to a scripted agent. Slack and Matrix both leave it as it is."""
    return json.dumps(steps)


def make_repository(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "app.py").write_text("LIMIT = 1\n")
    who = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for words in (["init", "-b", "main"], ["add", "."], [*who, "commit", "-m", "Begin"]):
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)


class Bridge:
    new_database = None
    """Gives each bridge's `database`, when the tests run on PostgreSQL."""
    may_fork = False
    """Under pytest, a bridge with no variables of its own is forked. Benchmarks and the chaos run start it afresh."""

    def __init__(self, folder, *teams, agents=None, invited=None, limits=None, language="en", env=None, **settings):
        """`agents` maps names to additions to their definitions; `options` in one goes to the scripted agent."""
        self.folder = folder
        self.process = None
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(folder / "home"), **(env or {})}
        (folder / "work").mkdir(parents=True, exist_ok=True)
        self.script_folder = folder / "script"
        """The scripted agents' log and gates. They may write there, in whatever room they are."""
        self.script_folder.mkdir(exist_ok=True)
        self._agent_log = self.script_folder / "agents.jsonl"
        self._agent_log.touch()
        self._events, self._read = [], 0
        agents = agents or {"coder": {}}
        self.sidekicks = {
            "version": 1,
            "ui": {"language": language},
            "limits": limits or {},
            "agents": [self._definition(name, **more) for name, more in agents.items()],
            "channels": [{"name": "dev", "description": "Where we build.", "agents": invited or list(agents)}],
        }
        per_agent = settings.pop("per_agent", {})
        self.settings = {"version": 1, "stateDir": "state", "drainTimeout": "0", "mentionsPerMinute": 10_000}
        self.settings |= {"agents": per_agent, **settings}
        if self.new_database and "database" not in settings:
            self.settings["database"] = self.new_database()
        for team in teams:
            self.settings[team.platform] = team.settings()

    def _definition(self, name, options=None, env=None, **more):
        own = {"SCRIPT_LOG": str(self._agent_log), "SCRIPT_NAME": name, "SCRIPT_OPTIONS": json.dumps(options or {})}
        defaults = {"command": sys.executable, "args": ["-I", "-S", AGENT], "workspace": "work"}
        return {"name": name, **defaults, "env": own | (env or {}), **more}

    def write(self):
        (self.folder / "sidekicks.yaml").write_text(json.dumps(self.sidekicks))
        (self.folder / "bridge.yaml").write_text(json.dumps(self.settings | {"agents": self._agent_settings()}))

    def _agent_settings(self):
        settings = {name: dict(own) for name, own in self.settings.get("agents", {}).items()}
        for agent in self.sidekicks["agents"]:
            own = settings.setdefault(agent["name"], {})
            if own.get("confine", True) is not False:
                confine = own["confine"] if isinstance(own.get("confine"), dict) else {}
                own["confine"] = confine | {"write": [*confine.get("write", ()), str(self.script_folder)]}
        return settings

    def room_folder(self, team, room=None):
        return self.folder / "state/rooms" / room_name(team.platform, room or team.room)

    def command(self, *words):
        """Another of the program's commands, with `--json`."""
        done = subprocess.run(
            [PROGRAM, *words, "--json"], cwd=self.folder, env=self.env, capture_output=True, check=True
        )
        return json.loads(done.stdout)

    async def call(self, *words):
        """Another of the program's commands, however it ends."""
        options = {"cwd": self.folder, "env": self.env, "capture_output": True, "text": True, "timeout": 60}
        return await asyncio.to_thread(subprocess.run, [PROGRAM, *words], **options)

    def launch(self):
        self.write()
        command, log = [PROGRAM, "run", "-c", str(self.folder / "bridge.yaml")], self.folder / "bridge.log"
        if self.may_fork and self.env.keys() == {"PATH", "HOME"} and PROGRAM.endswith("/sidekicks-bridge"):
            self.process = ForkedProgram(command, self.env, log)
            return
        with log.open("wb") as file:
            self.process = subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stderr=file)

    async def start(self):
        self.launch()
        await until(lambda: self.logged("ready") or self.process.poll() is not None, lambda: self.log)
        assert self.process.poll() is None, self.log
        return self

    async def stop(self, how=signal.SIGTERM):
        if self.process.poll() is None:
            self.process.send_signal(how)
        return await self.exited()

    async def exited(self):
        await until(lambda: self.process.poll() is not None, lambda: self.log)
        return self.process.returncode

    async def restart(self, how=signal.SIGTERM):
        await self.stop(how)
        await self.start()

    async def close(self):
        """No test may leave a traceback in the log."""
        if self.process:
            try:
                await self.stop()
            finally:
                self.process.kill()
            assert "Traceback" not in self.log, self.log

    @property
    def log(self):
        return (self.folder / "bridge.log").read_text()

    def logged(self, event):
        lines = (json.loads(line) for line in self.log.splitlines(keepends=True) if line[0] == "{" and line[-1] == "\n")
        return [line for line in lines if line["event"].startswith(event)]

    def events(self, *kinds, **facts):
        """What the scripted agents logged."""
        with self._agent_log.open("rb") as log:
            log.seek(self._read)
            new = log.read().rpartition(b"\n")
        self._read += len(new[0] + new[1])
        self._events += map(json.loads, new[0].splitlines())
        return [e for e in self._events if e["event"] in kinds and all(e.get(k) == v for k, v in facts.items())]

    async def event(self, kind, **facts):
        return (await until(lambda: self.events(kind, **facts), lambda: f"{kind} {facts}\n{self.log}"))[-1]

    def calls(self, **facts):
        """The methods that agents were sent."""
        methods = (event["message"].get("method") for event in self.events("heard", **facts))
        return [method for method in methods if method not in (None, "_sidekicks/ping")]

    def open_gate(self, name):
        (self.script_folder / f"gate-{name}").touch()
