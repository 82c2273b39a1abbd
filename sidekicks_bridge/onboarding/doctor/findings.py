"""What was found of one platform or one agent."""

import re
from collections.abc import Awaitable, Callable, Iterator
from textwrap import indent
from typing import TypeVar

import anyio

from sidekicks_bridge.chat.port import ChatError, RateLimited, Unavailable
from sidekicks_bridge.errors import first_error
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.workspace.errors import WorkspaceError

T = TypeVar("T")

_FAILED = "FAILED"
_ONLY_IN_CHAT = re.compile(r"^(?:⚠️ )?(?:Not run: )?| `!retry` runs the turn again\.|\n```+\w*$", re.MULTILINE)


class Findings:
    def __init__(self, heading: str, limit: float) -> None:
        self._heading = heading
        self._limit = limit
        self._found: list[tuple[str, str, str]] = []

    @property
    def failures(self) -> int:
        return sum(verdict == _FAILED for verdict, _, _ in self._found)

    def lines(self) -> Iterator[str]:
        yield self._heading
        for verdict, text, mend in self._found:
            first, _, rest = text.partition("\n")
            yield f"  {verdict:<8}{first}"
            advice = mend if verdict == "note" else f"Mend: {mend}"
            yield from (indent(more, " " * 10) for more in (indent(rest, "  "), mend and advice) if more)

    def ok(self, text: str) -> None:
        self._found.append(("ok", text, ""))

    def note(self, text: str, mend: str = "") -> None:
        self._found.append(("note", text, mend))

    def warn(self, text: str, mend: str) -> None:
        self._found.append(("warning", text, mend))

    def fail(self, text: str, mend: str) -> None:
        self._found.append((_FAILED, text, mend))

    async def step(self, what: str, call: Callable[[], Awaitable[T]], mend: str) -> T | None:
        try:
            with anyio.move_on_after(self._limit):
                return await call()
            self.fail(f"{what}: no answer in {self._limit:g} s.", f"If it is only slow, raise --timeout. Else: {mend}")
        except RateLimited as error:
            self.fail(f"{what}: {error}", f"Try again in {error.wait:.0f} s.")
        except Unavailable as error:
            self.fail(f"{what}: {error}", "Check the server's URL and the network, and try again.")
        except (ChatError, UserFacingError, WorkspaceError, OSError) as error:
            self.fail(f"{what}: {outside_chat(str(error))}", mend)
        except Exception as error:  # An answer of an unforeseen shape must not hide the other findings.
            self.fail(f"{what}: {first_error(error)!r}", mend)
        return None


def outside_chat(text: str) -> str:
    return _ONLY_IN_CHAT.sub("", text).strip()
