"""Takes an agent as far as a turn would, up to the prompt."""

import shlex
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar
from uuid import uuid4

import anyio
from acp import RequestError

from sidekicks_bridge.agents.client import AgentClient, SessionSetup
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.agents.settings import Category
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.sessions.modes import make_it_ask, set_up
from sidekicks_bridge.supervisor.process import AgentProcess
from sidekicks_bridge.workspace.branches import default_branch
from sidekicks_bridge.workspace.git import Git

T = TypeVar("T")

_SETTING_KEYS: dict[Category, str] = {"model": "model", "thought_level": "effort"}
_SIGN_IN_FIX = "Sign it in under the account that runs it, or give it a key."
_SESSION_FIX = "Set it up and sign it in, under the account that runs it, or give it the variables that it lacks."
_UNKNOWN_AGENT_FIX = "Before a team relies on it, have it run a command, and see that a request comes first."


class AgentStartCheck:
    def __init__(self, launch: AgentLaunch, mask: Masker, report: DoctorReport) -> None:
        self.signed_in = False
        """True only if the agent says so."""
        self._launch = launch
        self._report = report
        self._process = AgentProcess(
            launch, launch.runtime, uuid4().hex, mask, lambda: None, launch.agent.inner_workspace
        )

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._process.live)
            try:
                await self._check()
            finally:
                self._process.stop()

    async def _check(self) -> None:
        agent, report = self._launch.agent, self._report
        where = "" if agent.place.kind == "local" else f", in {agent.place.kind} {agent.place.name}"
        by_hand = f"Run `{shlex.join([agent.command, *agent.args])}` by hand{where}, and see that it serves ACP."
        fix = self._launch.missing_acp_option() or by_hand
        if not (client := await self._step("The handshake", self._process.ready, fix)):
            return
        report.ok(f"It starts and speaks ACP{f', as {client.name}' * bool(client.name)}{where}.")
        await self._check_workspaces()
        if session := await self._step("A session", partial(self._open_session, client), _SESSION_FIX):
            for category, key in _SETTING_KEYS.items():
                if wanted := getattr(agent.settings, key):
                    choose = partial(self._choose, session, category, key, wanted)
                    await self._step(f"Its {key}", choose, f"Correct agents.{agent.name}.{key}, or remove it.")
            fix = f"Update the agent, or correct agents.{agent.name}.mode."
            await self._step("The asking mode", partial(self._make_it_ask, session), fix)

    async def _step(self, what: str, call: Callable[[], Awaitable[T]], fix: str) -> T | None:
        async def explained() -> T:
            try:
                return await call()
            except ConnectionError:
                raise await self._process.why_gone() from None

        return None if self._process.failure and self._process.client else await self._report.step(what, explained, fix)

    async def _check_workspaces(self) -> None:
        agent, runtime = self._launch.agent, self._process.runtime
        for folder in dict.fromkeys([agent.inner_workspace, *map(agent.workspace_for, agent.workspaces)]):
            await self._step(f"The workspace {folder}", partial(runtime.do, runtime.check, folder, "sh"), "Create it.")
            if agent.settings.isolation == "worktree":
                fix = "Make it a git repository with a commit, or remove isolation."
                await self._step(f"Worktrees in {folder}", partial(default_branch, Git(runtime, folder)), fix)

    async def _open_session(self, client: AgentClient) -> AgentSession:
        launch, settings = self._launch, self._launch.agent.settings
        instructions = "" if launch.starts_with_instructions else settings.instructions
        session = await client.new_session(
            SessionSetup(launch.agent.inner_workspace, settings.mcp_servers, instructions)
        )
        await set_up(session, launch)
        state = await _login_state(client)
        self.signed_in = state in ("authenticated", "not_required")
        if state == "unauthenticated":
            self._report.fail("It is not signed in.", _SIGN_IN_FIX)
        elif self.signed_in:
            self._report.ok("It opens a session, and says that it needs no further login.")
        else:
            self._report.ok("It opens a session without asking for a login. Only a prompt shows that its key works.")
        return session

    async def _choose(self, session: AgentSession, category: Category, key: str, wanted: str) -> None:
        if key in self._launch.options:
            self._report.ok(f"It starts with the {key} {wanted}.")
        else:
            await session.choose(category, wanted)
            self._report.ok(f"It takes the {key} {wanted}.")

    async def _make_it_ask(self, session: AgentSession) -> None:
        launch, report, mode = self._launch, self._report, self._launch.home_mode
        await make_it_ask(session, launch)
        if launch.agent.settings.bypass_permissions:
            report.warn("It may act without asking.", "Remove bypassPermissions, unless it runs in a sandbox.")
        elif not launch.known:
            report.warn(
                "It is not recognised, so the bridge cannot tell whether it asks before it acts.", _UNKNOWN_AGENT_FIX
            )
        elif launch.known.asks != "yes":
            report.warn(
                f"It is {launch.known.title}, and the bridge cannot tell whether that asks first.", _UNKNOWN_AGENT_FIX
            )
        else:
            report.ok(f"It asks before it acts{f', in mode {mode}' * bool(mode)}.")


async def _login_state(client: AgentClient) -> object:
    """Few agents have this method yet. One that lacks it may not even say so."""
    with anyio.move_on_after(5), suppress(RequestError):
        answer = await client.connection.send_request("auth/status", {})
        return answer.get("state") if isinstance(answer, dict) else None
    return None
