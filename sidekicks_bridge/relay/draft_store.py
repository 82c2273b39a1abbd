"""Stores posts. A long text that waits is written once, in pieces, and not again with each message that goes out."""

from dataclasses import dataclass, field, replace
from uuid import uuid4

import structlog
from pydantic import TypeAdapter

from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.store.store import Store

PIECE = 16_384

log = structlog.get_logger()


@dataclass(slots=True)
class _StoredDraft:
    """A draft as it is stored. Its whole text is that of `draft`, then the pieces, then `rest`."""

    draft: PostDraft
    pieces: list[str] = field(default_factory=list)
    rest: str = ""


_STORED = TypeAdapter(_StoredDraft)


class DraftStore:
    """Saves and loads one platform's undelivered posts. Call it within a transaction."""

    def __init__(self, platform: str, store: Store) -> None:
        self._platform = platform
        self._posts = store.posts
        self._pieces: dict[str, dict[str, str]] = {}

    def save(self, draft: PostDraft) -> None:
        stored = _StoredDraft(draft)
        if len(draft.text) >= 2 * PIECE or draft.id in self._pieces:
            stored = self._in_pieces(draft)
        self._posts.save(self._platform, draft.id, draft.at, _STORED.dump_json(stored).decode())

    def remove(self, draft: PostDraft) -> None:
        self._posts.remove_pieces(self._pieces.pop(draft.id, {}))
        self._posts.remove(draft.id)

    def load(self) -> list[PostDraft]:
        texts = self._posts.pieces(self._platform)
        drafts = []
        for post_id, as_json in self._posts.drafts(self._platform).items():
            try:
                stored = _STORED.validate_json(as_json)
            except ValueError:
                log.error("a stored post is damaged, and is passed over", post=post_id)
                continue
            pieces = {name: texts[name] for name in stored.pieces if name in texts}
            if pieces:
                self._pieces[stored.draft.id] = pieces
            drafts.append(replace(stored.draft, text="".join([stored.draft.text, *pieces.values(), stored.rest])))
        return drafts

    def _in_pieces(self, draft: PostDraft) -> _StoredDraft:
        """Store the middle of a long text in pieces, and return the draft that names them.

        Stored pieces are recognised by their content, so it does not matter how the text has changed.
        """
        text = draft.text
        old = self._pieces.get(draft.id, {})
        start = end = PIECE
        kept: dict[str, str] = {}
        for name, piece in old.items():
            if not kept and (found := text.find(piece, 0, 2 * PIECE)) >= 0:
                start = end = found
            if text.startswith(piece, end):
                kept[name] = piece
                end += PIECE
        self._posts.remove_pieces(old.keys() - kept.keys())
        while end + PIECE <= len(text):
            name = uuid4().hex
            kept[name] = text[end : end + PIECE]
            end += PIECE
            self._posts.add_piece(self._platform, name, kept[name])
        self._pieces[draft.id] = kept
        return _StoredDraft(replace(draft, text=text[:start]), list(kept), text[end:])
