"""How threads share a fetch, and how the bridge's own work and turns share a checkout."""

import asyncio
from pathlib import Path
from types import SimpleNamespace

import anyio

from sidekicks_bridge.boundary import origins
from sidekicks_bridge.boundary.checkout_lock import CheckoutLock, LockHolder
from sidekicks_bridge.language import Translator


class SlowOrigin:
    name, workspace = "shop", Path("shop")

    def __init__(self):
        self.started, self.finished, self.may_finish = 0, 0, anyio.Event()

    async def read(self):
        return SimpleNamespace(default_branch="main")

    async def fetch(self, remote):
        self.started += 1
        await self.may_finish.wait()
        self.finished += 1

    async def has_diverged(self, remote):
        return False


async def test_threads_share_one_fetch_which_goes_on_when_they_stop_waiting(monkeypatch):
    monkeypatch.setattr(origins, "FETCH_WAIT", 0.05)
    origin = SlowOrigin()
    async with anyio.create_task_group() as tasks:
        registry = origins.OriginRegistry(None, tasks)
        notices = await asyncio.gather(*(registry.refresh(origin) for _ in range(50)))
        assert all("a mis plus de" in notice.translated(Translator("fr")) for notice in notices)
        origin.may_finish.set()
        await anyio.wait_all_tasks_blocked()
        assert (origin.started, origin.finished) == (1, 1)
        monkeypatch.setattr(origins, "FETCH_WAIT", 60)
        assert await registry.refresh(origin) is None
        assert origin.started == 2


async def test_turns_share_a_checkout_and_the_bridge_has_it_alone(tmp_path):
    lock = CheckoutLock(tmp_path, "ab12")

    async def has_to_wait(lock, holder):
        with anyio.CancelScope() as waiting:
            async with lock.held_by(holder, lambda _: waiting.cancel()):
                pass
        return waiting.cancelled_caught

    for holder, kept_out in ((LockHolder.TURN, [False, True]), (LockHolder.BRIDGE, [True, True])):
        async with lock.held_by(holder):
            assert [await has_to_wait(lock, other) for other in (LockHolder.TURN, LockHolder.BRIDGE)] == kept_out
            assert lock.is_held() and not await has_to_wait(CheckoutLock(tmp_path, "cd34"), LockHolder.BRIDGE)
    assert not lock.is_held()
