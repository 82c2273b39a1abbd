"""The demo's chat: a room for one person and the bot."""

import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio

from sidekicks_bridge.chat.demo import DemoChat, DemoMessage
from sidekicks_bridge.chat.events import MessageId, RoomId
from sidekicks_matrix.demo.synapse import LocalSynapse
from sidekicks_matrix.demo.user_client import DisplayedMessage, MatrixUserClient


@dataclass(frozen=True, slots=True)
class _DemoRoom:
    settings: Mapping[str, object]
    login: str
    person: MatrixUserClient
    room: RoomId

    def lines(self) -> list[DemoMessage]:
        here = (shown for shown in self.person.shown.values() if shown.room == self.room)
        return [
            DemoMessage(shown.id, shown.root or shown.id, shown.sender == self.person.id, shown.text, _agent(shown))
            for shown in here
        ]

    async def changed(self) -> None:
        await self.person.changed()

    async def say(self, text: str, root: MessageId | None) -> MessageId:
        return await self.person.say(self.room, text, root)


def _agent(shown: DisplayedMessage) -> str:
    name = shown.sender.partition(":")[0]
    return name.removeprefix("@sk_") if name.startswith("@sk_") else ""


@asynccontextmanager
async def private_chat(folder: Path, channel: str) -> AsyncIterator[DemoChat]:
    synapse = LocalSynapse(folder, service_bots="sidekicks")
    with synapse.running():
        await synapse.ready()
        password = secrets.token_urlsafe(12)
        bot = await synapse.register("sidekicks", secrets.token_hex())
        person = MatrixUserClient(synapse.url, await synapse.register("you", password))
        async with person.client.client_session, anyio.create_task_group() as tasks:
            room = await person.create_room(name=channel, preset="private_chat", invite=[bot["user_id"]])
            settings = {
                "homeserver": synapse.url,
                "user": bot["user_id"],
                "appservice": {"token": synapse.service_token},
                "admins": [person.id],
                "rooms": {channel: room},
            }
            tasks.start_soon(person.follow)
            yield _DemoRoom(settings, f"homeserver {synapse.url}, user {person.id}, password {password}", person, room)
            tasks.cancel_scope.cancel()
