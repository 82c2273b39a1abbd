"""Parses Matrix events into the bridge's. Pure. Anyone in a room can send any JSON, so nothing is trusted."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from html import unescape
from urllib.parse import unquote

import regex

from sidekicks_bridge.chat.events import (
    BOT,
    Deletion,
    Distrust,
    Edit,
    Event,
    Message,
    MessageId,
    Reaction,
    RoomId,
    Unreadable,
    UserId,
)
from sidekicks_bridge.chat.markdown import as_name, well_formed
from sidekicks_matrix import attachments
from sidekicks_matrix.api import Json

_USER_LINK = re.compile(r"(?:https://matrix\.to/#/@|matrix:u/)([^?/]+)")
# Not an HTML parser: on one message of misnested tags, those take seconds.
_LINK = regex.compile(
    r"""<a\s(?:[^<>]*?\s)?href=["']?([^\s"'<>]*+)[^<>]*+>?((?:[^<]++|<(?!/?a\b)[^<>]*+>)*+)""", regex.I
)
AUTOMATED = "org.matrix.msc1767.automated"
"""Marks an ordinary message as a program's (MSC3955), which like a notice is never answered."""

_MAX_PILLS = 50
_MAX_NAME = 256
_REPLY_FALLBACK = re.compile(r"\A> (?:\* )?<@[^\n]*\n(?:>[^\n]*\n)*\n?")
_CODE_OR_QUOTE = r"(?s:```.*?```)|`[^`\n]*`|(?m:^>.*)"
_VERDICTS = {"👍": True, "✅": True, "👎": False, "❌": False}
_VARIANTS = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")


@dataclass(frozen=True, slots=True)
class MatrixEventParser:
    """Parses the events of one room."""

    room: RoomId
    bot: UserId
    direct: bool
    name_of: Callable[[UserId], str]
    agents: Mapping[str, str] = field(default_factory=dict)
    """The agents that have accounts, by user id."""
    agent: str = ""
    """The agent whose own direct message the room is."""

    def is_ours(self, user: object) -> bool:
        return user == self.bot or user in self.agents

    def read(self, event: Json) -> Event | None:
        if target := redacted_by(event):
            return Deletion(self.room, target)
        if event.get("type") == "m.room.message" and relation_of(event)[0] == "m.replace":
            return self._edit(event)
        if event.get("type") == "m.reaction":
            return self._reaction(event)
        return self.message(event)

    def unreadable(self, event: Json) -> Unreadable | None:
        """Return the notice for an event that stays encrypted. An edit or a reaction starts nothing, so has none."""
        kind, target = relation_of(event)
        if kind in ("m.replace", "m.annotation"):
            return None
        root = target if kind == "m.thread" else None
        return Unreadable(self.room, event["event_id"], root, event["sender"], self.direct)

    def distrusted(self, opened: Json, reason: Distrust) -> Unreadable | None:
        """Return the notice for a decrypted message that may not be its sender's."""
        notice, claimed = self.unreadable(opened), self.message(opened)
        return replace(notice, reason=reason, claimed=claimed) if notice and claimed else None

    def message(self, event: Json) -> Message | None:
        content = event.get("content", {})
        if event.get("type") != "m.room.message" or not isinstance(content.get("body"), str):
            return None
        relation = _object(content, "m.relates_to")
        in_thread = relation.get("rel_type") == "m.thread"
        falls_back = in_thread and relation.get("is_falling_back")
        reply_to = None if falls_back else _event_id(_object(relation, "m.in_reply_to"))
        text, pilled = self._text(content)
        listed = _object(content, "m.mentions").get("user_ids")
        mentioned = {user for user in listed if isinstance(user, str)} if isinstance(listed, list) else set()
        # Clients list the author of the message replied to as well, so in a reply the list alone is no address.
        for user in sorted(filter(self.is_ours, () if reply_to else mentioned - pilled)):
            text = self._with_marked(UserId(user), text)
        is_automated = content.get("msgtype") == "m.notice" or content.get(AUTOMATED) is True
        return Message(
            room=self.room,
            id=event["event_id"],
            sender=event["sender"],
            sender_name=self.name_of(event["sender"]),
            text=text,
            root=_event_id(relation) if in_thread else None,
            files=(attachments.attachment(content, _body(content)),) if attachments.is_file(content) else (),
            reply_to=reply_to,
            mentions_others=not all(map(self.is_ours, (mentioned | pilled) - {event["sender"]})),
            from_bot=is_automated or self.is_ours(event["sender"]),
            direct=self.direct,
            agent=self.agent,
            age=max(0, _object(event, "unsigned").get("age", 0)) / 1000,
        )

    def _edit(self, event: Json) -> Edit | None:
        target = _event_id(event["content"]["m.relates_to"])
        new = _object(event["content"], "m.new_content")
        if not target or not isinstance(new.get("body"), str):
            return None
        return Edit(self.room, target, event["sender"], event["event_id"], self._text(new)[0])

    def _reaction(self, event: Json) -> Reaction | None:
        target = relation_of(event)[1]
        yes = verdict_of(event)
        sender = event["sender"]
        if not target or yes is None or self.is_ours(sender):
            return None
        return Reaction(self.room, target, sender, self.name_of(sender), event["event_id"], yes)

    def _text(self, content: Json) -> tuple[str, set[str]]:
        """Return the body with the pills of the bot and the agents marked, and everyone who has a pill.

        A pill's label is only a display name, so it is made harmless.
        """
        text = attachments.caption(content, _body(content)) if attachments.is_file(content) else _body(content)
        text = _cleaned(text)
        pills = _pills(content.get("formatted_body"))
        for user, label in pills:
            if user != label and not self.is_ours(user) and (name := as_name(label)) != label:
                text = re.sub(rf"{re.escape(label)}(?!\w)", name.replace("\\", "\\\\"), text, count=1)
        spelt_out = set()
        for user in (self.bot, *self.agents):
            is_possible = user[1:].partition(":")[0] in text
            if is_possible and (marked := _mark(_id_or_link(user), self._marker(user), text)) != text:
                text = marked
                spelt_out.add(user)
        for user, label in pills:
            if self.is_ours(user) and user not in spelt_out and 0 < len(label) <= _MAX_NAME:
                text = _mark(_word(label), self._marker(user), text, count=1)
        return text, {user for user, _ in pills}

    def _with_marked(self, user: UserId, text: str) -> str:
        """Mark the account's name in the text, or else mention it first, for clients that mention without a pill."""
        marker = self._marker(user)
        if re.search(rf"{re.escape(marker)}(?![\w-])" if user in self.agents else marker, text):
            return text
        marked = _mark(_word(self.name_of(user)), marker, text, count=1)
        return marked if marked != text else f"{marker} {text}"

    def _marker(self, user: str) -> str:
        """Return what stands for a mention of one of our accounts: for an agent, what people type without one."""
        return f"@{self.agents[user]}" if user in self.agents else BOT


