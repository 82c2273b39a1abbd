from random import Random

import pytest

from sidekicks_bridge.chat.events import Deletion, Edit, Message, Thread
from sidekicks_bridge.store.backup import back_up
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.notes import RoomNote
from sidekicks_bridge.store.retention import _delete_some
from sidekicks_bridge.store.search import words_in
from sidekicks_bridge.store.store import Store

WORDS = ("apple", "birch", "cedar", "delta")
ROOMS = ("!a:x", "!A:x", "!a' \\ \":x")


def say(store, room, message, text, age=0):
    said = Message(room, message, "@ana", "Ana", text, age=age)
    return store.transcript.add_message(Thread("p", room, message), said, allowed=True)


async def test_the_index_follows_every_change(db):
    store, random, texts, ids = Store(db), Random(1), {}, {}
    with store.transaction(durable=False):
        for step in range(300):
            if step % 100 == 50:  # Ids are searched in ranges.
                db.backend.set_last_id("transcript", step * 1000)
            text = " ".join(random.sample(WORDS, 2))
            room, message = key = random.choice(ROOMS), f"${random.randrange(40)}"
            if key not in texts:
                texts[key], ids[key] = text, say(store, room, message, text)
            elif step % 3:
                store.transcript.change(Edit(room, message, "@ana", "1", text))
                texts[key] = text
            else:
                store.transcript.change(Deletion(room, message))
                del texts[key]
    for room in ROOMS:
        for words in ([], ["apple"], ["birch", "delta"]):
            found = [ids[key] for key, text in texts.items() if key[0] == room and {*words} <= {*text.split()}]
            found.sort(reverse=True)
            assert await store.search.newest(room, words, 1000) == found
            assert await store.search.newest(room, words, 3, found[0]) == found[1:4]
        assert store.search.oldest(room) == min(ids[key] for key in texts if key[0] == room)


@pytest.mark.parametrize("query", ["deployed", "ETE", "app.py", "src/app", "l’été", 'NOT "deploys" *', "Москва", "42"])
async def test_endings_accents_case_and_punctuation_do_not_matter(db, query):
    store = Store(db)
    entry = say(store, "!r", "$1", "Do not go deploying `src/app.py` l'été🎉 (#42), Москва.")
    say(store, "!r", "$2", "Something else\0\ud800")
    assert await store.search.newest("!r", words_in(query), 5) == [entry]


async def test_earlier_messages_come_after_the_rest_and_stay_out_of_threads(db):
    store, thread = Store(db), Thread("p", "!r", "$root")
    live = say(store, "!r", "$live", "apple")
    for page in (["$live", "$b", "$a"], ["$a", "$root"]):
        store.transcript.add_earlier([(thread, Message("!r", m, "@a", "", "apple", age=n)) for n, m in enumerate(page)])
    found = store.transcript.by_ids(await store.search.newest("!r", ["apple"], 9))
    assert [entry.message for entry in found] == ["$live", "$b", "$a", "$root"]
    assert store.transcript.first(thread) is None and say(store, "!r", "$next", "") == live + 1


async def test_expired_words_leave_the_file(tmp_path):
    with open_database(tmp_path / "state.db") as db:
        store = Store(db)
        for number in range(40):
            say(store, "!r", f"${number}", "zqxwvk" if number == 7 else f"word{number}", age=100 * (number == 7))
        await store.search.erase_deleted()
        _delete_some(db, store.transcript.find("!r", "$7").at + 51, 50)
        db.scrub(0)
        assert b"zqxwvk" in (tmp_path / "state.db").read_bytes()
        await store.search.erase_deleted()
        db.scrub(0)
        assert b"zqxwvk" not in (tmp_path / "state.db").read_bytes()


async def test_a_backup_has_the_notes_and_can_be_searched(db, database, tmp_path):
    store, thread, note = Store(db), Thread("p", "!r", None), RoomNote(1, "Tabs.", "@ana", "Ana", None, 1.0)
    store.notes.add(thread, note)
    entry = say(store, "!r", "$1", "apple")
    back_up(database, [], tmp_path / "copy.db")
    with open_database(tmp_path / "copy.db") as copy:
        assert Store(copy).notes.all(thread) == [note] and await Store(copy).search.newest("!r", ["apple"], 5) == [
            entry
        ]
