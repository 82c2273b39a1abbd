"""Finds the remote of a workplace's repository, and fetches from it once for all the threads that start together."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.boundary.workplace import Workplace
from sidekicks_bridge.chat.markdown import code, code_block
from sidekicks_bridge.config.forge_remotes import git_login
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.language import UserFacingError, duration
from sidekicks_bridge.runtimes.environment import offered
from sidekicks_bridge.runtimes.runtime import RuntimeUnreachable
from sidekicks_bridge.workspace.errors import FetchFailed, WorkspaceError
from sidekicks_bridge.workspace.origin import Origin, RemoteAccess
from sidekicks_bridge.workspace.phrases import GitPhrase

FETCH_WAIT = 5.0
"""Seconds from a fetch's start for which it is waited for. It then goes on, for later threads."""

log = structlog.get_logger()


@dataclass(slots=True)
class _Fetch:
    deadline: float
    done: anyio.Event = field(default_factory=anyio.Event)
    notice: UserFacingError | None = None


class OriginRegistry:
    """Gives out each repository's `Origin`, and runs one fetch at a time for it."""

    def __init__(self, config: LiveConfig, tasks: TaskGroup) -> None:
        self._config = config
        self._tasks = tasks
        self._fetches: dict[str, _Fetch] = {}
        self._recorded: set[tuple[AgentLocation, Path]] = set()

    async def origin_of(self, workplace: Workplace) -> Origin | None:
        """Return None outside git."""
        operator, config = await workplace.repository(), self._config.current
        access = RemoteAccess(config.state_dir, offered(config), partial(git_login, config.bridge.forges))
        return Origin(operator, access, workplace.workspace_path) if operator else None

    async def record_urls(self, workplace: Workplace) -> None:
        """Note where the remote is, before an agent that could change that works in the workspace."""
        key = (workplace.launch.agent.place, workplace.workspace_path)
        if workplace.writes_workspace and key not in self._recorded:
            # The agent's own command may be what starts its container, and git may not be installed there.
            with suppress(RuntimeUnreachable):
                with suppress(WorkspaceError):
                    if origin := await self.origin_of(workplace):
                        await origin.record_urls()
                self._recorded.add(key)

    async def refresh(self, origin: Origin) -> UserFacingError | None:
        """Fetch the default branch, if there is a remote. Return what a thread that starts now should be told."""
        fetch = self._fetches.get(origin.name)
        if fetch is None:
            fetch = self._fetches[origin.name] = _Fetch(anyio.current_time() + FETCH_WAIT)
            self._tasks.start_soon(self._fetch, origin, fetch)
        with anyio.CancelScope(deadline=fetch.deadline):
            await fetch.done.wait()
        if not fetch.done.is_set():
            return FetchFailed(UserFacingError(GitPhrase.TOO_SLOW, time=duration(FETCH_WAIT)))
        return fetch.notice

    async def _fetch(self, origin: Origin, fetch: _Fetch) -> None:
        structlog.contextvars.clear_contextvars()  # It may outlive the turn that started it.
        try:
            if remote := await origin.read():
                await origin.fetch(remote)
                if await origin.has_diverged(remote):
                    fetch.notice = UserFacingError(GitPhrase.DIVERGED, branch=code(remote.default_branch))
        except (UserFacingError, WorkspaceError, OSError, ValueError) as error:
            log.warning("the default branch could not be fetched", path=str(origin.workspace), reason=str(error))
            in_workspace = UserFacingError(GitPhrase.NOT_STORED, detail=code_block(str(error)))
            fetch.notice = FetchFailed(error if isinstance(error, UserFacingError) else in_workspace)
        finally:
            del self._fetches[origin.name]
            fetch.done.set()
