"""Matrix events as the port's events. Pure. Anyone in a room can send any JSON, so nothing is taken on trust."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import unquote

from sidekicks_bridge.chat.events import (
    BOT,
    Deletion,
    Edit,
    Event,
    Message,
    MessageId,
    Reaction,
    RoomId,
    Unreadable,
    UserId,
)
from sidekicks_matrix import attachments
from sidekicks_matrix.api import Json

_USER_LINK = re.compile(r"(?:https://matrix\.to/#/@|matrix:u/)([^?/]+)")
_REPLY_FALLBACK = re.compile(r"\A> (?:\* )?<@[^\n]*\n(?:>[^\n]*\n)*\n?")
_CODE_OR_QUOTE = r"(?s:```.*?```)|`[^`\n]*`|(?m:^>.*)"
_VERDICTS = {"👍": True, "✅": True, "👎": False, "❌": False}
_VARIANTS = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")


@dataclass(frozen=True, slots=True)
class Reader:
    """Reads the events of one room."""

    room: RoomId
    bot: UserId
    direct: bool
    name_of: Callable[[UserId], str]

    def read(self, event: Json) -> Event | None:
        if target := redacted_by(event):
            return Deletion(self.room, target)
        if event.get("type") == "m.room.message" and relation_of(event)[0] == "m.replace":
            return self._edit(event)
        if event.get("type") == "m.reaction":
            return self._reaction(event)
        return self.message(event)

    def unreadable(self, event: Json) -> Unreadable | None:
        """For an event that stays encrypted. An edit or a reaction would have started nothing, so needs no notice."""
        kind, target = relation_of(event)
        if kind in ("m.replace", "m.annotation"):
            return None
        root = target if kind == "m.thread" else None
        return Unreadable(self.room, event["event_id"], root, event["sender"], self.direct)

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
        if self.bot in mentioned and BOT not in text and self.bot not in pilled and not reply_to:
            text = self._with_bot_marked(text)
        return Message(
            room=self.room,
            id=event["event_id"],
            sender=event["sender"],
            sender_name=self.name_of(event["sender"]),
            text=text,
            root=_event_id(relation) if in_thread else None,
            files=(attachments.attachment(content, _body(content)),) if attachments.is_file(content) else (),
            reply_to=reply_to,
            mentions_others=bool((mentioned | pilled) - {self.bot, event["sender"]}),
            from_bot=content.get("msgtype") == "m.notice" or event["sender"] == self.bot,
            direct=self.direct,
            age=max(0, _object(event, "unsigned").get("age", 0)) / 1000,
        )

    def _edit(self, event: Json) -> Edit | None:
        target, new = _event_id(event["content"]["m.relates_to"]), _object(event["content"], "m.new_content")
        if not target or not isinstance(new.get("body"), str):
            return None
        return Edit(self.room, target, event["sender"], event["event_id"], self._text(new)[0])

    def _reaction(self, event: Json) -> Reaction | None:
        target, yes, sender = relation_of(event)[1], verdict_of(event), event["sender"]
        if not target or yes is None or sender == self.bot:
            return None
        return Reaction(self.room, target, sender, self.name_of(sender), event["event_id"], yes)

    def _text(self, content: Json) -> tuple[str, set[str]]:
        """The body, with the bot's pills marked, and everyone who has a pill. A pill's label is only a display name."""
        text = attachments.caption(content, _body(content)) if attachments.is_file(content) else _body(content)
        text = text.replace(BOT, "").replace("\0", "")
        pills = _Pills()
        pills.feed(html if isinstance(html := content.get("formatted_body"), str) else "")
        bot = re.escape(self.bot)
        link = (
            rf"\[[^\]\n]{{0,256}}\]\(https://matrix\.to/#/(?:@|%40){bot[1:].replace(':', '(?::|%3A)')}(?:\?[^)\s]*)?\)"
        )
        marked = _mark(rf"{link}|(?<![\w/]){bot}(?![\w-]|\.\w)", text)
        if marked == text:
            for label in (label.strip() for user, label in pills.found if user == self.bot and label.strip()):
                marked = _mark(_word(label), marked, count=1)
        return marked, {user for user, _ in pills.found}

    def _with_bot_marked(self, text: str) -> str:
        """For clients that mention without a pill."""
        marked = _mark(_word(self.name_of(self.bot)), text, count=1)
        return marked if marked != text else f"{BOT} {text}"


def relation_of(event: Json) -> tuple[object, MessageId | None]:
    """Its kind and its target, which encryption leaves readable."""
    relation = _object(_object(event, "content"), "m.relates_to")
    return relation.get("rel_type"), _event_id(relation)


def verdict_of(event: Json) -> bool | None:
    """Whether a reaction says yes or no, which encryption leaves readable. None for any other event."""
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


def _word(label: str) -> str:
    return rf"(?<![\w/.@])@?{re.escape(label)}(?!\w)"


def _mark(pattern: str, text: str, count: int = -1) -> str:
    """Put `BOT` for the first `count` matches outside code and quotes."""

    def mark(found: re.Match[str]) -> str:
        nonlocal count
        if found["bot"] is None or count == 0:
            return found[0]
        count -= 1
        return BOT

    return re.sub(rf"{_CODE_OR_QUOTE}|(?P<bot>{pattern})", mark, text)


class _Pills(HTMLParser):
    """Links to people, with their labels, outside the quotation that old clients put before a reply."""

    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[str, str]] = []
        self._in_reply = self._in_pill = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._in_reply |= tag == "mx-reply"
        if tag == "a" and not self._in_reply and (link := _USER_LINK.match(unquote(dict(attrs).get("href") or ""))):
            self.found.append((f"@{link[1]}", ""))
            self._in_pill = True

    def handle_data(self, data: str) -> None:
        if self._in_pill:
            self.found[-1] = (self.found[-1][0], self.found[-1][1] + data)

    def handle_endtag(self, tag: str) -> None:
        self._in_reply &= tag != "mx-reply"
        self._in_pill &= tag != "a"

    def parse_marked_section(self, i: int, report: object = True) -> int:
        return self.parse_bogus_comment(i)  # The standard one fails an assertion on `<![x`.


def _object(holder: Json, key: str) -> Json:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def _event_id(holder: Json) -> MessageId | None:
    value = holder.get("event_id")
    return MessageId(value) if isinstance(value, str) and value.isprintable() else None
