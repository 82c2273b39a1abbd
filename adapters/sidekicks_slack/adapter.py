"""The chat adapter for Slack."""

import re
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import cast

import aiohttp
import anyio

from sidekicks_bridge.chat.events import (
    Attachment,
    Click,
    Edit,
    Event,
    Message,
    MessageId,
    Reaction,
    RoomId,
    Thread,
    UserId,
)
from sidekicks_bridge.chat.http_session import http_session
from sidekicks_bridge.chat.linked_messages import Written, with_linked_messages
from sidekicks_bridge.chat.outgoing import Author, Budget, Content, Features, Operation
from sidekicks_bridge.chat.port import ChatAdapter, Host, Refused
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_slack import clip_transcripts, outbound, room_history
from sidekicks_slack.api import Json, SlackApi, SlackRefused
from sidekicks_slack.app_posts import AppPostClassifier
from sidekicks_slack.bolt import BoltListener
from sidekicks_slack.catch_up import MissedMessageReader
from sidekicks_slack.directory import BotIdentity, WorkspaceDirectory, identify
from sidekicks_slack.downloads import FileDownloader
from sidekicks_slack.file_transfer import FileTransfer
from sidekicks_slack.forms import FormDialogs
from sidekicks_slack.inbound import SlackEventParser
from sidekicks_slack.links import LinkedMessageReader
from sidekicks_slack.markup import readable, unnamed_in
from sidekicks_slack.message_tags import MessageTagger, check_open_threads, tag_field
from sidekicks_slack.settings import MEMBERS, SlackSettings
from sidekicks_slack.socket_mode import SocketModeConnection
from sidekicks_slack.status import StatusLines
from sidekicks_slack.uploads import FileUploader
from sidekicks_slack.writer import MessageWriter

_CALL_SECONDS = 30
_NO_SUCH_THREAD = ("thread_not_found", "invalid_thread_ts", "cannot_reply_to_message")


def _tier(method: str, per_minute: float, burst: int) -> Budget:
    """Return the budget for a method's limit. Slack counts over a minute, so the burst comes out of the rate."""
    return Budget(method, (per_minute - burst - 0.1) / 60, burst, firm=True)


def _lacks_name(event: Message | Click | Reaction) -> bool:
    return event.sender_name in ("", event.sender)


