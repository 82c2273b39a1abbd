"""Looks up who and what the ids of a workspace stand for."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import anyio

from sidekicks_bridge.chat.events import RoomId, UserId
from sidekicks_bridge.chat.port import RateLimited, Refused, Unavailable
from sidekicks_slack.api import Json, SlackApi
from sidekicks_slack.cache import FRESH_SECONDS, LookupCache

_MAX_NAME_LOOKUPS = 10
"""For one message. One that names a crowd must not use up the calls that access checks need."""
_CHANNELS = "public_channel,private_channel"
GROUP_SCOPES = ("mpim:history", "mpim:read")
"""What direct messages with several people need. Without them the bridge works, and does not hear those."""
_SCOPES = (
    *("chat:write", "chat:write.customize", "users:read", "files:read", "files:write", "reactions:read"),
    *(f"{kind}:{right}" for kind in ("channels", "groups", "im") for right in ("history", "read")),
)


@dataclass(frozen=True, slots=True)
class BotIdentity:
    """The ids of the app's bot user, bot, workspace and organisation."""

    user: UserId
    bot: str
    team: str
    enterprise: str | None


async def identify(api: SlackApi) -> BotIdentity:
    me = await api.read("auth.test")
    if not me.get("bot_id"):
        raise Refused("slack.botToken is a person's token. Give the app's bot token, which starts with xoxb-.")
    if api.scopes is not None and (missing := [scope for scope in _SCOPES if scope not in api.scopes]):
        raise Refused(f"The Slack app lacks these scopes: {', '.join(missing)}. Add them, then reinstall the app.")
    return BotIdentity(me["user_id"], me["bot_id"], me["team_id"], me.get("enterprise_id"))


