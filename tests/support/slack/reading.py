"""The Web API methods that only read."""

import re
from base64 import b64decode, b64encode
from decimal import Decimal

from tests.support.slack.access import FAMILY, joined_channel, need, seen_channel, visible
from tests.support.slack.calls import Refusal
from tests.support.slack.workspace import APP, BOT, BOT_USER, TEAM

_KINDS = {"public_channel": "channel", "private_channel": "group", "im": "im", "mpim": "mpim"}


def auth_test(fake, call):
    identity = {"team_id": TEAM, "user_id": BOT_USER, "bot_id": BOT, "is_enterprise_install": False}
    return {"url": f"{fake.url}/", "team": "Home", "user": "sidekicks", **identity}


def users_info(fake, call):
    need(fake, "users:read")
    if not (user := fake.workspace.users.get(call.params.get("user"))):
        raise Refusal("user_not_found")
    return {"user": user}


def bots_info(fake, call):
    need(fake, "users:read")
    if call.params.get("bot") != BOT:
        raise Refusal("bot_not_found")
    return {"bot": {"id": BOT, "deleted": False, "name": "Sidekicks", "app_id": APP, "user_id": BOT_USER}}


def usergroups_list(fake, call):
    need(fake, "usergroups:read")
    return {"usergroups": fake.workspace.groups}


def users_conversations(fake, call):
    user = call.params.get("user", BOT_USER)
    channels, more = _page(fake, call, [c for c in _listed(fake, call) if user in c.members], lambda c: c.id)
    # Documented: this method leaves `is_member` out.
    return {"channels": [{k: v for k, v in _describe(c).items() if k != "is_member"} for c in channels], **more}


def conversations_list(fake, call):
    channels, more = _page(fake, call, _listed(fake, call), lambda channel: channel.id)
    return {"channels": [_describe(channel) for channel in channels], **more}


def conversations_info(fake, call):
    return {"channel": _describe(seen_channel(fake, call, "read"))}


def conversations_members(fake, call):
    members, more = _page(fake, call, sorted(seen_channel(fake, call, "read").members), str)
    return {"members": members, **more}


def conversations_history(fake, call):
    channel = joined_channel(fake, call, "history")
    top = [m for m in channel.timeline() if not m.thread or m.body.get("subtype") == "thread_broadcast"]
    # Reported: with only `oldest`, pages start there and go forwards. Each page is still newest first.
    forwards = bool(_bound(call, "oldest") and not _bound(call, "latest"))
    page, more = _page(fake, call, _between(call, top), lambda message: message.ts, backwards=not forwards)
    return _messages(call, channel, sorted(page, key=lambda message: message.ts, reverse=True), more)


def conversations_replies(fake, call):
    channel = joined_channel(fake, call, "history")
    if not (root := channel.find(call.required("ts"))):
        raise Refusal("thread_not_found")
    page, more = _page(fake, call, _between(call, channel.replies(root.ts)), lambda message: message.ts)
    # Assumed: the root heads every page, whatever the bounds, and a reply's ts gives that reply alone.
    return _messages(call, channel, [root, *page], more)


def _listed(fake, call):
    kinds = [_KINDS.get(name.strip()) for name in call.params.get("types", "public_channel").split(",")]
    if None in kinds:
        raise Refusal("invalid_types")
    for kind in kinds:
        need(fake, f"{FAMILY[kind]}:read")
    channels = (c for c in fake.workspace.channels.values() if c.kind in kinds and visible(c))
    return [channel for channel in channels if not (channel.archived and call.flag("exclude_archived"))]


def _describe(channel):
    common = {"id": channel.id, "is_archived": channel.archived, "is_im": channel.kind == "im"}
    if channel.kind == "im":
        return common | {"user": next(user for user in channel.members if user != BOT_USER), "is_user_deleted": False}
    return common | {
        "name": channel.name,
        "name_normalized": channel.name,
        "is_channel": channel.kind != "mpim",
        "is_group": False,
        "is_mpim": channel.kind == "mpim",
        "is_private": channel.kind != "channel",
        "is_member": BOT_USER in channel.members,
        "is_shared": channel.shared,
        "is_ext_shared": channel.shared,
    }


def _bound(call, name):
    value = str(call.params.get(name) or 0)
    # Assumed: more than six decimals are refused.
    if not re.fullmatch(r"\d+(\.\d{1,6})?", value):
        raise Refusal(f"invalid_ts_{name}")
    return Decimal(value)


def _between(call, messages):
    oldest, latest = _bound(call, "oldest"), _bound(call, "latest") or Decimal("inf")
    ends = (oldest, latest) if call.flag("inclusive") else ()
    return [message for message in messages if oldest < Decimal(message.ts) < latest or Decimal(message.ts) in ends]


def _messages(call, channel, messages, more):
    views = [channel.view(message, call.flag("include_all_metadata")) for message in messages]
    has_more = bool(more["response_metadata"]["next_cursor"])
    return {"messages": views, "has_more": has_more, **(more if has_more else {})}


def _page(fake, call, items, key, backwards=False):
    """Documented: a page may hold fewer items than `limit` although more follow."""
    limit = str(call.params.get("limit") or 100)
    if not limit.isdigit() or int(limit) > 1000:
        raise Refusal("invalid_limit")
    size = min(int(limit) or 100, fake.page_size)
    items = sorted(items, key=key, reverse=backwards)
    if start := _cursor(call):
        items = [item for item in items if (key(item) <= start if backwards else key(item) >= start)]
    cursor = b64encode(f"next:{key(items[size])}".encode()).decode() if len(items) > size else ""
    return items[:size], {"response_metadata": {"next_cursor": cursor}}


def _cursor(call):
    try:
        start = b64decode(call.params.get("cursor") or "", validate=True).decode()
    except ValueError:
        raise Refusal("invalid_cursor") from None
    if start and not start.startswith("next:"):
        raise Refusal("invalid_cursor")
    return start.removeprefix("next:")


METHODS = {
    "auth.test": auth_test,
    "bots.info": bots_info,
    "users.info": users_info,
    "users.conversations": users_conversations,
    "usergroups.list": usergroups_list,
    "conversations.list": conversations_list,
    "conversations.info": conversations_info,
    "conversations.members": conversations_members,
    "conversations.history": conversations_history,
    "conversations.replies": conversations_replies,
}