def relation_of(event: Json) -> tuple[object, MessageId | None]:
    """Return the kind and the target of the event's relation, which encryption leaves readable."""
    relation = _object(_object(event, "content"), "m.relates_to")
    return relation.get("rel_type"), _event_id(relation)


def verdict_of(event: Json) -> bool | None:
    """Return whether a reaction says yes or no, which encryption leaves readable. None for any other event."""
    match _object(_object(event, "content"), "m.relates_to"):
        case {"rel_type": "m.annotation", "key": str(key)}:
            return _VERDICTS.get(_VARIANTS.sub("", key))
    return None


def redacted_by(event: Json) -> MessageId | None:
    match event:
        case {"type": "m.room.redaction", "redacts": str(target)} | {
            "type": "m.room.redaction",
            "content": {"redacts": str(target)},
        }:
            return MessageId(target)
    return None


def _body(content: Json) -> str:
    body: str = content["body"]
    return _REPLY_FALLBACK.sub("", body) if "m.in_reply_to" in _object(content, "m.relates_to") else body


def _cleaned(text: str) -> str:
    """Normalise a body or its HTML in the same way, so that a pill's label is found in the body."""
    return re.sub(r"\r\n?", "\n", well_formed(text.replace(BOT, "").replace("\0", "")))


def _word(label: str) -> str:
    return rf"(?<![\w/.@])@?{re.escape(label)}(?!\w)"


def _mark(pattern: str, marker: str, text: str, count: int = -1) -> str:
    """Put the marker for the first `count` matches outside code and quotes."""

    def mark(found: re.Match[str]) -> str:
        nonlocal count
        if found["bot"] is None or count == 0:
            return found[0]
        count -= 1
        return marker

    return re.sub(rf"{_CODE_OR_QUOTE}|(?P<bot>{pattern})", mark, text)


def _pills(html: object) -> list[tuple[str, str]]:
    """Return the links to people, with their labels, outside the quotation that old clients put before a reply."""
    before, _, rest = _cleaned(html if isinstance(html, str) else "").partition("<mx-reply>")
    links = _LINK.findall(before + rest.rpartition("</mx-reply>")[2])
    found = ((_USER_LINK.match(unquote(_as_text(href))), _as_text(label).strip()) for href, label in links)
    return list(dict.fromkeys((f"@{link[1]}", label) for link, label in found if link))[:_MAX_PILLS]


def _as_text(html: str) -> str:
    text = re.sub("<[^<>]*>", "", html)
    return unescape(re.sub("&#[0-9]{100,}", "\ufffd", text))  # Python refuses to read a very long number.


def _object(holder: Json, key: str) -> Json:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def _event_id(holder: Json) -> MessageId | None:
    value = holder.get("event_id")
    return MessageId(value) if isinstance(value, str) and value.isprintable() else None


@cache
def _id_or_link(user: str) -> str:
    written = re.escape(user)
    in_url = written[1:].replace(":", "(?::|%3A)")
    link = rf"\[[^\]\n]{{0,256}}\]\(https://matrix\.to/#/(?:@|%40){in_url}(?:\?[^)\s]*)?\)"
    return rf"{link}|(?<![\w/]){written}(?![\w-]|\.\w)"
