"""Asks questions in the terminal. A flag or a variable can answer each in advance."""

import os
import sys
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from getpass import getpass
from pathlib import Path
from secrets import token_hex
from typing import TypeVar

import anyio

from sidekicks_bridge.chat.port import ChatError, RateLimited, Unavailable
from sidekicks_bridge.config.paths import exists, is_folder, locate
from sidekicks_bridge.config.problems import nearest
from sidekicks_bridge.masking import Masker

T = TypeVar("T")

_REQUEST_TIMEOUT = 30


class OnboardingError(Exception):
    """Stops `init`, `doctor` or `import`. Its text says why, and what to do."""


class TerminalPrompter:
    """The `InitPrompter` of the command line: it takes an answer from a flag, or else asks for it."""

    def __init__(self, flags: Mapping[str, str | None], show: Callable[[str], None], *, silent: bool = False) -> None:
        """With `silent`, nothing is asked even in a terminal."""
        self.interactive = not silent and sys.stdin is not None and sys.stdin.isatty()
        self.secrets: dict[str, str] = {}
        """The secrets that were accepted, by variable."""
        self._flags = flags
        self._show = show
        self._mask = Masker()
        if self.interactive:
            with suppress(ImportError):
                import readline  # noqa: F401  It gives `input` its line editing.

    def say(self, text: str) -> None:
        self._show(text)

    def given(self, topic: str) -> str | None:
        return self._flags.get(topic)

    def ask(self, topic: str, question: str, accept: Callable[[str], T], default: str | None = None) -> T:
        """Return the accepted answer: the flag's, else the person's, else the default."""
        answer = self.given(topic)
        if answer is None and self.interactive:
            prompt = f"{question}: " if default is None else f"{question} [{default or 'none'}]: "
            return self._ask_until_accepted(lambda: _unquoted(input(prompt).strip()) or default, accept)
        if answer is None:
            answer = default
        if answer is None:
            raise OnboardingError(f"--{topic} is missing, and there is nobody to ask. {question}.")
        return self._accept_or_fail(f"--{topic}", answer, accept)

    def has_secret(self, variable: str) -> bool:
        return bool(os.environ.get(variable))

    def secret(self, variable: str, question: str, accept: Callable[[str], T]) -> T:
        def attempt(secret: str) -> T:
            self._mask.add(secret)
            outcome = accept(secret)
            self.secrets[variable] = secret
            return outcome

        if self.has_secret(variable):  # The environment wins over the file later too, so another answer would not help.
            self.say(f"Using {variable} from the environment.")
            return self._accept_or_fail(variable, os.environ[variable], attempt)
        if not self.interactive:
            raise OnboardingError(f"The variable {variable} is not set, and there is nobody to ask. {question}.")
        return self._ask_until_accepted(lambda: getpass(f"{question} (hidden): ").strip() or None, attempt)

    def new_secret(self, variable: str) -> None:
        self.secrets[variable] = os.environ.get(variable) or token_hex()
        self._mask.add(self.secrets[variable])

    def wait(self, call: Callable[[], Awaitable[T]]) -> T:
        async def limited() -> T:
            with anyio.move_on_after(_REQUEST_TIMEOUT):
                try:
                    return await call()
                except RateLimited as error:
                    raise Unavailable(f"{error} Try again in {error.wait:.0f} s.") from error
            raise Unavailable(f"There was no answer in {_REQUEST_TIMEOUT} s.")

        return anyio.run(limited)

    def _accept_or_fail(self, source: str, answer: str, accept: Callable[[str], T]) -> T:
        try:
            return accept(answer)
        except (ValueError, ChatError) as error:
            raise OnboardingError(f"{source}: {self._mask(str(error))}") from None

    def _ask_until_accepted(self, read: Callable[[], str | None], accept: Callable[[str], T]) -> T:
        while True:
            try:
                answer = read()
                if answer is not None:
                    return accept(answer)
            except (ValueError, ChatError) as error:
                self.say(f"  {self._mask(str(error))}")


def _unquoted(answer: str) -> str:
    """Remove surrounding quotes. People type them as for a shell or YAML, and terminals add them to a dropped path."""
    quote = answer[:1]
    is_quoted = quote in ("'", '"') and answer.endswith(quote) and answer.count(quote) == 2
    return answer[1:-1] if is_quoted else answer


def one_of(choices: Collection[str], answer: str) -> str:
    """Return the choice that the answer names, in any case. Raise `ValueError` if there is none."""
    if answer in choices:
        return answer
    for choice in choices:
        if choice.lower() == answer.lower():
            return choice
    meant = nearest(answer, choices)
    fix = f"Did you mean {meant}?" if meant else f"Choose from: {', '.join(choices)}."
    raise ValueError(f"{answer} is not on offer. {fix}")


def split_words(answer: str) -> list[str]:
    """Return the distinct words of an answer, split at commas and spaces."""
    words = list(dict.fromkeys(answer.replace(",", " ").split()))
    if not words:
        raise ValueError("That is empty.")
    return words


def parse_folder(answer: str) -> Path:
    folder = locate(answer, Path.cwd())
    if not answer or (exists(folder) and not is_folder(folder)):
        raise ValueError(f"{answer or 'That'} is not a folder.")
    return folder
