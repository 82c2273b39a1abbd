"""Starts a real agent confined in a HOME that `prepare_home` has filled, and speaks plain ACP to it."""

import asyncio
import json
import os
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from uuid import uuid4

from sidekicks_bridge.confinement.backends import ConfinementBackend, choose_backend
from sidekicks_bridge.confinement.installation import installation_policy
from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.homes.setup import prepare_home
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.runtimes.process_tree import MARKER
from tests.interop.agents import known, write

BACKENDS = ("bubblewrap", "Landlock")


class Connection:
    """Approves every request once."""

    def __init__(self, process, known, errors):
        self.offers = {}
        self._process, self._known, self._errors, self._ids = process, known, errors, count()

    async def call(self, method, **params):
        number = next(self._ids)
        self._send(id=number, method=method, params=params)
        async with asyncio.timeout(90):
            while line := await self._process.stdout.readline():
                message = json.loads(line) if line.startswith(b"{") else {}
                if message.get("method") == "session/request_permission":
                    once = next(option for option in message["params"]["options"] if option["kind"] == "allow_once")
                    self._send(id=message["id"], result={"outcome": {"outcome": "selected", **once}})
                elif message.get("id") == number and "method" not in message:
                    assert "error" not in message, (message, self._errors.read_text()[-2000:])
                    return message["result"]
        raise AssertionError(f"The agent ended: {self._errors.read_text()[-2000:]}")

    async def say(self, text, cwd, session=None):
        """Runs a turn in a new session, or in one that is reopened. Returns the session's id."""
        if session:
            resumes = "resume" in self.offers.get("sessionCapabilities", {})
            method = "session/resume" if resumes else "session/load"
            await self.call(method, sessionId=session, cwd=str(cwd), mcpServers=[])
        else:
            session = (await self.call("session/new", cwd=str(cwd), mcpServers=[]))["sessionId"]
        if self._known.ask_mode:
            await self.call("session/set_mode", sessionId=session, modeId=self._known.ask_mode)
        await self.call("session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}])
        return session

    def _send(self, **message):
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")


class Room:
    """`entry` is the agent's definition, whose HOME is the operator's."""

    def __init__(self, agent_id, entry, folder, backend="bubblewrap"):
        self.known, self.entry, self.backend = known(agent_id), entry, backend
        self.operator = Path(entry["env"]["HOME"])
        self.home, self.work, self.temporary = (folder / name for name in ("home", "work", "tmp"))
        self.login = folder.parent / "state/logins/real"
        self.base = LocalRuntime({"PATH": os.defpath, "HOME": str(self.operator)}, entry["env"])
        for made in (self.home, self.work, self.temporary):
            made.mkdir(parents=True)

    async def runtime(self):
        variables = self.entry["env"]
        prepared = prepare_home(self.base, self.known, self.operator, variables, self.home, self.login)
        installed = installation_policy(self.base, [[self.entry["command"], *self.entry["args"]]], variables)
        backend = await choose_backend(self.base)
        if self.backend == "Landlock":
            backend = ConfinementBackend("Landlock", backend.python)
        assert backend.name == self.backend
        policy = prepared.policy | installed | Policy(write=(self.work, self.temporary))
        return ConfinedRuntime(self.base, backend, policy, prepared.variables | {"TMPDIR": str(self.temporary)})

    @asynccontextmanager
    async def agent(self, unconfined_in=None):
        """With `unconfined_in`, it runs in that folder and in the operator's HOME."""
        runtime, marker = self.base if unconfined_in else await self.runtime(), uuid4().hex
        argv = [self.entry["command"], *self.entry["args"]]
        spec = runtime.command(argv, unconfined_in or self.work, {**self.entry["env"], MARKER: marker})
        errors = self.home.with_name("errors")
        with errors.open("wb") as stderr:
            options = {"cwd": spec.cwd, "env": spec.env, "stderr": stderr, "limit": 2**24, "start_new_session": True}
            process = await asyncio.create_subprocess_exec(*spec.argv, stdin=-1, stdout=-1, **options)
        try:
            connection = Connection(process, self.known, errors)
            ready = await connection.call("initialize", protocolVersion=1, clientCapabilities={})
            connection.offers = ready.get("agentCapabilities", {})
            yield connection
            process.stdin.close()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), 3)
        finally:
            await runtime.tree(marker, process.pid).end()
            await process.wait()

    async def say(self, text, session=None, unconfined_in=None):
        async with self.agent(unconfined_in) as agent:
            return await agent.say(text, unconfined_in or self.work, session)


def bridge_variables(backend, operator_home, tools):
    """A `bwrap` that fails, first on the bridge's PATH, leaves it Landlock."""
    if backend == "Landlock":
        write(tools / "bwrap", "#!/bin/sh\nexit 1\n")
        (tools / "bwrap").chmod(0o755)
    return {"HOME": str(operator_home), "PATH": f"{tools}:{os.defpath}"}


def files_with(word, folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return [str(path.relative_to(folder)) for path in files if word.encode() in path.read_bytes()]
