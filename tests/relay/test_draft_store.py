import random

import pytest

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.relay.draft_store import PIECE, DraftStore
from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.store import Store


@pytest.fixture
def store(tmp_path):
    with open_database(tmp_path / "state.db") as db:
        store = Store(db)
        with store.transaction():
            yield store


@pytest.mark.parametrize("letters", ["a", "ab\n\0é語🙂"])
def test_what_is_loaded_is_what_was_last_saved_however_the_text_changed(store, letters):
    rng, draft, shelf = random.Random(7), PostDraft(Thread("p", "room", None)), DraftStore("p", store)
    for step in range(150):
        some = "".join(rng.choices(letters, k=97)) * rng.choice([0, 1, 50, 700])
        cut = rng.randrange(2 * PIECE)
        draft.text = rng.choice([draft.text + some, "```\n" + draft.text[cut:], draft.text[:-3], draft.text[cut:]])
        shelf.save(draft)
        reloaded = DraftStore("p", store)
        assert reloaded.load() == [draft]
        shelf = reloaded if step % 10 == 0 else shelf
    shelf.remove(draft)
    assert (store.posts.drafts("p"), store.posts.pieces("p")) == ({}, {})


def test_a_long_text_is_written_once_while_it_goes_out(store, monkeypatch):
    written, add = [], store.posts.add_piece
    monkeypatch.setattr(store.posts, "add_piece", lambda *piece: (written.append(len(piece[2])), add(*piece)))
    draft, shelf = (
        PostDraft(Thread("p", "room", None), text=random.Random(1).randbytes(500_000).hex()),
        DraftStore("p", store),
    )
    while draft.text:
        shelf.save(draft)
        assert len(*store.posts.drafts("p").values()) < 3 * PIECE
        draft.text = draft.text[9000:]
    assert sum(written) <= 1_000_000
