"""The adapter on its own, against the fake."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from sidekicks_slack.adapter import SlackAdapter
from sidekicks_slack.settings import SlackSettings
from tests.support.waiting import until


class Host:
    def __init__(self, team):
        self.team = team
        self.events = []
        self.facts = {"first start T0HOME0001": repr(team.fake.now())}

    def receive(self, events, state=None):
        self.events += events
        self.facts |= state or {}

    def recall(self, key):
        return self.facts.get(key)

    def remember(self, key, value):
        self.facts[key] = value

    def threads(self, room):
        return []

    async def heard(self, message):
        return await until(lambda: next((event for event in self.events if event.id == message), None))

    @asynccontextmanager
    async def running(self):
        adapter = SlackAdapter(SlackSettings.model_validate(self.team.settings()), self)
        async with adapter.connect():
            listening = asyncio.create_task(adapter.listen())
            try:
                yield adapter
            finally:
                listening.cancel()
                await asyncio.wait([listening])


@pytest.fixture
def host(slack):
    return Host(slack)


@pytest.fixture
async def adapter(host):
    async with host.running() as running:
        yield running
