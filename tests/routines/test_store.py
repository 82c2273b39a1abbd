import time
from types import SimpleNamespace

from sidekicks_bridge.chat.events import Moved
from sidekicks_bridge.inbound.message_router import MessageRouter
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.retention import _delete_some
from sidekicks_bridge.store.routines import RoutineRow
from sidekicks_bridge.store.store import Store


def daily(room, prompt):
    return RoutineRow("matrix", room, "$root", False, "coder", "@ana:x", "Ana", prompt, "0 9 * * *", None, "UTC")


def test_retention_deletes_only_a_routine_that_stays_paused(database):
    with open_database(database) as db:
        routines = Store(db).routines
        routines.add(daily("!a", "active"))
        routines.set_paused(routines.add(daily("!a", "paused")), True)
        for later, left in ((50, ["active", "paused"]), (200, ["active"])):
            _delete_some(db, time.time() + later, 100)
            assert [routine.prompt for routine in routines.on_platform("matrix")] == left


async def test_a_routine_follows_an_upgrade_of_its_room_but_never_into_another_bound_room(database):
    remembered = {}
    host = SimpleNamespace(recall=remembered.get, remember=remembered.__setitem__)
    bindings = RoomBindings(SimpleNamespace(expect=list), host)
    bindings.configure({}, ["dev"])
    for room in ("!private", "!public"):
        bindings.bind(room, "dev")
    with open_database(database) as db:
        store = Store(db)
        router = MessageRouter("matrix", None, store, bindings)
        store.routines.add(daily("!private", "secret"))
        for replacement, place in (("!public", ("!private", "$root")), ("!new", ("!new", None))):
            router.follow_move(Moved("!private", "$tombstone", replacement))
            assert [(routine.room, routine.root) for routine in store.routines.on_platform("matrix")] == [place]
