"""A team on the fake Slack. A message's id is its ts, which is unique in the whole workspace."""

import asyncio
import time
from uuid import uuid4

from emoji_data_python import emoji_data

from tests.support.slack.blocks import objects
from tests.support.slack.controls import state_of
from tests.support.slack.fake import FakeSlack
from tests.support.slack.typed import EMOJI, block_id, rich_text, wire
from tests.support.slack.workspace import APP, BOT_USER, GROUP, OTHER_TEAM, TEAM, user_id
from tests.support.team import Said, Team
from tests.support.waiting import until


class SlackTeam(Team):
    """Also has `guest`, `partner`, who is from another organisation, and `ghost`, whom Slack cannot find."""

    platform = "slack"
    bot_id = BOT_USER
    group_id = GROUP

    def __init__(self):
        self.fake = FakeSlack()
        self.workspace = self.fake.workspace
        self.secret = self.fake.bot_token

    async def open(self, limited=False):
        """`limited` puts the bot under Slack's rate limits."""
        self.limited = limited
        await self.fake.start(limited)
        self.url = self.fake.url
        members = [BOT_USER, *map(user_id, ("ana", "bob", "boss", "eve"))]
        self.room = self.workspace.create("dev", "channel", members).id
        return self

    async def close(self):
        await self.fake.close()

    def user(self, name):
        return user_id(name)

    def settings(self):
        return {
            "botToken": self.secret,
            "appToken": self.fake.app_token,
            "apiUrl": f"{self.url}/api/",
            "users": [self.user("ana"), self.user("bob")],
            "admins": [self.user("boss")],
            "rooms": {"dev": "#dev"},
            **({} if self.limited else {"postsPerSecond": 1000, "editsPerMinute": 60000}),
        }

    def channel(self, room=None):
        return self.workspace.channels[room or self.room]

    async def new_room(self, invite=True, name=None, private=False):
        name = name or f"room-{uuid4().hex[:8]}"
        room = self.workspace.create(name, "group" if private else "channel", [self.user("ana")]).id
        if invite:
            await self.add_bot(room)
        return room

    async def private_room(self):
        """With `ana` and the bot. Others enter it when they first speak there."""
        return await self.new_room(private=True)

    async def direct_room(self, by="ana"):
        """A new one each time, unlike on Slack, so that tests which share a team stay apart."""
        return self.workspace.create(None, "im", [self.user(by), BOT_USER]).id

    async def group_room(self, *names):
        """A direct message of these people and the bot."""
        return self.workspace.create(f"mpdm-{'--'.join(names)}-1", "mpim", [*map(self.user, names), BOT_USER]).id

    async def add_bot(self, room=None):
        self.workspace.join(self.channel(room), BOT_USER)

    async def remove_bot(self, room=None):
        self.workspace.leave(self.channel(room), BOT_USER)

    async def forbid_posting(self, room=None):
        self.channel(room).read_only = True

    async def allow_posting(self, room=None):
        self.channel(room).read_only = False

    async def until_membership(self, room, wanted, by="ana"):
        await until(lambda: (BOT_USER in self.channel(room).members) == (wanted == "join"))

    async def leave(self, name, room=None):
        self.workspace.leave(self.channel(room), self.user(name))

    async def say(self, text, thread=None, by="ana", room=None, raw=False, **more):
        """`raw` takes the text as it is on the wire. `more` adds fields to the event, or with None removes them."""
        self.workspace.join(self.channel(room), self.user(by))
        body = {"user": self.user(by), "team": TEAM, "client_msg_id": str(uuid4()), **_written(text, raw)}
        if by == "partner":
            body |= {"user_team": OTHER_TEAM, "source_team": OTHER_TEAM}
        body = {key: value for key, value in (body | more).items() if value is not None}
        message = self.workspace.post(self.channel(room), body, thread)
        await asyncio.sleep(0)
        return message.ts

    async def say_as_bot(self, text, thread=None, **more):
        """As another app's bot user, `robot`."""
        return await self.say_through_app(text, thread, "robot", **more)

    async def say_through_app(self, text, thread=None, by="ana", **more):
        """As an app that holds this user's token."""
        app = {"bot_id": "B0ANOTHER1", "app_id": "A0ANOTHER1", "client_msg_id": None}
        return await self.say(text, thread, by, bot_profile={"name": "Another app"}, **app | more)

    def link(self, message, room=None):
        return f"https://home.slack.com/archives/{room or self.room}/p{message.replace('.', '')}"

    async def mention_bot(self, text, thread=None, **more):
        return await self.say(f"<@{BOT_USER}> {wire(text)}", thread, raw=True, **more)

    async def mention_person(self, name, text, thread):
        return await self.say(f"<@{self.user(name)}> {wire(text)}", thread, raw=True)

    async def attach(self, text, name, data, thread=None, by="ana", mime="text/plain", **more):
        file = self.fake.files.describe(self.fake.files.add(name, data, mime, self.user(by)))
        return await self.say(text, thread, by, subtype="file_share", files=[file], **more)

    async def react(self, message_id, emoji, by="ana"):
        channel, found = self.workspace.locate(message_id)
        self.workspace.join(channel, self.user(by))
        self.workspace.react(channel, found, self.user(by), _reaction_name(emoji))
        await asyncio.sleep(0)

    async def uploads(self, thread, room=None):
        """The name and bytes of each file that the bot shared there."""
        ours = (m for m in self.channel(room).timeline() if m.thread == thread and m.body.get("user") == BOT_USER)
        files = (self.fake.files.by_id[file["id"]] for message in ours for file in message.body.get("files", ()))
        return [(file.name, file.data) for file in files]

    async def edit(self, message, text, by="ana", raw=False):
        channel, found = self.workspace.locate(message)
        edited = {"user": self.user(by), "ts": f"{int(self.fake.now())}.000000"}
        self.workspace.change(channel, found, found.body | _written(text, raw) | {"edited": edited})

    async def unfurl(self, message, **attachment):
        """Slack adds a link's preview: a change that nobody made."""
        channel, found = self.workspace.locate(message)
        self.workspace.change(channel, found, found.body | {"attachments": [{"id": 1, **attachment}]})

    async def delete(self, message):
        self.workspace.delete(*self.workspace.locate(message))

    def replies(self, thread, room=None):
        return [_said(m) for m in self.channel(room).replies(thread) if m.versions]

    def ephemerals(self, name):
        return [_text(version) for user, version in self.workspace.ephemerals if user == self.user(name)]

    def pings(self, message):
        return list(dict.fromkeys(ping for version in self._versions(message) for ping in version.pings))

    def unfurls(self, message):
        return any(version.unfurls for version in self._versions(message))

    def status(self, thread, room=None):
        """The thread's status line, or None."""
        status = self.channel(room).statuses.get(thread)
        return f"{status.name} {status.text}" if status and time.monotonic() < status.until else None

    async def submit(self, entered, by="ana"):
        """Fills in the modal that the person has open, and gives whether that was acked."""
        view = self.fake.views.pop(self.user(by))
        user = {"id": self.user(by), "username": by, "name": by, "team_id": TEAM}
        payload = {"type": "view_submission", "api_app_id": APP, "team": {"id": TEAM}, "user": user}
        return await self.fake.push(payload | {"view": view | {"state": state_of(view, entered)}}, "interactive")

    def buttons(self, message):
        return [button["text"]["text"] for _, button in _buttons(self._versions(message)[-1])]

    async def click(self, message, label, by="ana"):
        """Presses the newest button that ever had the label, as a stale client may. Gives whether it was acked."""
        channel, found = self.workspace.locate(message)
        shown = [pair for version in reversed(found.versions) for pair in _buttons(version)]
        matching = [pair for pair in shown if pair[1]["text"]["text"] == label]
        assert matching, f"no button {label!r} among {sorted({button['text']['text'] for _, button in shown})}"
        block, button = matching[0]
        self.workspace.join(channel, self.user(by))
        ids = {"action_id": block_id(), "block_id": block.get("block_id") or block_id()}
        action = ids | button | {"action_ts": self.workspace.stamp()}
        return await self.fake.push(self._block_actions(channel, found, action, by), "interactive")

    def _block_actions(self, channel, message, action, by):
        container = {"type": "message", "message_ts": message.ts, "channel_id": channel.id, "is_ephemeral": False}
        team = OTHER_TEAM if by == "partner" else TEAM
        self.fake.triggers[trigger := uuid4().hex] = (self.user(by), time.monotonic())
        return {
            "type": "block_actions",
            "api_app_id": APP,
            "team": {"id": TEAM, "domain": "home"},
            "enterprise": None,
            "is_enterprise_install": False,
            "user": {"id": self.user(by), "username": by, "name": by, "team_id": team},
            "channel": {"id": channel.id, "name": channel.name or "directmessage"},
            "container": container | ({"thread_ts": message.thread} if message.thread else {}),
            "message": channel.view(message),
            "state": {"values": {}},
            "trigger_id": trigger,
            # The fake does not serve it, so its use shows among the refusals.
            "response_url": f"{self.url}/api/response_url",
            "actions": [action],
        }

    def _versions(self, message):
        return self.workspace.locate(message)[1].versions