class SlackAdapter(ChatAdapter):
    """Implements `ChatAdapter` with one Slack app."""

    features = Features(buttons=True, typing=False, deletes=True, status=True, plans=True)

    def __init__(self, settings: SlackSettings, host: Host) -> None:
        self._settings = settings
        self._host = host
        self._tags = MessageTagger(host)
        self._edits = _tier("chat.update", settings.edits_per_minute, round(settings.edits_per_minute * 0.12))
        self._posts = _tier(
            "chat.postMessage", 300 * settings.posts_per_second, 1 + int(30 * settings.posts_per_second)
        )
        self._ephemerals = _tier("chat.postEphemeral", 100, 20)
        self._shares = _tier("files.completeUploadExternal", 100, 20)

    @property
    def connected(self) -> bool:
        return self._socket.listening

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        settings = self._settings
        async with http_session(aiohttp.ClientTimeout(total=_CALL_SECONDS)) as session:
            self._api = SlackApi(settings.api_url, settings.bot_token.get_secret_value(), "botToken", session)
            self._identify_as(await with_retries(partial(identify, self._api)))
            self._catch_up = MissedMessageReader(self._api, self._directory, self._parser, self._app_posts, self._host)
            transfer = FileTransfer(self._api, session)
            self._downloads = FileDownloader(self._api, transfer)
            self._uploads = FileUploader(self._api, transfer, self._host)
            self._socket = SocketModeConnection(
                SlackApi(settings.api_url, settings.app_token.get_secret_value(), "appToken", session),
                session,
                BoltListener(
                    self._api, self._parser, self._directory, self._app_posts, self._forms, self._catch_up.receive
                ),
            )
            await self._directory.load_groups()
            await self._catch_up.note_first_start()
            await check_open_threads(self._api, self._parser, self._host)
            await self._socket.open()
            try:
                yield
            finally:
                await self._socket.close()

    def _identify_as(self, me: BotIdentity) -> None:
        self._directory = WorkspaceDirectory(self._api, me)
        self._parser = SlackEventParser(me, self._directory.is_group_message)
        self._forms = FormDialogs(self._api)
        self._writer = MessageWriter(self._api, self._forms)
        self._statuses = StatusLines(self._api)
        self._app_posts = AppPostClassifier(self._directory, self._parser)
        self._links = LinkedMessageReader(self._api, self._directory, self._parser)

    async def listen(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._socket.run, self._catch_up.run)
            tasks.start_soon(self._directory.keep_groups_loaded)
            raise await self._api.revoked()

    def preview(self, event: Event) -> Event:
        name_of = self._directory.cached_name
        if isinstance(event, Message | Edit):
            event = replace(event, text=readable(event.text, self._parser.me.user, name_of))
        if isinstance(event, Message | Click | Reaction) and _lacks_name(event):
            event = replace(event, sender_name=name_of(f"@{event.sender}") or event.sender)
        return event

    async def complete(self, event: Event) -> Event:
        if isinstance(event, Click | Reaction) and _lacks_name(event):
            await self._directory.load_names([f"@{event.sender}"])
        if not isinstance(event, Message | Edit):
            return self.preview(event)
        written = await self._read_in_full(event) if isinstance(event, Message) else await self._with_names(event)
        return await with_linked_messages(written, self._links.pattern, partial(self._read_linked, event))

    async def _with_names(self, event: Written) -> Written:
        unnamed = unnamed_in(event.text, self._parser.me.user)
        if isinstance(event, Message) and _lacks_name(event):
            unnamed.insert(0, f"@{event.sender}")
        await self._directory.load_names(unnamed)
        return cast(Written, self.preview(event))

    async def _read_in_full(self, message: Message) -> Message:
        """Return the message with names, and with what Slack says about its files. Its links are not followed."""
        message = await self._with_names(message)
        described = [await self._downloads.describe(file) for file in message.files]
        spoken = [clip_transcripts.as_quotation(words) for _, words in described if words]
        text = "\n\n".join(filter(None, (message.text, *spoken)))
        return replace(message, text=text, files=tuple(file for file, _ in described))

    async def _read_linked(self, event: Message | Edit, link: re.Match[str]) -> Message | None:
        linked = await self._links.read(event, link)
        return await self._read_in_full(linked) if linked else None

    async def resolve(self, reference: str) -> RoomId:
        return await self._directory.resolve(reference)

    def expect(self, references: Iterable[str]) -> None:
        """Do nothing: the app has no right to join a channel, so someone has to invite it."""

    def link(self, thread: Thread) -> str:
        room = f"{self._api.workspace_url.rstrip('/')}/archives/{thread.room}"
        if thread.root is None:
            return room
        return f"{room}/p{thread.root.replace('.', '')}?thread_ts={thread.root}&cid={thread.room}"

    async def groups(self, user: UserId) -> frozenset[str]:
        possible = self.possible_groups(user)
        return possible if possible and await self._directory.is_full_member(user) else frozenset()

    def possible_groups(self, user: UserId) -> frozenset[str]:
        return frozenset({MEMBERS} if user.startswith(("U", "W")) else ())

    async def is_public(self, room: RoomId) -> bool:
        return await self._directory.is_public(room)

    async def is_member(self, room: RoomId, user: UserId) -> bool:
        return await self._directory.is_in(room, user)

    async def may_all_read(self, direct_room: RoomId, room: RoomId) -> bool:
        return await self._directory.may_all_read(direct_room, room)

    async def history(self, thread: Thread, limit: int) -> list[Message]:
        everything = await self._api.every("conversations.replies", "messages", channel=thread.room, ts=thread.root)
        replies = (raw for raw in everything if raw["ts"] != thread.root and not self._parser.is_ours(raw))
        messages = []
        for raw in (*everything[:1], *deque(replies, limit)):
            classified = await self._app_posts.classify(raw, is_new=False)
            if message := self._parser.message(thread.room, classified, self._api.now()):
                messages.append(await self._read_in_full(message))  # By now its links have their previews.
        return messages

    async def message(self, room: RoomId, message: MessageId) -> Message | None:
        """Return None: Slack has no replies outside threads."""
        return None

    async def earlier_messages(
        self, room: RoomId, cursor: str, since: float, until: float
    ) -> tuple[list[Message], str]:
        return await room_history.read_page(self._api, self._parser, room, cursor, since, until)

    async def linked_message(self, room: RoomId, link: str) -> Message | None:
        return await room_history.read_link(self._api, self._parser, room, self._links.pattern.search(link))

    def may_read(self, room: RoomId, user: UserId, sent_at: float) -> bool:
        """Return True: a channel shows all its history to whoever can see it."""
        return True

    async def download(self, file: Attachment, limit: int) -> bytes:
        return await self._downloads.fetch(file, limit)

    def fullness(self, room: RoomId, content: Content) -> float:
        return outbound.fullness(content)

    def budgets(self, room: RoomId, operation: Operation) -> list[Budget]:
        if operation in ("send", "upload"):
            rate = self._settings.posts_per_second
            in_room = Budget(f"chat.postMessage {room}", rate, max(1, int(rate)), firm=True)
            return [in_room, self._posts if operation == "send" else self._shares]
        return [self._edits if operation == "edit" else self._ephemerals]

    async def send(self, thread: Thread, content: Content, key: str) -> MessageId:
        self._app_posts.note_own_post()
        if content.file:
            if shared := await self._uploads.send(thread, content.file, content.author, key):
                self._statuses.note_post(thread)
                return shared
            content = outbound.empty_file(content.file.name, content.author)
        body = {"channel": thread.room, **outbound.persona(content.author)}
        in_thread = {"thread_ts": thread.root} if thread.root else {}
        if content.only_for:
            sent = await self._writer.write(
                "chat.postEphemeral", {**body, **in_thread, "user": content.only_for}, content
            )
            return MessageId(sent["message_ts"])
        # An unfurl has Slack fetch the link, which would let an agent send data out with no click.
        body |= {"unfurl_links": False, "unfurl_media": False}
        body["metadata"] = self._tags.for_send(key)
        try:
            sent = await self._writer.write("chat.postMessage", body | in_thread, content)
        except SlackRefused as error:
            if error.code not in _NO_SUCH_THREAD:
                raise
            sent = await self._writer.write("chat.postMessage", body, content)
        self._tags.note_sent(thread.room, sent["ts"], key)
        self._statuses.note_post(thread)
        return MessageId(sent["ts"])

    async def find(self, thread: Thread, key: str) -> MessageId | None:
        """Look for the key in the thread, or among the room's latest messages if there is no thread any more."""
        if self._uploads.began(key):
            return await self._uploads.find(key)
        query: Json = {"channel": thread.room, "include_all_metadata": True}
        messages = []
        if thread.root:
            with suppress(Refused):
                messages = await self._api.every("conversations.replies", "messages", ts=thread.root, **query)
        if not messages or messages[0].get("subtype") == "tombstone":
            messages += (await self._api.read("conversations.history", limit=200, **query))["messages"]
        for raw in messages:
            if self._parser.is_ours(raw) and tag_field(raw, "key") == key:
                self._tags.note_sent(thread.room, raw["ts"], key)
                return MessageId(raw["ts"])
        return None

    async def edit(self, thread: Thread, message: MessageId, content: Content, key: str) -> None:
        target = {"channel": thread.room, "ts": message}
        if not content.is_blank:
            await self._writer.write(
                "chat.update", target | {"metadata": self._tags.for_edit(thread.room, message)}, content
            )
        else:
            with suppress(Refused):  # It is gone already.
                await self._api.write("chat.delete", target)

    async def status(self, thread: Thread, author: Author, text: str) -> bool:
        return await self._statuses.show(thread, author, text)