class WorkspaceDirectory:
    """Answers questions about people and channels, through a cache."""

    def __init__(self, api: SlackApi, me: BotIdentity) -> None:
        self._api = api
        self._me = me
        self._cache = LookupCache()
        self._seen_private: set[RoomId] = set()
        self._group_messages: set[RoomId] = set()

    async def is_full_member(self, user: UserId) -> bool:
        """Return whether `users.info` confirms a full member. Events cannot: an outsider's can carry this team's id."""
        info = await self._user(user)
        organisation = info.get("enterprise_user", {}).get("enterprise_id")
        in_organisation = organisation is not None and organisation == self._me.enterprise
        ours = info.get("team_id") == self._me.team or in_organisation
        marks = ("is_restricted", "is_ultra_restricted", "is_stranger", "is_bot", "deleted")
        return ours and not any(info.get(mark) for mark in marks)

    async def is_person(self, user: str) -> bool:
        """Return whether Slack confirms that this is no bot's account. That never changes, so any old answer does."""
        info = self._cache.peek(f"@{user}").get("user") or await self._user(user)
        return info.get("is_bot") is False

    def cached_name(self, target: str) -> str | None:
        """Return the last known name of `@USER`, `#CHANNEL` or `!subteam^GROUP`, without a call."""
        if target.startswith("@"):
            user = self._cache.peek(target).get("user", {})
            profile = user.get("profile", {})
            return profile.get("display_name") or profile.get("real_name") or user.get("name") or None
        if target.startswith("#"):
            return self._cache.peek(target).get("channel", {}).get("name") or None
        return self._cache.peek("groups").get(target.partition("^")[2])

    async def load_names(self, targets: list[str]) -> None:
        """Refresh what `cached_name` returns. A rate limit or an outage leaves the old names."""
        for target in list(dict.fromkeys(targets))[:_MAX_NAME_LOOKUPS]:
            with suppress(RateLimited, Unavailable):
                if target.startswith("@"):
                    await self._user(target[1:])
                elif target.startswith("#"):
                    await self._channel(target[1:])
                else:
                    await self.load_groups()

    async def load_groups(self) -> None:
        """Load the handles of user groups. One can be an agent's name, so routing needs them before any mention."""

        async def handles() -> Json:
            return {found["id"]: found["handle"] for found in (await self._api.read("usergroups.list"))["usergroups"]}

        if self._api.has_scope("usergroups:read"):
            with suppress(RateLimited, Unavailable):
                await self._cache.get("groups", handles)

    async def keep_groups_loaded(self) -> None:
        while True:
            await anyio.sleep(FRESH_SECONDS)
            await self.load_groups()

    def note_channel_type(self, event: Json) -> None:
        """Take a channel's privacy from an event in it, which shows a change before the cached answer expires."""
        match event:
            case {"channel": str(room), "channel_type": "group"}:
                self._seen_private.add(RoomId(room))
                self._group_messages.discard(RoomId(room))  # A group's direct message can be made a private channel.
            case {"channel": str(room), "channel_type": "mpim"}:
                self._group_messages.add(RoomId(room))
            case {"channel": str(room), "channel_type": "channel"}:
                self._seen_private.discard(RoomId(room))

    def is_group_message(self, room: RoomId) -> bool:
        """Return whether the room is a direct message with several people, as far as events and listings have shown."""
        return room in self._group_messages

    async def may_all_read(self, direct_room: RoomId, room: RoomId) -> bool:
        """Return whether everyone in the direct message can open the room. If Slack will not say who that is, False."""
        if direct_room.startswith("D"):
            return True
        members = await self._members(direct_room)
        for user in members:
            is_reader = user != self._me.user and not (await self._user(user)).get("deleted")
            if is_reader and not await self.may_read(room, user):
                return False
        return bool(members)

    async def may_read(self, room: RoomId, user: UserId) -> bool:
        is_open_to_them = await self.is_public(room) and await self.is_full_member(user)
        return is_open_to_them or await self.is_in(room, user)

    async def is_public(self, room: RoomId) -> bool:
        if room.startswith("D") or room in self._seen_private or self.is_group_message(room):
            return False
        info = await self._channel(room)
        return info.get("is_private") is False and not (info.get("is_im") or info.get("is_mpim"))

    async def is_in(self, room: RoomId, user: UserId) -> bool:
        if self.is_group_message(room):
            return user in await self._members(room)

        async def rooms() -> Json:
            found = await self._api.every("users.conversations", "channels", user=user, types=_CHANNELS)
            return {channel["id"]: True for channel in found}

        return room in await self._cache.get(f"rooms of {user}", rooms)

    async def own_rooms(self) -> list[Json]:
        """Return the channels that the bot is in, and its direct messages."""
        hears_groups = all(map(self._api.has_scope, GROUP_SCOPES))
        types = f"{_CHANNELS},im,mpim" if hears_groups else f"{_CHANNELS},im"
        rooms = await self._api.every(
            "users.conversations", "channels", patient=True, types=types, exclude_archived=True
        )
        self._group_messages |= {room["id"] for room in rooms if room.get("is_mpim")}
        return rooms

    async def resolve(self, reference: str) -> RoomId:
        """Find a name among the bot's own channels: it could hear no other, and listing a workspace takes minutes."""
        if not reference.startswith("#"):
            return RoomId(reference)

        async def names() -> Json:
            return {room["name"]: room["id"] for room in await self.own_rooms() if "name" in room}

        if room := (await self._cache.get("names", names, fresh_for=0.5)).get(reference[1:].lower()):
            return RoomId(room)
        raise Refused(f"The bot is not in {reference}. Invite it there, with /invite.")

    async def _members(self, room: RoomId) -> list[UserId]:
        async def members() -> Json:
            return {"members": await self._api.every("conversations.members", "members", channel=room)}

        return list((await self._cache.get(f"members of {room}", members)).get("members", ()))

    async def _user(self, user: str) -> Json:
        answer = await self._cache.get(f"@{user}", partial(self._api.read, "users.info", user=user))
        return dict(answer.get("user", {}))

    async def _channel(self, channel: str) -> Json:
        answer = await self._cache.get(f"#{channel}", partial(self._api.read, "conversations.info", channel=channel))
        return dict(answer.get("channel", {}))
