"""Begins a thread with a message of the bridge's own, for a turn that no person's message asks for."""

from collections.abc import Callable

from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.relay.post import Post, PostDraft
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.store.store import Store

TurnAdder = Callable[[Thread], None]
"""Adds a turn to the new thread. It is called inside the transaction that closes the announcement."""


class TurnAnnouncer:
    """Posts an announcement in a room, and has a turn added in the thread below it.

    The announcement's post stays open until the turn is stored, so after a crash the two are still done once each.
    """

    def __init__(self, store: Store, relay: Relay, tasks: TaskGroup) -> None:
        self._store = store
        self._relay = relay
        self._tasks = tasks

    def announce(self, room: Thread, key: str, text: str, add_turn: TurnAdder) -> None:
        """Store the announcement under `key`, in the caller's transaction."""
        post = self._relay.open(PostDraft(room, owner=key))
        post.append(text)
        self._relay.save(post)
        self._tasks.start_soon(self._add_turn_below, post, add_turn)

    def recover(self, key: str, add_turn: TurnAdder) -> None:
        """Go on with the announcements that an earlier run had stored under `key`."""
        for post in self._relay.claim(key):
            self._tasks.start_soon(self._add_turn_below, post, add_turn)

    async def _add_turn_below(self, post: Post, add_turn: TurnAdder) -> None:
        await self._relay.until(lambda: post.draft.message is not None or post.finished)
        if root := post.draft.message:
            thread = Thread(post.draft.thread.platform, post.draft.thread.room, root)
            with self._store.transaction():
                post.draft.owner = ""
                post.close()
                self._store.posts.add_sent(thread, root, None)
                add_turn(thread)
