"""One of the bridge's accounts, with all that it needs to read and write: the bot, or an agent."""

from collections.abc import Callable, Iterable
from functools import partial

from sidekicks_bridge.chat.events import RoomId, UserId
from sidekicks_bridge.chat.port import Host
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_matrix.account import Job, SignedInDevice
from sidekicks_matrix.api import Json
from sidekicks_matrix.crypto.room_keys import Decrypted
from sidekicks_matrix.event_delivery import EventDelivery
from sidekicks_matrix.inbound import MatrixEventParser
from sidekicks_matrix.media import MediaRepository
from sidekicks_matrix.membership import RoomMembership
from sidekicks_matrix.own_accounts import OwnAccounts
from sidekicks_matrix.rooms import RoomStateCache
from sidekicks_matrix.sender import EventSender
from sidekicks_matrix.sync import SyncLoop
from sidekicks_matrix.typing_notice import TypingNotice


class Participant:
    """An account with its device, the rooms that it reads, and its sync loop."""

    sync: SyncLoop

    def __init__(
        self, device: SignedInDevice, rooms: RoomStateCache, membership: RoomMembership, own: OwnAccounts, host: Host
    ) -> None:
        self.device = device
        self.client = device.client
        self.rooms = rooms
        self.membership = membership
        self.media = MediaRepository(self.client)
        self.typing = TypingNotice(self.client)
        self._own = own
        self._host = host

    @property
    def id(self) -> UserId:
        return UserId(self.client.user_id)

    async def start(self, references: Iterable[str] = (), on_sync: Callable[[Json], None] = lambda _: None) -> None:
        """Load the rooms, and join these if they are open. The device must be signed in."""
        await with_retries(self.membership.load)
        delivery = EventDelivery(self.id, self._host, self.rooms, self.parser, partial(self.decrypt, is_news=True))
        self.sync = SyncLoop(self.device, self._host, self.rooms, self.membership, delivery, on_sync)
        await self.sync.start(references)

    async def listen(self, *jobs: Job) -> None:
        """Follow the rooms, and run these jobs too, until cancelled."""
        await self.device.run(self.sync.run, self.sync.retry_queue.run, self.sync.follow_identities, *jobs)

    def sender(self, reader: "Participant") -> EventSender:
        """Return this account's sender for the rooms that `reader` follows."""
        return EventSender(self.device, reader.rooms, self.media, self._own, self._host)

    def decrypt(self, room: RoomId, event: Json, *, is_news: bool = False) -> Decrypted:
        return self.device.encryption.decrypt(room, event, is_news=is_news)

    def parser(self, room: RoomId) -> MatrixEventParser:
        agents, name_of = self._own.agents, partial(self.rooms.name_of, room)
        direct = self.membership.is_direct(room)
        return MatrixEventParser(room, UserId(self._own.bot), direct, name_of, agents, agents.get(self.id, ""))
