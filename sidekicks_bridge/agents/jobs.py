"""Follows the commands that a session leaves running after their tool calls have ended."""

from dataclasses import replace

import anyio

from sidekicks_bridge.agents.updates import ToolCall


class BackgroundJobs:
    """A session's commands that still run: those whose tool call completed with its terminal open."""

    def __init__(self) -> None:
        self._open_terminals: dict[str, ToolCall] = {}
        self._jobs: set[str] = set()
        self._is_abandoned = False
        self._changed = anyio.Event()

    def __len__(self) -> int:
        return len(self._jobs)

    def note(self, update: ToolCall) -> ToolCall:
        """Take in an update, and return it. If it ends a job with a known status, return that job's result instead."""
        if update.has_open_terminal:
            self._open_terminals.setdefault(update.id, update)
        if update.id not in self._open_terminals:
            return update
        call = self._open_terminals[update.id] = self._open_terminals[update.id].merged(update)
        if update.has_open_terminal is not False and update.status != "failed":
            if update.status == "completed":
                self._jobs.add(update.id)
            return update
        del self._open_terminals[update.id]
        if update.id not in self._jobs:
            return update
        self._jobs.remove(update.id)
        self._changed.set()
        if update.exit_code is None:
            return update
        status = "failed" if update.exit_code else "completed"
        result = replace(update, id=f"result of {update.id}", status=status, is_job_result=True)
        return ToolCall(result.id, call.title, call.kind, input=call.input).merged(result)

    def abandon(self) -> None:
        """Note that the session is being closed, so that no job's end will be reported."""
        self._is_abandoned = True
        self._changed.set()

    async def until_over(self) -> None:
        """Wait until no job is left, or the session is closed."""
        while self._jobs and not self._is_abandoned:
            self._changed = anyio.Event()
            await self._changed.wait()
