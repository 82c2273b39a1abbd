from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.pull_requests.submission import SubmissionPreparer, TurnCameBetween
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow

THREAD = Thread("slack", "C1", "1.0")
SECRET = "sk-live-4f9a1c77e2b8"


@pytest.fixture
def store(database):
    with open_database(database) as db:
        yield Store(db)


def add_turn(store, prompt, state):
    turn = TurnRow(THREAD, "coder", "U1", "Ana", store.transcript.mark_turn(THREAD), prompt, state=state)
    store.turns.add(turn)
    return turn


def preparer(store, commit):
    work = SimpleNamespace(remote=SimpleNamespace(url="origin"), prepare=commit)
    threads = Mock(work_of=AsyncMock(return_value=work), is_idle=lambda thread: not store.turns.unfinished())
    return SubmissionPreparer(None, store, threads, None, Translator("en"), Masker([SECRET]))


@pytest.mark.parametrize("state", ["queued", "done"])
async def test_work_is_not_submitted_if_a_turn_came_while_it_was_committed(store, state):
    author = add_turn(store, "raise the limit", "done")

    async def commit(message, identity):
        add_turn(store, "and more", state)

    with pytest.raises(TurnCameBetween):
        await preparer(store, commit).prepare(author, "dev")


async def test_a_request_that_begins_with_a_secret_is_no_title(store):
    commit = AsyncMock(return_value=None)
    await preparer(store, commit).prepare(add_turn(store, f"{SECRET} is the new key", "done"), "dev")
    assert commit.call_args.args[0] == "Apply the changes of coder"
