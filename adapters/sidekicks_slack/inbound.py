"""Parses Slack's payloads into the bridge's events. Pure. Their text is still wire text, and their names ids."""

from collections.abc import Callable
from dataclasses import dataclass

from sidekicks_bridge.chat.events import Click, Deletion, Edit, Event, Message, MessageId, Reaction, RoomId, UserId
from sidekicks_slack import clip_transcripts
from sidekicks_slack.api import Json
from sidekicks_slack.attachments import attachment, external_link
from sidekicks_slack.block_text import beyond_text, quoted_messages
from sidekicks_slack.directory import BotIdentity
from sidekicks_slack.markup import escape, people_in

THROUGH_APP = "sidekicks.through_app"
"""Added to a message that has a `bot_id`, but is a person's."""
_SPOKEN = (None, "file_share", "thread_broadcast", "me_message", "bot_message")
_SLACK_ITSELF = ("USLACK", "USLACKBOT")
_VERDICTS = {"+1": True, "thumbsup": True, "white_check_mark": True, "-1": False, "thumbsdown": False, "x": False}


@dataclass(frozen=True, slots=True)
class SlackEventParser:
    """Parses the events, messages and clicks of one workspace."""

    me: BotIdentity
    is_group_message: Callable[[RoomId], bool]

    def event(self, event: Json, now: float) -> Event | None:
        """Return the event, or None if it means nothing to the bridge. `now` is on Slack's clock."""
        if event.get("type") == "reaction_added":
            return self._reaction(event)
        if event.get("type") not in ("message", "app_mention") or "channel" not in event:
            return None
        room, changed = RoomId(event["channel"]), event.get("message", {})
        match event.get("subtype"):
            case "message_deleted":
                return Deletion(room, event["deleted_ts"])
            case "message_changed" if changed.get("subtype") == "tombstone":
                return Deletion(room, changed["ts"])
            case "message_changed":
                # Without `edited`, it is Slack that changed it: an unfurl, a count of replies.
                if "edited" not in changed or "user" not in changed or self.is_ours(changed):
                    return None
                ts = changed.get("ts") or event["previous_message"]["ts"]
                return Edit(room, ts, changed["user"], event["ts"], _wire_text(changed), self.is_group_message(room))
        if self.is_ours(event) or (event["type"] == "app_mention" and "edited" in event):
            return None
        return self.message(room, event, now)

    def message(self, room: RoomId, message: Json, now: float) -> Message | None:
        sender = message.get("user") or message.get("bot_id")
        if message.get("subtype") not in _SPOKEN or not sender or "ts" not in message:
            return None
        root = message.get("thread_ts")
        return Message(
            room=room,
            id=MessageId(message["ts"]),
            sender=UserId(sender),
            sender_name="" if THROUGH_APP in message else _posted_name(message),
            text=_wire_text(message),
            root=None if root == message["ts"] else root,
            files=tuple(dict.fromkeys(map(attachment, _files(message)))),
            mentions_others=bool(people_in(message.get("text") or "") - {self.me.user, sender}),
            from_bot=_is_from_app(message) or sender in _SLACK_ITSELF,
            direct=self._is_direct(room),
            group=self.is_group_message(room),
            age=max(0, now - float(message["ts"])),
        )

    def is_ours(self, message: Json) -> bool:
        return message.get("bot_id") == self.me.bot or message.get("user") == self.me.user

    def click(self, payload: Json) -> Click | None:
        match payload:
            case {
                "user": {"id": str(user)},
                "container": {"channel_id": str(room), "message_ts": str(message)} as container,
                "actions": [{"value": str(value), "action_ts": str(at)}, *_],
            }:
                root, direct = container.get("thread_ts"), self._is_direct(RoomId(room))
                return Click(RoomId(room), MessageId(message), root, UserId(user), "", f"{user} {at}", value, direct)
        return None

    def _is_direct(self, room: RoomId) -> bool:
        return room.startswith("D") or self.is_group_message(room)

    def _reaction(self, event: Json) -> Reaction | None:
        """Return a yes or no on our message. A post under an agent's name has no user, so has no `item_user`."""
        item, user = event["item"], event["user"]
        yes = _VERDICTS.get(event["reaction"].partition("::")[0])
        ours = item["type"] == "message" and event.get("item_user") in (self.me.user, None, "")
        if yes is None or not ours or user == self.me.user:
            return None
        return Reaction(item["channel"], item["ts"], user, "", f"{user} {event['event_ts']}", yes)


def _is_from_app(message: Json) -> bool:
    return "bot_id" in message and THROUGH_APP not in message


def _posted_name(message: Json) -> str:
    return str(message.get("username") or message.get("bot_profile", {}).get("name", ""))


def _files(message: Json) -> list[Json]:
    """Return its own files, and those of the messages that it forwards.

    An app writes its own attachments, so it could name there any file that the bot can read.
    """
    forwarded = [] if "bot_id" in message else quoted_messages(message)
    return [file for holder in (message, *forwarded) for file in holder.get("files") or ()]


def _wire_text(message: Json) -> str:
    """Return the text. What the sender only passed along is quoted, so that it addresses no agent."""
    text = message.get("text") or ""
    more = [beyond_text(message)]
    for file in _files(message):
        words, is_whole = clip_transcripts.transcript_preview(file)
        if words and is_whole:
            more.append(escape(f"{clip_transcripts.HEADING}\n{words}"))
        link = escape(external_link(file))
        if link and link not in text:
            more.append(link)
    passed_along = "\n".join(filter(None, more))
    if not _is_from_app(message):
        passed_along = "\n".join(f"&gt; {line}" for line in passed_along.replace("```", "").splitlines())
    return "\n\n".join(filter(None, (text, passed_along)))
