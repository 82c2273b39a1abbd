"""The side of `attach` that runs in a person's terminal. `takeover` is the bridge's."""

import getpass
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self
from uuid import uuid4

from sidekicks_bridge.boundary.checkout_lock import CheckoutLock, LockHolder
from sidekicks_bridge.boundary.terminal_requests import Fields, TakeoverRefused, ask_bridge
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.runtimes.child import ChildProcess
from sidekicks_bridge.runtimes.environment import matching, offered
from sidekicks_bridge.runtimes.factory import runtime_for
from sidekicks_bridge.runtimes.runtime import ProcessSpec
from sidekicks_bridge.runtimes.terminal import use_terminal

_OF_THE_TERMINAL = ("TERM", "TERM_PROGRAM*", "COLORTERM", "NO_COLOR")


@dataclass(frozen=True, slots=True)
class TerminalRequest:
    """What `attach` asks for."""

    thread: str
    """The name of its worktree, whether or not it has one."""
    agent: str | None
    shell: bool
    account: str
    marker: str
    """Marks all the processes that are started in the terminal."""
    variables: dict[str, str]


@dataclass(frozen=True, slots=True)
class TerminalLaunch:
    """What `attach` is to start."""

    agent: str
    folder: Path
    opens_session: bool
    """Otherwise it opens a shell."""
    spec: ProcessSpec

    def as_fields(self) -> Fields:
        spec = self.spec
        process = [list(spec.argv), str(spec.cwd), dict(spec.env), os.fsdecode(spec.preamble)]
        return {"agent": self.agent, "folder": str(self.folder), "session": self.opens_session, "process": process}

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        argv, cwd, env, preamble = fields["process"]
        spec = ProcessSpec(argv, Path(cwd), env, os.fsencode(preamble))
        return cls(fields["agent"], Path(fields["folder"]), fields["session"], spec)


async def attach_terminal(
    config: Config, name: str, agent: str | None, shell: bool, show: Callable[[str], None]
) -> int:
    """Open a thread in this terminal, and return the program's status. The thread's turns wait meanwhile."""
    thread = name.removeprefix("sidekicks/")
    if not re.fullmatch(r"[0-9a-f]{12}", thread):
        raise TakeoverRefused(f"{name} is not a thread's id. `!session` shows a thread's.")
    lock = CheckoutLock(config.state_dir, thread)
    if lock.is_in_terminal():
        raise TakeoverRefused("This thread is open in another terminal. Close that first.")
    account = f"{os.environ.get('SUDO_USER') or _account()} (terminal)"
    request = TerminalRequest(thread, agent, shell, account, uuid4().hex, matching(os.environ, _OF_THE_TERMINAL))
    async with lock.held_by(LockHolder.TERMINAL, lambda _: show("Waiting for the thread's turn. `!stop` ends it.")):
        launch = TerminalLaunch.from_fields(await ask_bridge(config.state_dir, asdict(request)))
        what = f"{launch.agent}'s session" if launch.opens_session else f"a shell as {launch.agent}"
        show(f"Opening {what} in {launch.folder}. The thread waits until you leave.")
        status = await _run(config, launch, request.marker, show)
        with suppress(TakeoverRefused):  # The agent is then told of the visit, without the list of files.
            await ask_bridge(config.state_dir, {"closed": thread})
    return status


async def _run(config: Config, launch: TerminalLaunch, marker: str, show: Callable[[str], None]) -> int:
    agent = config.agents.get(launch.agent)
    if agent is None:
        raise TakeoverRefused(f"{launch.agent} is no longer in the configuration.")
    runtime = runtime_for(agent.place, offered(config), agent.env)
    try:
        child = await ChildProcess.spawn(runtime, launch.spec, marker)
        await use_terminal(child)
    finally:
        runtime.close()
    if child.status and (complaint := child.last_words(Masker(config.secrets))):
        show(complaint)
    return max(child.status or 0, 0)


def _account() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser()
    return str(os.getuid())
