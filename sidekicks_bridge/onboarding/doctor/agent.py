"""Starts an agent and opens a session as a turn would, but sends no prompt."""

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
from sidekicks_bridge.boundary.workplace import Workplace
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.homes.login_status import takes_login
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.sessions.modes import make_it_ask, set_up
from sidekicks_bridge.supervisor.hooks import after_stop
from sidekicks_bridge.supervisor.process import AgentProcess
from sidekicks_bridge.workspace.branches import default_branch
from sidekicks_bridge.workspace.git import Git

T = TypeVar("T")

_SETTING_KEYS: dict[Category, str] = {"model": "model", "thought_level": "effort"}
_UNKNOWN_AGENT_FIX = "Before a team relies on it, have it run a command, and see that a request comes first."


class AgentStartCheck:
    """Checks an agent's handshake, workspaces, session, model and asking mode."""

    def __init__(self, launch: AgentLaunch, mask: Masker, report: DoctorReport) -> None:
        self.signed_in = False
        """True only if the agent itself reports that it is signed in."""
        self._launch = launch
        self._report = report
        self._mask = mask

    async def run(self, workplace: Workplace) -> None:
        self._cwd = workplace.start_folder
        marker = uuid4().hex
        self._process = AgentProcess(self._launch, workplace.open_runtime, marker, self._mask, lambda: None, self._cwd)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._process.live)
            try:
                await self._check()
            finally:
                self._process.stop()
        if self._process.was_spawned:
            await after_stop(self._launch, self._process.marker, self._mask)

    async def _check(self) -> None:
        agent = self._launch.agent
        where = "" if agent.place.kind == "local" else f", in {agent.place.kind} {agent.place.name}"
        by_hand = f"Run `{shlex.join([agent.command, *agent.args])}` by hand{where}, and see that it serves ACP."
        client = await self._step("The handshake", self._process.ready, self._launch.missing_acp_option() or by_hand)
        if not client:
            return
        named = f", as {client.name}" if client.name else ""
        self._report.ok(f"It starts and speaks ACP{named}{where}.")
        await self._check_workspaces()
        fix = f"{_sign_in_fix(self._launch)} If that is not what it lacks, correct its settings or variables."
        session = await self._step("A session", partial(self._open_session, client), fix)
        if not session:
            return
        for category, key in _SETTING_KEYS.items():
            if wanted := getattr(agent.settings, key):
                choose = partial(self._choose, session, category, key, wanted)
                await self._step(f"Its {key}", choose, f"Correct agents.{agent.name}.{key}, or remove it.")
        fix = f"Update the agent, or correct agents.{agent.name}.mode."
        await self._step("The asking mode", partial(self._make_it_ask, session), fix)

    async def _step(self, what: str, call: Callable[[], Awaitable[T]], fix: str) -> T | None:
        """Run one step of the report. Skip it if the agent has died since its handshake."""

        async def explained() -> T:
            try:
                return await call()
            except ConnectionError:
                raise await self._process.why_gone() from None

        if self._process.failure and self._process.client:
            return None
        return await self._report.step(what, explained, fix)

    async def _check_workspaces(self) -> None:
        agent = self._launch.agent
        runtime = self._launch.runtime  # The trial room is granted only one of them.
        for folder in dict.fromkeys([agent.inner_workspace, *map(agent.workspace_for, agent.workspaces)]):
            await self._step(f"The workspace {folder}", partial(runtime.do, runtime.check, folder, "sh"), "Create it.")
            if agent.settings.isolation == "worktree":
                fix = "Make it a git repository with a commit, or remove isolation."
                await self._step(f"Worktrees in {folder}", partial(default_branch, Git(runtime, folder)), fix)

    async def _open_session(self, client: AgentClient) -> AgentSession:
        launch = self._launch
        settings = launch.agent.settings
        instructions = "" if launch.starts_with_instructions else settings.instructions
        session = await client.new_session(SessionSetup(self._cwd, settings.mcp_servers, instructions))
        await set_up(session, launch)
        state = await _login_state(client)
        self.signed_in = state in ("authenticated", "not_required")
        if state == "unauthenticated":
            self._report.fail("It is not signed in.", _sign_in_fix(launch))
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
        launch = self._launch
        report = self._report
        await make_it_ask(session, launch)
        if launch.agent.settings.bypass_permissions:
            report.warn("It may act without asking.", "Remove bypassPermissions, unless it runs in a sandbox.")
        elif launch.agent.is_autonomous and launch.known and launch.known.asks == "yes":
            report.ok(f"It acts in its checkout without asking, in mode {session.mode or 'default'}.")
        elif not launch.known:
            report.warn(
                "It is not recognised, so the bridge cannot tell whether it asks before it acts.", _UNKNOWN_AGENT_FIX
            )
        elif launch.known.asks != "yes":
            report.warn(
                f"It is {launch.known.title}, and the bridge cannot tell whether that asks first.", _UNKNOWN_AGENT_FIX
            )
        else:
            in_mode = f", in mode {launch.home_mode}" if launch.home_mode else ""
            report.ok(f"It asks before it acts{in_mode}.")


def _sign_in_fix(launch: AgentLaunch) -> str:
    if takes_login(launch):
        return f"Run `sidekicks-bridge login {launch.agent.name}`, or give it a key."
    if launch.agent.confined:
        return "Give it a key or token. A confined agent does not get the login of the account that runs it."
    return "Sign it in under the account that runs it, or give it a key."


async def _login_state(client: AgentClient) -> object:
    """Return the state from `auth/status`, or None. Few agents have that method, and some never answer it."""
    with anyio.move_on_after(5), suppress(RequestError):
        answer = await client.connection.send_request("auth/status", {})
        return answer.get("state") if isinstance(answer, dict) else None
    return None
