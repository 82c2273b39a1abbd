"""Scopes and membership, as documented for a bot token."""

from tests.support.slack.calls import Refusal
from tests.support.slack.workspace import BOT_USER

FAMILY = {"channel": "channels", "group": "groups", "im": "im", "mpim": "mpim"}


def need(fake, scope):
    if scope not in fake.scopes:
        raise Refusal("missing_scope", needed=scope, provided=",".join(sorted(fake.scopes)))


def visible(channel):
    return channel.kind == "channel" or BOT_USER in channel.members


def seen_channel(fake, call, permission=None):
    channel = fake.workspace.channels.get(call.required("channel"))
    if not channel or not visible(channel):
        raise Refusal("channel_not_found")
    if permission:
        need(fake, f"{FAMILY[channel.kind]}:{permission}")
    return channel


def joined_channel(fake, call, permission=None):
    channel = seen_channel(fake, call, permission)
    if BOT_USER not in channel.members:
        raise Refusal("not_in_channel")
    return channel
