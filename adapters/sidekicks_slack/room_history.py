"""Reads a room's past for the chat tools: page by page, or the one message behind a link."""

import json
import re
from dataclasses import asdict, dataclass, field

from sidekicks_bridge.chat.events import Message, RoomId
from sidekicks_slack.api import Json, SlackApi, SlackRefused
from sidekicks_slack.inbound import SlackEventParser

_PAGE = 200


@dataclass(slots=True)
class _Position:
    """How far reading has got. Slack's own cursors expire, so it holds times."""

    latest: str
    """The room's messages before this one are still to be read. Empty once there are none."""
    threads: list[str] = field(default_factory=list)
    """The roots whose replies are read first."""
    last_reply: str = ""
    """The last that was read, of the first of those threads."""


async def read_page(
    api: SlackApi, parser: SlackEventParser, room: RoomId, cursor: str, since: float, until: float
) -> tuple[list[Message], str]:
    """Return a page of the room or of one of its threads, and the next page's cursor, or "" after the last."""
    position = _Position(**json.loads(cursor)) if cursor else _Position(f"{until:.6f}")
    found = await (_replies(api, room, position) if position.threads else _top_level(api, room, position, since))
    now = api.now()
    parsed = (parser.message(room, raw, now) for raw in found if not parser.is_ours(raw))
    has_more = position.latest or position.threads
    return [message for message in parsed if message], json.dumps(asdict(position)) if has_more else ""


async def read_link(
    api: SlackApi, parser: SlackEventParser, room: RoomId, link: re.Match[str] | None
) -> Message | None:
    """Return the linked message if it is in this room."""
    if link is None or link["room"] != room:
        return None
    ts = f"{link['seconds']}.{link['micros']}"
    only = {"oldest": ts, "latest": ts, "inclusive": "true"}
    found = await api.read("conversations.replies", channel=room, ts=link["root"] or ts, **only)
    return next((parser.message(room, raw, api.now()) for raw in found["messages"] if raw["ts"] == ts), None)


async def _top_level(api: SlackApi, room: RoomId, position: _Position, since: float) -> list[Json]:
    span = {"oldest": f"{max(since, 0):.6f}", "latest": position.latest}
    page = await api.read("conversations.history", channel=room, limit=_PAGE, **span)
    found: list[Json] = page["messages"]
    position.latest = found[-1]["ts"] if found and page.get("has_more") else ""
    position.threads = [raw["ts"] for raw in found if raw.get("reply_count")]
    return found


async def _replies(api: SlackApi, room: RoomId, position: _Position) -> list[Json]:
    root = position.threads[0]
    try:
        page = await api.read(
            "conversations.replies", channel=room, ts=root, oldest=position.last_reply or None, limit=_PAGE
        )
    except SlackRefused as error:
        if error.code != "thread_not_found":
            raise
        page = {"messages": []}
    found = [raw for raw in page["messages"] if raw["ts"] != root]
    position.last_reply = found[-1]["ts"] if found and page.get("has_more") else ""
    if not position.last_reply:
        del position.threads[0]
    return found
