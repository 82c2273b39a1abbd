"""Finds a room's messages by their words, newest first, in the database's own full-text index.

The room is one of each entry's indexed words, so other rooms cost nothing. SQLite's FTS5 gives matches in the order of
their ids. PostgreSQL's GIN gives them all at once, so there that word also names a block of 4,096 ids, and blocks are
read one at a time until there is enough.
"""

import re
import unicodedata

import anyio
from sqlalchemy import TextClause, bindparam, func, select, text

from sidekicks_bridge.chat.events import RoomId
from sidekicks_bridge.store.columns import Id, KeyText
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.tables import transcript

_IDS_AT_ONCE = {"postgresql": 65_536, "sqlite": 2**62}
"""Words that are common but never together take PostgreSQL long, so other tasks run in between. FTS5 is quicker, and
looks for its next match past any bound."""
_MERGED_PAGES = 100
"""In one step, which takes a few milliseconds."""

_SQLITE = """
SELECT rowid FROM transcript_words
WHERE transcript_words MATCH 'room:"' || hex(:room) || '"' || :words AND rowid BETWEEN :low AND :high
ORDER BY rowid {order} LIMIT :limit
"""
# With `+ 0`, the planner cannot walk the primary key in place of the index.
_POSTGRES = """
SELECT found.id
FROM generate_series({blocks}) AS block, LATERAL (
    SELECT id FROM transcript
    WHERE to_tsvector('english', transcript_plain(text)) || array_to_tsvector(ARRAY[(id >> 12)::text || ' ' || room])
        @@ (plainto_tsquery('english', transcript_plain(:words))
            && array_to_tsvector(ARRAY[block::text || ' ' || :room])::text::tsquery)
        AND id + 0 BETWEEN :low AND :high
    ORDER BY id + 0 {order} LIMIT :limit
) AS found
WHERE :words = '' OR numnode(plainto_tsquery('english', transcript_plain(:words))) > 0
LIMIT :limit
"""
_ID_RANGE = select(*(select(end(transcript.c.id)).scalar_subquery() for end in (func.min, func.max)))
_MERGE = text("INSERT INTO transcript_words (transcript_words, rank) VALUES ('merge', :pages)")


def _query(sql: str) -> TextClause:
    return text(sql).bindparams(
        bindparam("room", type_=KeyText), bindparam("low", type_=Id), bindparam("high", type_=Id)
    )


_NEWEST = {
    "sqlite": _query(_SQLITE.format(order="DESC")),
    "postgresql": _query(_POSTGRES.format(order="DESC", blocks=":high >> 12, :low >> 12, -1")),
}
_OLDEST = {
    "sqlite": _query(_SQLITE.format(order="ASC")),
    "postgresql": _query(_POSTGRES.format(order="ASC", blocks=":low >> 12, :high >> 12")),
}


def words_in(query: str) -> list[str]:
    """Return the words to look for. All else is dropped, so that no query has operators."""
    kept = (character if unicodedata.category(character)[0] in "LNM" else " " for character in query)
    return [word for word in "".join(kept).split() if re.search(r"\w", word)]


class SearchIndex:
    """The ids of a room's transcript entries. The database keeps the index in step with every change."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._dialect = db.backend.connection.dialect.name

    async def newest(self, room: RoomId, words: list[str], limit: int, before: int | None = None) -> list[int]:
        """Return the entries that have all the words, from `words_in`. With no word, every entry matches."""
        first, last = self._id_range()
        step = _IDS_AT_ONCE[self._dialect]
        found: list[int] = []
        for high in range(last if before is None else min(last, before - 1), first - 1, -step):
            low = max(first, high - step + 1)
            found += self._find(_NEWEST[self._dialect], room, words, limit - len(found), low, high)
            if len(found) == limit:
                break
            await anyio.lowlevel.checkpoint()
        return found

    def oldest(self, room: RoomId) -> int | None:
        return next(iter(self._find(_OLDEST[self._dialect], room, [], 1, *self._id_range())), None)

    async def erase_deleted(self) -> None:
        """Rewrite SQLite's index in small steps. Until then it only marks deleted text, and still holds its words."""
        pages = -_MERGED_PAGES  # A negative number begins a merge of everything, and a positive one goes on with it.
        while self._dialect == "sqlite":
            before = self._changes()
            with self._db.transaction(durable=False):
                self._db.run(_MERGE, {"pages": pages})
                has_merged = self._changes() - before > 1
            if not has_merged:
                return
            pages = _MERGED_PAGES
            await anyio.sleep(0.01)

    def _changes(self) -> int:
        return int(self._db.rows(select(func.total_changes()))[0][0])

    def _id_range(self) -> tuple[int, int]:
        first, last = self._db.rows(_ID_RANGE)[0]
        return first or 0, last or 0

    def _find(self, query: TextClause, room: RoomId, words: list[str], limit: int, low: int, high: int) -> list[int]:
        written = "".join(f' text:"{word}"' for word in words) if self._dialect == "sqlite" else " ".join(words)
        rows = self._db.rows(query, {"room": room, "words": written, "low": low, "high": high, "limit": limit})
        return [row[0] for row in rows]
