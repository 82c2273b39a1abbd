"""Collects and formats the results of `doctor`."""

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
_ONLY_IN_CHAT = re.compile(
    r"^(?:⚠️ )?(?:Not run: )?| The operator must sign it in .*?\.(?= )"
    r"| `!retry` (?:then )?runs the turn again\.|\n```+\w*$",
    re.MULTILINE,
)


class ReportSection:
    """The results for one heading of the report: the bridge, a platform or an agent."""

    def __init__(self, heading: str, timeout: float) -> None:
        self._heading = heading
        self._timeout = timeout
        self._entries: list[tuple[str, str, str]] = []

    @property
    def failures(self) -> int:
        return sum(verdict == _FAILED for verdict, _, _ in self._entries)

    @property
    def is_empty(self) -> bool:
        return not self._entries

    def lines(self) -> Iterator[str]:
        yield self._heading
        for verdict, text, fix in self._entries:
            first, _, rest = text.partition("\n")
            yield f"  {verdict:<8}{first}"
            if rest:
                yield indent(rest, " " * 12)
            if fix:
                yield indent(fix if verdict == "note" else f"Fix: {fix}", " " * 10)

    def ok(self, text: str) -> None:
        self._entries.append(("ok", text, ""))

    def note(self, text: str, fix: str = "") -> None:
        self._entries.append(("note", text, fix))

    def warn(self, text: str, fix: str) -> None:
        self._entries.append(("warning", text, fix))

    def fail(self, text: str, fix: str) -> None:
        self._entries.append((_FAILED, text, fix))

    async def step(self, what: str, call: Callable[[], Awaitable[T]], fix: str) -> T | None:
        """Return the result of `call`. If it fails or times out, report that and return None."""
        try:
            with anyio.move_on_after(self._timeout):
                return await call()
            self.fail(f"{what}: no answer in {self._timeout:g} s.", f"If it is only slow, raise --timeout. Else: {fix}")
        except RateLimited as error:
            self.fail(f"{what}: {error}", f"Try again in {error.wait:.0f} s.")
        except Unavailable as error:
            self.fail(f"{what}: {error}", "Check the server's URL and the network, and try again.")
        except (ChatError, UserFacingError, WorkspaceError, OSError) as error:
            self.fail(f"{what}: {strip_chat_wording(str(error))}", fix)
        except Exception as error:  # An answer of an unforeseen shape must not hide the other findings.
            self.fail(f"{what}: {first_error(error)!r}", fix)
        return None


def strip_chat_wording(text: str) -> str:
    """Remove the parts of an error's text that make sense only in a chat."""
    return _ONLY_IN_CHAT.sub("", text).strip()
