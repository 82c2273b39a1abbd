"""The people, channels and messages of one workspace, and the events that changes to them make."""

import time
from dataclasses import dataclass, field
from uuid import uuid4

TEAM, OTHER_TEAM, APP = "T0HOME0001", "T0AWAY0001", "A0BRIDGE01"
BOT_USER, BOT, GROUP = "U0SIDEKICKS", "B0SIDEKICKS", "S0CODER001"
PEOPLE = {
    "ana": {},
    "bob": {},
    "boss": {"is_admin": True},
    "eve": {},
    "robot": {"is_bot": True},
    "guest": {"is_restricted": True},
    "partner": {"team_id": OTHER_TEAM},
}


def user_id(name):
    return f"{'W' if name == 'partner' else 'U'}0{name.upper():0<8}"


def new_id(letter):
    return letter + uuid4().hex[:10].upper()


def _user(id, name, **more):
    flags = ("deleted", "is_admin", "is_bot", "is_app_user", "is_restricted", "is_ultra_restricted")
    user = {"id": id, "team_id": TEAM, "name": name, "real_name": name.title(), **dict.fromkeys(flags, False), **more}
    return user | {"profile": {"display_name": name.title(), "real_name": name.title(), "team": user["team_id"]}}


@dataclass
class Version:
    """What the bot sent, before Slack translated it."""

    text: str
    blocks: list
    pings: list
    unfurls: bool
    time: float = field(default_factory=time.time)


@dataclass
class Message:
    body: dict
    versions: list = field(default_factory=list)
    """Empty unless the bot wrote it."""
    deleted: bool = False

    @property
    def ts(self):
        return self.body["ts"]

    @property
    def thread(self):
        return self.body.get("thread_ts")


@dataclass
class Channel:
    id: str
    name: str | None
    kind: str
    """As in an event's `channel_type`: channel, group, im or mpim."""
    members: list
    archived: bool = False
    read_only: bool = False
    """Its managers let only certain people post, and not the bot."""
    shared: bool = False
    messages: dict = field(default_factory=dict)
    threads: dict = field(default_factory=dict)
    statuses: dict = field(default_factory=dict)

    def find(self, ts):
        message = self.messages.get(ts)
        return message if message and not message.deleted else None

    def timeline(self):
        return sorted((message for message in self.messages.values() if not message.deleted), key=lambda m: m.ts)

    def replies(self, ts):
        return sorted((message for message in self.threads.get(ts, ()) if not message.deleted), key=lambda m: m.ts)

    def view(self, message, metadata=True):
        """The message as Slack gives it out."""
        body = {key: value for key, value in message.body.items() if metadata or key != "metadata"}
        if replies := self.replies(message.ts):
            users = list(dict.fromkeys(reply.body.get("user") or reply.body.get("bot_id") for reply in replies))
            body |= {"thread_ts": message.ts, "reply_count": len(replies), "latest_reply": replies[-1].ts}
            body |= {"reply_users": users[:5], "reply_users_count": len(users)}
        return body


class Workspace:
    def __init__(self, announce, now):
        self._announce = announce
        self._now = now
        self._stamps = set()
        self.users = {user_id(name): _user(user_id(name), name, **more) for name, more in PEOPLE.items()}
        self.users[BOT_USER] = _user(BOT_USER, "sidekicks", is_bot=True)
        # Documented: Slackbot is not marked as a bot.
        self.users["USLACKBOT"] = _user("USLACKBOT", "slackbot")
        self.groups = [{"id": GROUP, "team_id": TEAM, "name": "Coder", "handle": "coder", "date_delete": 0}]
        self.channels = {}
        self.ephemerals = []

    def stamp(self):
        micros = int(self._now() * 1e6)
        while micros in self._stamps:
            micros += 1
        self._stamps.add(micros)
        return f"{micros // 10**6}.{micros % 10**6:06}"

    def create(self, name, kind, members):
        # Documented: a private channel's id may start with C too.
        channel = Channel(new_id("D" if kind == "im" else "C"), name, kind, list(members))
        self.channels[channel.id] = channel
        return channel

    def locate(self, ts):
        return next((channel, channel.messages[ts]) for channel in self.channels.values() if ts in channel.messages)

    def post(self, channel, body, thread=None):
        body = {"type": "message", "ts": self.stamp(), **body}
        # Reported: with a `thread_ts` that names no message, the post lands in the channel, with no error.
        if parent := channel.find(thread):
            root = channel.messages[parent.thread or parent.ts]
            body["thread_ts"] = root.ts
            if "user" in root.body:
                body["parent_user_id"] = root.body["user"]
        if body.get("bot_id") == BOT:  # Documented: the app's reply removes its status.
            channel.statuses.pop(body.get("thread_ts"), None)
        message = channel.messages[body["ts"]] = Message(body)
        channel.threads.setdefault(message.thread, []).append(message)
        self._announce(channel, {**body, "event_ts": message.ts})
        return message

    def change(self, channel, message, body):
        before = channel.view(message)
        message.body = body
        self._hidden(channel, subtype="message_changed", message=channel.view(message), previous_message=before)

    def delete(self, channel, message):
        if channel.replies(message.ts):
            # Assumed: a root with replies is not deleted, but changed into a tombstone.
            stone = {"subtype": "tombstone", "user": "USLACKBOT", "text": "This message was deleted.", "hidden": True}
            self.change(channel, message, {"type": "message", "ts": message.ts, **stone})
        else:
            message.deleted = True
            self._hidden(channel, subtype="message_deleted", deleted_ts=message.ts, previous_message=message.body)

    def react(self, channel, message, user, name):
        """Documented: there is no `item_user` if no user wrote the message."""
        item = {"type": "message", "channel": channel.id, "ts": message.ts}
        author = {"item_user": message.body["user"]} if "user" in message.body else {}
        event = {"type": "reaction_added", "user": user, "reaction": name, "item": item, "event_ts": self.stamp()}
        self._announce(channel, event | author)

    def join(self, channel, user):
        if user not in channel.members:
            channel.members.append(user)
            channel.shared |= self.users.get(user, {}).get("team_id") == OTHER_TEAM
            self._membership(channel, user, "member_joined_channel")
            self.post(channel, {"subtype": "channel_join", "user": user, "text": f"<@{user}> has joined the channel"})

    def leave(self, channel, user):
        """With no `channel_leave` message, since a workspace may turn those off."""
        channel.members.remove(user)
        self._membership(channel, user, "member_left_channel")

    def _membership(self, channel, user, kind):
        self._announce(channel, {"type": kind, "user": user, "team": TEAM, "event_ts": self.stamp()})

    def _hidden(self, channel, **event):
        ts = self.stamp()
        self._announce(channel, {"type": "message", "hidden": True, "ts": ts, "event_ts": ts, **event})
