"""Says in one line what a turn has done, from its events alone and never from what the agent claims. Pure."""

import re
import shlex
from contextlib import suppress

from sidekicks_bridge.approvals.rules import is_simple
from sidekicks_bridge.chat.markdown import code, shorten
from sidekicks_bridge.language import Translator
from sidekicks_bridge.store.evidence import CallRecord
from sidekicks_bridge.turns.events import CallEnded, ChangesCounted, JobsLeft, TurnEvent
from sidekicks_bridge.turns.phrases import WorkPhrase
from sidekicks_bridge.workspace.turn_changes import ChangeCount

_LOOKUP = re.compile(r"(grep|rg|git grep|find|ls|cat|test|\[|which|command -v|diff) ")
"""Commands for which a status other than 0 is an answer, and not a failure."""
_IN_SHELL = re.compile(r"\S*sh -l?c (.*)", re.DOTALL)
_CHANGE_OF_FOLDER = re.compile(r"\Acd [\w./~-]+ && ")
_LONGEST_COMMAND = 60


class TurnSummary:
    """Counts a turn's changes, commands and checks."""

    def __init__(self, say: Translator) -> None:
        self.changes = ChangeCount()
        self.last_check: CallRecord | None = None
        self._say = say
        self._checks = 0
        self._commands = 0
        self._tools = 0
        self._failed_tools = 0
        self._jobs = 0
        self._failing: dict[str, None] = {}
        """The commands whose last run failed, the latest last."""
        self._fixed = ""
        """The latest command that failed, and then passed."""

    def handle(self, event: TurnEvent) -> None:
        match event:
            case CallEnded(record) if record.outcome != "denied":
                self._count(record)
            case ChangesCounted(count):
                self.changes = count
            case JobsLeft(count):
                self._jobs = count

    def line(self) -> str:
        say, changes = self._say, self.changes
        parts = []
        if changes.files:
            parts.append(
                say(WorkPhrase.FILES_CHANGED, count=changes.files, added=changes.added, removed=changes.removed)
            )
        if self._commands:
            parts.append(self._about_commands())
        elif self._tools:
            calls = say(WorkPhrase.TOOL_CALLS, count=self._tools)
            parts.append(
                say(WorkPhrase.SOME_FAILED, calls=calls, count=self._failed_tools) if self._failed_tools else calls
            )
        if self._jobs:
            parts.append(say(WorkPhrase.JOBS, count=self._jobs))
        if self.last_check:
            parts.append(self._about_check(self.last_check))
        return f"🔧 {' · '.join(parts)}" if parts else ""

    def _count(self, record: CallRecord) -> None:
        has_failed = record.outcome == "failed"
        if record.kind == "check":
            self.last_check = record
            self._checks += 1
        elif record.kind == "tool":
            self._tools += 1
            self._failed_tools += has_failed
        else:
            self._commands += 1
            if record.outcome in ("passed", "failed") and not _is_lookup(record.title):
                self._note_result(record.title, has_failed=has_failed)

    def _note_result(self, command: str, *, has_failed: bool) -> None:
        if command in self._failing:
            del self._failing[command]
            self._fixed = command
        if has_failed:
            self._failing[command] = None

    def _about_commands(self) -> str:
        say = self._say
        calls = say(WorkPhrase.COMMANDS, count=self._commands)
        if not self._failing:
            return say(WorkPhrase.LAST_PASSED, calls=calls, command=_shown(self._fixed)) if self._fixed else calls
        line = say(WorkPhrase.LAST_FAILED, calls=calls, command=_shown(next(reversed(self._failing))))
        others = len(self._failing) - 1
        return say(WorkPhrase.OTHERS_FAILED, line=line, count=others) if others else line

    def _about_check(self, check: CallRecord) -> str:
        phrase = WorkPhrase.CHECK_PASSED if check.outcome == "passed" else WorkPhrase.CHECK_FAILED
        line = self._say(phrase, command=_shown(check.title))
        return self._say(WorkPhrase.FIX_ATTEMPTS, line=line, count=self._checks - 1) if self._checks > 1 else line


def _shown(command: str) -> str:
    return code(shorten(command, _LONGEST_COMMAND))


def _is_lookup(command: str) -> bool:
    if in_shell := _IN_SHELL.fullmatch(command):
        with suppress(ValueError):
            (command,) = shlex.split(in_shell[1])
    command = _CHANGE_OF_FOLDER.sub("", command)
    return bool(_LOOKUP.match(command)) and is_simple(command)
