"""Finds what an agent's text repeats of people's messages, so that it does not leave the room."""

from collections.abc import Sequence

import anyio

from sidekicks_bridge.chat.events import Thread, UserId
from sidekicks_bridge.pull_requests.description import repeats, runs_in, summary_of, words_of
from sidekicks_bridge.store.search import words_in
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.transcript import TranscriptEntry

_MAX_IN_THREAD, _MAX_LENGTH, _MAX_MATCHES = 200, 10_000, 30


class RoomMessages:
    """An agent can read its whole room. The thread's latest messages are compared whole, and the rest by the index."""

    def __init__(self, store: Store, thread: Thread) -> None:
        self._store = store
        self._thread = thread

    async def summary(self, text: str) -> str:
        """Return what may be published of a text by an agent."""
        summary = await anyio.to_thread.run_sync(summary_of, text, self._in_thread(None))
        return await anyio.to_thread.run_sync(summary_of, summary, await self._runs_found(summary.splitlines(), None))

    async def repeating(self, lines: Sequence[str], requester: UserId) -> set[str]:
        """Return the titles or subjects that repeat a message. The requester's own words may name their work."""
        messages = [*self._in_thread(requester), *await self._runs_found(lines, requester)]

        def compare() -> set[str]:
            said = list(map(words_of, messages))
            return {line for line in lines if repeats(line, said)}

        return await anyio.to_thread.run_sync(compare)

    def _in_thread(self, ignored: UserId | None) -> list[str]:
        entries = self._store.transcript.since(self._thread, 0, _MAX_IN_THREAD)
        return [text[:_MAX_LENGTH] for text in _by_people(entries, ignored)]

    async def _runs_found(self, lines: Sequence[str], ignored: UserId | None) -> list[str]:
        """Return the lines' runs of words that someone has written in the room."""
        found = []
        for run in {run for line in lines for run in runs_in(line)}:
            phrase = " ".join(words_in(run))
            ids = await self._store.search.newest(self._thread.room, [phrase], _MAX_MATCHES) if phrase else []
            texts = _by_people(self._store.transcript.by_ids(ids), ignored) if ids else []
            # The index ignores endings, and PostgreSQL's the order too.
            if len(texts) > 0 and await anyio.to_thread.run_sync(_is_in_any, run, texts):
                found.append(run)
            await anyio.lowlevel.checkpoint()
        return found


def _by_people(entries: Sequence[TranscriptEntry], ignored: UserId | None) -> list[str]:
    return [entry.text for entry in entries if entry.sender and entry.sender != ignored]


def _is_in_any(run: str, texts: Sequence[str]) -> bool:
    return any(run in words_of(text) for text in texts)
