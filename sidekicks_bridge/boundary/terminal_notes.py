"""What an agent is told at its next turn, after a person has had the thread in a terminal."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from sidekicks_bridge.boundary.terminal_requests import TERMINALS
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.supervisor.keys import files_name

_MAX_FILES = 50


@dataclass(frozen=True, slots=True)
class TerminalNote:
    """A person has had the thread in a terminal, once or more."""

    continued_session: bool = False
    """They used this agent's session."""
    files: list[str] = field(default_factory=list)
    """A line for each file that they changed."""

    def with_more(self, continued_session: bool, files: Mapping[str, tuple[int, int]]) -> "TerminalNote":
        lines = (
            f"- {json.dumps(path, ensure_ascii=not path.isprintable())}: +{added} -{removed}"
            for path, (added, removed) in files.items()
        )
        return TerminalNote(self.continued_session or continued_session, [*self.files, *lines][: _MAX_FILES + 1])

    @property
    def text(self) -> str:
        """What the agent is told."""
        what = "continued this session" if self.continued_session else "worked in your folder"
        lines = [f"Since your last turn in the chat, a person has {what} in a terminal. Look before you go on."]
        if self.files:
            lines += ["These files changed, committed or not:", *self.files[:_MAX_FILES]]
        if len(self.files) > _MAX_FILES:
            lines.append("- and more")
        return "\n".join(lines)


class TerminalNoteFile:
    """The note for one agent in one thread. Use it only under the thread's `CheckoutLock`."""

    def __init__(self, state_dir: Path, thread: Thread, agent: str) -> None:
        self._path = state_dir / TERMINALS / f"{files_name(thread, agent)}.json"

    def read(self) -> TerminalNote | None:
        with suppress(FileNotFoundError, ValueError):
            return TerminalNote(**json.loads(self._path.read_bytes()))
        return None

    def add(self, continued_session: bool, files: Mapping[str, tuple[int, int]]) -> None:
        note = (self.read() or TerminalNote()).with_more(continued_session, files)
        self._path.write_text(json.dumps(asdict(note)))

    def delete(self) -> None:
        self._path.unlink(missing_ok=True)
