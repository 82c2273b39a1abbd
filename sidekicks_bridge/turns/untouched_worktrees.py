"""Removes the worktree of a thread that has changed nothing, once that thread has gone quiet."""

from collections.abc import Callable

import anyio
import structlog
from anyio.abc import TaskGroup

from sidekicks_bridge.boundary.checkout_lock import CheckoutLock, LockHolder
from sidekicks_bridge.boundary.workplace import Workplace
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.supervisor.keys import worktree_name
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.workspace.errors import WorkspaceError

_WITHOUT_IDLE_STOP = 600.0
_AFTER_SETUP = 3600.0
"""A worktree that is slow to make again is kept for at least this long."""

log = structlog.get_logger()


class UntouchedWorktrees:
    """Looks at a worktree once, `stopIdleAgentsAfter` after its last turn. A later turn makes it again."""

    def __init__(
        self, config: LiveConfig, supervisor: Supervisor, on_removed: Callable[[Thread], None], tasks: TaskGroup
    ) -> None:
        self._config = config
        self._supervisor = supervisor
        self._on_removed = on_removed
        self._tasks = tasks
        self._timers: dict[tuple[Thread, str], anyio.CancelScope] = {}
        self._one_at_a_time = anyio.Lock()

    def note_use(self, thread: Thread, workplace: Workplace) -> None:
        """Start the thread's timer, or put it off."""
        wait = self._config.current.sidekicks.limits.stop_idle_agents_after or _WITHOUT_IDLE_STOP
        deadline = anyio.current_time() + max(wait, _AFTER_SETUP if workplace.launch.agent.setup else 0)
        key = (thread, str(workplace.workspace_path))
        if timer := self._timers.get(key):
            timer.deadline = max(timer.deadline, deadline)
        elif not self._tasks.cancel_scope.cancel_called:
            self._timers[key] = anyio.CancelScope(deadline=deadline)
            self._tasks.start_soon(self._remove_later, key, workplace)

    async def _remove_later(self, key: tuple[Thread, str], workplace: Workplace) -> None:
        structlog.contextvars.clear_contextvars()  # It outlives the turn that started it.
        with self._timers[key]:
            await anyio.sleep_forever()
        del self._timers[key]
        try:
            async with self._one_at_a_time:
                if key not in self._timers:
                    await self._remove(key[0], workplace)
        except (WorkspaceError, UserFacingError, OSError) as error:
            log.warning("an untouched worktree could not be removed", reason=str(error))

    async def _remove(self, thread: Thread, workplace: Workplace) -> None:
        name, agent, runtime = worktree_name(thread), workplace.launch.agent, workplace.launch.runtime
        lock = CheckoutLock(self._config.current.state_dir, name)
        # Entering a sandbox starts it.
        if lock.is_held() or (agent.place.kind == "sbx" and not self._supervisor.processes_of(agent.name)):
            return
        async with lock.held_by(LockHolder.BRIDGE):
            checkout = await workplace.thread_checkout(name)
            if checkout and await checkout.remove_if_untouched():
                self._on_removed(thread)
        if not self._supervisor.processes_of(agent.name):
            await runtime.do(runtime.close)