def _written(text, raw):
    text = text if raw else wire(text)
    return {"text": text, "blocks": rich_text(text)}


def _reaction_name(emoji):
    """As Slack writes it, such as `+1::skin-tone-3`."""
    tones = "🏻🏼🏽🏾🏿"
    bare = emoji.rstrip(tones + "\ufe0f")
    name = next(known.short_name for known in emoji_data if known.char.rstrip("\ufe0f") == bare)
    return f"{name}::skin-tone-{tones.index(emoji[-1]) + 2}" if emoji[-1] in tones else name


def _buttons(version):
    return [(block, item) for block in version.blocks for item in objects(block) if item.get("type") == "button"]


def _text(version):
    """Slack shows the fallback text only where there are no blocks."""
    if not version.blocks:
        return version.text
    return "\n\n".join(_shown(block) for block in version.blocks if block["type"] != "actions")


def _shown(item):
    """A block or an element as text, with code between Markdown's marks."""
    inside = [_shown(part) for part in item.get("elements", ())]
    match item["type"]:
        case "plan":
            return "\n".join([item["title"], *(f"[{task['status']}] {task['title']}" for task in item["tasks"])])
        case "rich_text" | "rich_text_list":
            return "\n\n".join(inside)
        case "rich_text_preformatted":
            return f"```\n{''.join(inside)}\n```"
        case "text" if item.get("style", {}).get("code"):
            return f"`{item['text']}`"
    return item.get("text", "") + "".join(inside)


def _said(message):
    icon = message.body.get("icons", {}).get("emoji", "")
    author = f"{EMOJI.get(icon.strip(':'), icon)} {message.body.get('username', '')}".strip()
    notified = [ping for ping in message.versions[0].pings if not ping.startswith("!")]
    versions = [(version.time, _text(version)) for version in message.versions]
    return Said(message.ts, author, versions[-1][1], notified, versions)
