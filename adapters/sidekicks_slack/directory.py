"""Who and what the ids of a workspace stand for. Answers are kept briefly, so that lost access soon ends."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog
from cachetools import LRUCache

from sidekicks_bridge.chat.events import RoomId, UserId
from sidekicks_bridge.chat.port import Refused
from sidekicks_slack.api import Api, Json

_KEPT_FOR, _MOST_KEPT = 60.0, 5000
_CHANNELS = "public_channel,private_channel"
_SCOPES = (
    *("chat:write", "chat:write.customize", "users:read", "files:read", "files:write", "reactions:read"),
    *(f"{kind}:{right}" for kind in ("channels", "groups", "im") for right in ("history", "read")),
)

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Identity:
    """The app, in Slack's word."""

    user: UserId
    bot: str
    team: str
    enterprise: str | None


async def identify(api: Api) -> Identity:
    me = await api.read("auth.test")
    if not me.get("bot_id"):
        raise Refused("slack.botToken is a person's token. Give the app's bot token, which starts with xoxb-.")
    if api.scopes is not None and (missing := [scope for scope in _SCOPES if scope not in api.scopes]):
        raise Refused(f"The Slack app lacks these scopes: {', '.join(missing)}. Add them, then reinstall the app.")
    return Identity(me["user_id"], me["bot_id"], me["team_id"], me.get("enterprise_id"))


class Directory:
    def __init__(self, api: Api, me: Identity) -> None:
        self._api = api
        self._me = me
        self._kept: LRUCache[str, tuple[float, Json]] = LRUCache(_MOST_KEPT)

    async def is_full_member(self, user: UserId) -> bool:
        """Only `users.info` tells: an outsider's events can carry this team's id. What it does not confirm is no."""
        info = await self._user(user)
        organisation = info.get("enterprise_user", {}).get("enterprise_id")
        ours = info.get("team_id") == self._me.team or (
            organisation is not None and organisation == self._me.enterprise
        )
        marks = ("is_restricted", "is_ultra_restricted", "is_stranger", "is_bot", "deleted")
        return ours and not any(info.get(mark) for mark in marks)

    async def name_of(self, user: str) -> str:
        info = await self._user(user)
        profile = info.get("profile", {})
        return str(profile.get("display_name") or profile.get("real_name") or info.get("name") or user)

    async def handle_of(self, group: str) -> str | None:
        async def handles() -> Json:
            return {found["id"]: found["handle"] for found in (await self._api.read("usergroups.list"))["usergroups"]}

        return (await self._ask("groups", handles)).get(group)

    async def channel_name(self, channel: str) -> str:
        info = await self._ask(channel, lambda: self._api.read("conversations.info", channel=channel))
        return str(info.get("channel", {}).get("name", channel))

    async def is_in(self, room: RoomId, user: UserId) -> bool:
        async def rooms() -> Json:
            found = await self._api.every("users.conversations", "channels", user=user, types=_CHANNELS)
            return {channel["id"]: True for channel in found}

        return room in await self._ask(f"rooms of {user}", rooms)

    async def own_rooms(self) -> list[Json]:
        """The channels that the bot is in, and its direct messages."""
        types = f"{_CHANNELS},im"
        return await self._api.every(
            "users.conversations", "channels", patient=True, types=types, exclude_archived=True
        )

    async def resolve(self, reference: str) -> RoomId:
        """Only among the bot's own channels: it could hear no other, and listing a large workspace takes minutes."""
        if not reference.startswith("#"):
            return RoomId(reference)

        async def names() -> Json:
            return {room["name"]: room["id"] for room in await self.own_rooms() if "name" in room}

        if room := (await self._ask("names", names, kept_for=0.5)).get(reference[1:].lower()):
            return RoomId(room)
        raise Refused(f"The bot is not in {reference}. Invite it there, with /invite.")

    async def _user(self, user: str) -> Json:
        info: Json = (await self._ask(user, lambda: self._api.read("users.info", user=user))).get("user", {})
        return info

    async def _ask(self, key: str, fetch: Callable[[], Awaitable[Json]], kept_for: float = _KEPT_FOR) -> Json:
        """A refusal is an empty answer. An outage raises, and nothing is decided."""
        until, answer = self._kept.get(key, (0.0, {}))
        if time.monotonic() >= until:
            try:
                answer = await fetch()
            except Refused as error:
                log.warning("Slack would not say", about=key, reason=str(error))
                answer = {}
            self._kept[key] = (time.monotonic() + kept_for, answer)
        return answer
