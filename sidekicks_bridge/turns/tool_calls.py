"""Joins the updates of each tool call into one record. Pure."""

from dataclasses import dataclass, replace
from typing import Literal

from sidekicks_bridge.agents.updates import ToolCall
from sidekicks_bridge.approvals.permission_cards import record_of
from sidekicks_bridge.approvals.rules import shell_command
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.store.evidence import CallOutcome, CallRecord
from sidekicks_bridge.turns.events import CallEnded

MAX_OUTPUT = 8000
"""How many characters are kept from the end of a call's output."""
_MAX_TITLE = 2000


@dataclass(slots=True)
class _RunningCall:
    call: ToolCall
    printed: str = ""
    is_announced: bool = False
    """An update has named it. Some requests are for a call that no update ever mentions."""
    is_allowed: bool | None = None
    """None if the agent has not asked."""


class ToolCallTracker:
    """Follows the calls of one turn."""

    def __init__(self, mask: Masker) -> None:
        self._mask = mask
        self._running: dict[str, _RunningCall] = {}
        self._ended: set[str] = set()

    @property
    def has_running_call(self) -> bool:
        return any(running.is_announced for running in self._running.values())

    def is_current(self, update: ToolCall) -> bool:
        """Return False for a late word on a call that has ended, in this turn or an earlier one."""
        if update.id in self._running:
            return True
        if update.id in self._ended:
            return update.status in ("pending", "in_progress") and update.title is not None
        return bool(update.title or update.status or update.input or update.kind)

    def with_details(self, call: ToolCall) -> ToolCall:
        """A permission request often only names a call that an earlier update described."""
        running = self._running.get(call.id)
        return running.call.merged(call) if running and running.is_announced else call

    def note_decision(self, call: ToolCall, *, is_allowed: bool) -> None:
        running = self._running.setdefault(call.id, _RunningCall(call))
        running.call, running.is_allowed = running.call.merged(replace(call, status=None)), is_allowed

    def update(self, update: ToolCall) -> CallEnded | None:
        """Take in an update, and return the call's record if that ends it."""
        running = self._running.setdefault(update.id, _RunningCall(update))
        running.call, running.is_announced = running.call.merged(update), True
        if update.more_output:
            running.printed = (running.printed + update.more_output[-2 * MAX_OUTPUT :])[-2 * MAX_OUTPUT :]
        if update.status not in ("completed", "failed"):
            return None
        del self._running[update.id]
        self._ended.add(update.id)
        return self._record(running)

    def end_all(self) -> list[CallEnded]:
        """Return the records of the calls that the agent never finished."""
        unfinished, self._running = self._running, {}
        self._ended.update(unfinished)
        return [self._record(running) for running in unfinished.values() if running.is_announced]

    def _record(self, running: _RunningCall) -> CallEnded:
        call, outcome = running.call, _outcome(running)
        command = shell_command(call)
        title = self._mask(command or record_of(call))[:_MAX_TITLE]
        output = running.printed or "\n".join(call.notes or ()) or call.raw_output or ""
        # Twice as much is masked as is kept, so that the cut leaves no half of a secret.
        output = "" if outcome == "denied" else self._mask.in_output(output[-2 * MAX_OUTPUT :])[-MAX_OUTPUT:]
        kind: Literal["command", "tool"] = "command" if command or call.kind == "execute" else "tool"
        has_run = call.status != "pending" and call.kind != "think" and not call.is_job_result
        return CallEnded(
            CallRecord(kind, title, outcome, output, call.exit_code), running.is_allowed is None and has_run
        )


def _outcome(running: _RunningCall) -> CallOutcome:
    call = running.call
    if running.is_allowed is False:
        return "denied"
    if call.status == "failed" or call.exit_code:  # OpenCode calls a command completed whatever its status.
        return "failed"
    if call.status != "completed":
        return "unfinished"
    return "background" if call.has_open_terminal else "passed"
