"""A team on a real Synapse."""

import asyncio
import json
import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from io import BytesIO
from uuid import uuid4

from nio.crypto.attachments import decrypt_attachment, encrypt_attachment

from sidekicks_bridge.chat.port import Refused
from sidekicks_bridge.chat.retry import with_retries
from sidekicks_matrix.demo.synapse import LocalSynapse
from sidekicks_matrix.demo.user_client import MatrixUserClient
from sidekicks_matrix.inbound import AUTOMATED
from tests.support.matrix_person import EncryptingPerson
from tests.support.team import Said, Team
from tests.support.waiting import until

PASSWORD = "correct horse battery"
ENCRYPTION = {"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}


def synapse_with_service(folder):
    """Its application service covers the bot and the agents of every team."""
    return LocalSynapse(folder, service_bots=r"bot\w+")


class MatrixTeam(Team):
    platform = "matrix"
    appservice = {"bot": False, "appservice": True}[os.environ.get("TEST_MATRIX", "bot")]
    """Whether agents have accounts of their own. TEST_MATRIX=appservice makes that the default."""

    def __init__(self, synapse):
        self.synapse = synapse
        self.url = synapse.url
        self.people = {}
        self._suffix = uuid4().hex[:8]
        self._accounts = {}
        self._following = []
        self._inside = set()
        self.prefix = f"sk_{self._suffix}_"

    async def open(self, limited=False, encrypted=False, appservice=None):
        """`limited` leaves the bot under Synapse's default rate limit, and the bridge to find that out.

        `encrypted` gives everyone an encrypting client, and is the default for the team's rooms.
        """
        self.limited, self.encrypted = limited, encrypted
        self.appservice = self.appservice if appservice is None else appservice
        self.bot = await self.synapse.register(f"bot{self._suffix}", PASSWORD, limited=limited)
        self.bot_id, self.secret = self.bot["user_id"], self.bot["access_token"]
        self.ana = await self.person("ana")
        self.alias = f"#dev{self._suffix}:localhost"
        self.room = await self.new_room(room_alias_name=f"dev{self._suffix}")
        return self

    async def close(self):
        for task in self._following:
            task.cancel()
        await asyncio.gather(*self._following, return_exceptions=True)
        for person in self.people.values():
            await person.client.client_session.close()

    def user(self, name):
        return f"@{name}{self._suffix}:localhost"

    def agent(self, name):
        return f"@{self.prefix}{name}:localhost"

    def author(self, icon, title):
        """An account has the icon as its avatar."""
        return title if self.appservice else f"{icon} {title}"

    def is_bridge(self, user):
        return user == self.bot_id or user.startswith(f"@{self.prefix}")

    def settings(self):
        service = {"token": self.synapse.service_token, "prefix": self.prefix}
        return {
            **({"appservice": service} if self.appservice else {}),
            "homeserver": self.url,
            "user": self.bot_id,
            "accessToken": self.secret,
            "users": [self.user("ana"), self.user("bob")],
            "admins": [self.user("boss")],
            "rooms": {"dev": self.alias},
            **({} if self.limited else {"messagesPerSecond": 1000}),
        }

    async def person(self, name):
        if name not in self._accounts:
            self._accounts[name] = asyncio.ensure_future(self._register(name))
        return await self._accounts[name]

    async def _register(self, name):
        account = await self.synapse.register(name + self._suffix, PASSWORD)
        if self.encrypted:
            person = self.people[name] = EncryptingPerson(self.synapse.url, account, self.look_again)
            await person.publish_keys()
        else:
            person = self.people[name] = MatrixUserClient(self.synapse.url, account)
        await person.client.call("PUT", "profile", person.id, "displayname", body={"displayname": name.title()})
        if name == "ana":
            self._following.append(asyncio.create_task(person.follow()))
        return person

    def look_again(self):
        """Have every client ask who is in a room, and with which devices, before it next writes there."""
        if self.encrypted:
            for person in self.people.values():
                person.forget_members()

    async def new_room(self, invite=True, encrypted=True, preset="public_chat", **options):
        state = [ENCRYPTION] if encrypted and self.encrypted else []
        invited = [self.bot_id] if invite else []
        room = await self.ana.create_room(preset=preset, invite=invited, initial_state=state, **options)
        self._inside.add(("ana", room))
        return room

    async def private_room(self, **options):
        """With `ana` and the bot. `bob` and `boss` are invited, and enter it when they first speak there."""
        room = await self.new_room(preset="private_chat", **options)
        for name in ("bob", "boss"):
            invitation = {"user_id": (await self.person(name)).id}
            await with_retries(partial(self.ana.client.call, "POST", "rooms", room, "invite", body=invitation))
        self.look_again()
        return room

    async def direct_room(self):
        return await self.new_room(preset="trusted_private_chat", is_direct=True)

    async def member(self, name, room=None):
        person, room = await self.person(name), room or self.room
        if (name, room) not in self._inside:
            await with_retries(partial(person.client.call, "POST", "join", room, body={}))
            self._inside.add((name, room))
            self.look_again()
        return person

    async def say(self, text, thread=None, by="ana", room=None, **more):
        return await (await self.member(by, room)).say(room or self.room, text, thread, **more)

    async def say_as_bot(self, text, thread=None):
        """As another bot, which is even one of `users`."""
        return await self.say(text, thread, by="bob", msgtype="m.notice")

    def link(self, message, room=None):
        return f"https://matrix.to/#/{room or self.room}/{message}?via=localhost"

    async def mention_bot(self, text, thread=None):
        pill = f'<a href="https://matrix.to/#/{self.bot_id}">Team Helper</a>'
        html = {"format": "org.matrix.custom.html", "formatted_body": f"{pill}: {text}"}
        return await self.say(f"Team Helper: {text}", thread, **html, **{"m.mentions": {"user_ids": [self.bot_id]}})

    async def mention_agent(self, name, label, text, thread=None):
        """As Element writes it after completing `@`."""
        pill = f'<a href="https://matrix.to/#/{self.agent(name)}">{label}</a>'
        html = {"format": "org.matrix.custom.html", "formatted_body": f"{pill}: {text}"}
        return await self.say(f"{label}: {text}", thread, **html, **{"m.mentions": {"user_ids": [self.agent(name)]}})

    async def mention_person(self, name, text, thread):
        return await self.say(f"{name}: {text}", thread, **{"m.mentions": {"user_ids": [self.user(name)]}})

    async def attach(self, text, name, data, thread=None, by="ana", mime="text/plain"):
        """One message with this caption and this file."""
        sent, keys = encrypt_attachment(data) if self.encrypted else (data, None)
        answer = await _media(await self.member(by), "POST", "/_matrix/media/v3/upload", BytesIO(sent))
        url, kind = json.loads(answer)["content_uri"], mime.partition("/")[0]
        return await self.say(
            text or name,
            thread,
            by,
            msgtype=f"m.{kind}" if kind in ("image", "audio", "video") else "m.file",
            filename=name,
            info={"mimetype": mime, "size": len(data)},
            **({"file": keys | {"url": url}} if keys else {"url": url}),
        )

    async def react(self, message, emoji, by="ana", sealed=False):
        """In plain text even in an encrypted room, as most clients do, unless `sealed`."""
        person = await self.member(by)
        send = person.send_as_is if self.encrypted and not sealed else person.send
        relation = {"rel_type": "m.annotation", "event_id": message, "key": emoji}
        return await send(self.room, {"m.relates_to": relation}, "m.reaction")

    async def uploads(self, thread, room=None):
        """The names and bytes of the files that the bot has posted, in order."""
        files = [shown.content for shown in self._by_bot(thread, room) if "filename" in shown.content]
        return [(content["filename"], await self._download(content)) for content in files]

    async def _download(self, content):
        file = content.get("file", content)
        path = "/_matrix/client/v1/media/download/" + file["url"].removeprefix("mxc://")
        data = await _media(self.ana, "GET", path)
        if file is content:
            return data
        return decrypt_attachment(data, file["key"]["k"], file["hashes"]["sha256"], file["iv"])

    async def edit(self, message, text, by="ana"):
        relation = {"rel_type": "m.replace", "event_id": message}
        await self.say(
            f"* {text}", by=by, **{"m.new_content": {"msgtype": "m.text", "body": text}, "m.relates_to": relation}
        )

    async def delete(self, message):
        await with_retries(
            partial(self.ana.client.call, "PUT", "rooms", self.room, "redact", message, uuid4().hex, body={})
        )

    async def forbid_posting(self, room=None):
        await self._set_bots_level(room or self.room, -1)

    async def allow_posting(self, room=None):
        await self._set_bots_level(room or self.room, 0)

    async def _set_bots_level(self, room, level):
        path = ("rooms", room, "state", "m.room.power_levels", "")
        levels = await self.ana.client.call("GET", *path)
        ours = [self.bot_id, *filter(self.is_bridge, await self.members(room))]
        levels["users"] = levels.get("users", {}) | dict.fromkeys(ours, level)
        await with_retries(partial(self.ana.client.call, "PUT", *path, body=levels))

    async def members(self, room=None):
        """Their profiles, by id."""
        return (await self.ana.client.call("GET", "rooms", room or self.room, "joined_members"))["joined"]

    async def remove_bot(self, room=None):
        """With the agents, which would follow it a moment later."""
        room = room or self.room
        agents = [user for user in await self.members(room) if self.is_bridge(user) and user != self.bot_id]
        await self._move_bot("kick", room)
        for user in agents:
            with suppress(Refused):
                await self.ana.client.call("POST", "rooms", room, "kick", body={"user_id": user})

    async def add_bot(self, room=None):
        """A running bridge accepts the invitation."""
        await self._move_bot("invite", room or self.room)

    async def _move_bot(self, how, room):
        await with_retries(partial(self.ana.client.call, "POST", "rooms", room, how, body={"user_id": self.bot_id}))

    async def membership(self, room, by="ana"):
        """The bot's."""
        path = ("rooms", room, "state", "m.room.member", self.bot_id)
        return (await self.people[by].client.call("GET", *path))["membership"]

    async def until_membership(self, room, wanted, by="ana"):
        async with asyncio.timeout(45):
            while await self.membership(room, by) != wanted:
                await asyncio.sleep(0.05)

    async def leave(self, name):
        await self.people[name].client.call("POST", "rooms", self.room, "leave", body={})
        self._inside.remove((name, self.room))

    async def last_words(self, person, room):
        """Of the bot, in a room that `ana` is not in."""
        self._following.append(asyncio.create_task(person.follow()))
        shown = person.shown.values()
        return (await until(lambda: [s for s in shown if s.room == room and self.is_bridge(s.sender)]))[-1].text

    def replies(self, thread, room=None):
        return [self._said(shown) for shown in self._by_bot(thread, room) if "filename" not in shown.content]

    def _by_bot(self, thread, room):
        place = (room or self.room, thread)
        return [s for s in self.ana.shown.values() if (s.room, s.root) == place and self.is_bridge(s.sender)]

    def _said(self, shown):
        """A message from an agent's own account has that account's display name as its author, and no header."""
        is_own = AUTOMATED in shown.content
        said = _said(shown, may_be_headed=not is_own)
        return replace(said, author=self.ana.names.get(shown.sender, shown.sender)) if is_own else said


async def _media(person, method, path, data=None):
    async with person.client.transfer(method, path, data, "application/octet-stream") as answer:
        return await answer.read()


def _said(shown, may_be_headed):
    headed = may_be_headed and shown.content.get("formatted_body", "").startswith("<p><strong>")

    def text(content):
        return content["body"].partition("\n\n")[2] if headed else content["body"]

    author = shown.text.partition("\n\n")[0] if headed else ""
    notified = shown.versions[0][1]["m.mentions"].get("user_ids", [])
    return Said(
        shown.id, author, text(shown.content), notified, [(at, text(content)) for at, content in shown.versions]
    )
