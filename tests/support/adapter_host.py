"""Runs an adapter on its own, without the bridge."""

import asyncio
from contextlib import asynccontextmanager

from sidekicks_matrix.adapter import MatrixAdapter
from sidekicks_matrix.settings import MatrixSettings
from sidekicks_slack.adapter import SlackAdapter
from sidekicks_slack.settings import SlackSettings
from tests.support.waiting import until

ADAPTERS = {"matrix": (MatrixAdapter, MatrixSettings), "slack": (SlackAdapter, SlackSettings)}


class AdapterHost:
    def __init__(self, team, folder):
        self.team = team
        self.folder = folder
        self.events = []
        self.facts = {"first start T0HOME0001": repr(team.fake.now())} if team.platform == "slack" else {}

    def receive(self, events, state=None):
        self.events += events
        self.facts |= state or {}

    def recall(self, key):
        return self.facts.get(key)

    def remember(self, key, value):
        self.facts[key] = value

    def threads(self, room):
        return []

    def stamp(self):
        return "test-1"

    def check_stamps(self, stamps):
        pass

    def open_threads(self):
        return []

    def write_when_there_is_room(self, write):
        write()

    def hide(self, secret):
        pass

    async def admits(self, user):
        return True

    async def heard(self, message):
        return await until(lambda: next((event for event in self.events if event.id == message), None))

    @asynccontextmanager
    async def running(self, agents=()):
        """`agents` are invited to the team's room."""
        kind, settings = ADAPTERS[self.team.platform]
        adapter = kind(settings.model_validate(self.team.settings()), self)
        if agents:
            adapter.expect_agents(agents)
            adapter.place_agents({self.team.room: [agent.name for agent in agents]})
        async with adapter.connect():
            listening = asyncio.create_task(adapter.listen())
            try:
                yield adapter
            finally:
                listening.cancel()
                await asyncio.wait([listening])
