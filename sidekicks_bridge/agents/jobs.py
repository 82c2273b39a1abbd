"""Follows the commands that a session leaves running after their tool calls have ended."""

import anyio

from sidekicks_bridge.agents.updates import ToolCall


class BackgroundJobs:
    """A job is a call that completed while its terminal was open. Its length is the number of jobs."""

    def __init__(self) -> None:
        self._open_terminals: set[str] = set()
        self._jobs: set[str] = set()
        self._is_abandoned = False
        self._changed = anyio.Event()

    def __len__(self) -> int:
        return len(self._jobs)

    def __contains__(self, call_id: str) -> bool:
        return call_id in self._jobs

    def note(self, call: ToolCall) -> None:
        if call.has_open_terminal:
            self._open_terminals.add(call.id)
        if call.has_open_terminal is False or call.status == "failed":
            self._open_terminals.discard(call.id)
            self._jobs.discard(call.id)
            self._changed.set()
        elif call.status == "completed" and call.id in self._open_terminals:
            self._jobs.add(call.id)

    def abandon(self) -> None:
        """Note that the session is being closed, so that no job's end will be reported."""
        self._is_abandoned = True
        self._changed.set()

    async def until_over(self) -> None:
        """Wait until no job is left, or the session is closed."""
        while self._jobs and not self._is_abandoned:
            self._changed = anyio.Event()
            await self._changed.wait()
