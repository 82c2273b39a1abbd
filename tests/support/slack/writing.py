"""The Web API methods that write messages. Their rules are documented unless a comment says otherwise."""

import re

from tests.support.slack.access import joined_channel, need
from tests.support.slack.blocks import accept
from tests.support.slack.calls import Refusal
from tests.support.slack.effects import has_link, pings
from tests.support.slack.typed import rich_text
from tests.support.slack.workspace import APP, BOT, BOT_USER, TEAM, Version


def post_message(fake, call):
    channel, author = _writable(fake, call), author_of(fake, call)
    text, blocks = _content(fake, call)
    text = text[:40_000]
    body = {**author, **_stored(text, blocks), **_metadata(call)}
    unfurls = (call.flag("unfurl_links", True) or call.flag("unfurl_media", True)) and has_link(text, blocks)
    message = fake.workspace.post(channel, body, thread_of(call))
    message.versions.append(Version(text, blocks or [], pings(text, blocks), unfurls))
    return {"channel": channel.id, "ts": message.ts, "message": message.body}


def update(fake, call):
    channel = _writable(fake, call)
    message = _own(channel, call, "cant_update_message")
    text, blocks = _content(fake, call)
    if len(text.encode(errors="surrogatepass")) > 4000:  # Reported: in bytes, and beside blocks too.
        raise Refusal("msg_too_long")
    # Text without blocks removes the blocks. Metadata that is left out stays, and an empty object removes it.
    if blocks is None and not text and "metadata" in call.params:
        text, blocks = message.versions[-1].text, message.versions[-1].blocks
    body = message.body | _stored(text, blocks) | _metadata(call)
    if call.params.get("metadata") in ({}, "{}"):
        body.pop("metadata", None)
    fake.workspace.change(channel, message, body | {"edited": {"user": BOT, "ts": f"{int(fake.now())}.000000"}})
    # Reported: a link that an edit adds does not unfurl.
    message.versions.append(Version(text, blocks or [], pings(text, blocks), unfurls=False))
    return {"channel": channel.id, "ts": message.ts, "text": text, "message": message.body}


def post_ephemeral(fake, call):
    channel = _writable(fake, call)
    author_of(fake, call)
    if call.required("user") not in channel.members:
        raise Refusal("user_not_in_channel")
    text, blocks = _content(fake, call)
    _stored(text, blocks)
    thread = thread_of(call)
    # In a thread, it is shown only if the thread already has a reply.
    if not thread or channel.replies(thread):
        fake.workspace.ephemerals.append((call.params["user"], Version(text, blocks or [], pings(text, blocks), False)))
    return {"message_ts": fake.workspace.stamp()}


def delete(fake, call):
    channel = _writable(fake, call)
    message = _own(channel, call, "cant_delete_message")
    fake.workspace.delete(channel, message)
    return {"channel": channel.id, "ts": message.ts}


def _writable(fake, call):
    need(fake, "chat:write")
    channel = joined_channel(fake, call)
    if channel.archived:
        raise Refusal("is_archived")
    if channel.read_only:  # Assumed: edits are refused too.
        raise Refusal("restricted_action")
    return channel


def _own(channel, call, error):
    if not (message := channel.find(call.required("ts"))):
        raise Refusal("message_not_found")
    if message.body.get("bot_id") != BOT:
        raise Refusal(error)
    return message


def thread_of(call):
    thread = call.params.get("thread_ts")
    if thread and not (isinstance(thread, str) and re.fullmatch(r"\d+\.\d{6}", thread)):
        raise Refusal("invalid_thread_ts")
    return thread


def author_of(fake, call):
    name, emoji, url = (call.params.get(key) for key in ("username", "icon_emoji", "icon_url"))
    app = {"bot_id": BOT, "app_id": APP}
    if not (name or emoji or url):
        return app | {"user": BOT_USER, "team": TEAM, "bot_profile": {"id": BOT, "app_id": APP, "name": "Sidekicks"}}
    need(fake, "chat:write.customize")  # Assumed: refused, where Slack may only ignore the name.
    # Assumed: an icon that is not an emoji's name between colons is ignored.
    icons = {"emoji": emoji} if re.fullmatch(r"(:[\w+'-]+:)+", emoji or "", re.ASCII) else {}
    icons = icons or ({"image_48": url} if url else {})
    # Reported: under another name, the post is a `bot_message` and has no `user`.
    return app | {"subtype": "bot_message", "username": name or "Sidekicks", **({"icons": icons} if icons else {})}


def _content(fake, call):
    text, blocks = call.params.get("text") or "", call.structure("blocks", list, "invalid_blocks_format")
    if any(isinstance(block, dict) and block.get("type") in fake.refused_blocks for block in blocks or ()):
        raise Refusal("invalid_blocks", "unsupported type of block")
    if call.params.get("attachments"):
        raise Refusal("invalid_arguments", "the fake does not take attachments")
    if not (markdown := call.params.get("markdown_text")):
        return text, blocks
    if text or blocks:
        raise Refusal("markdown_text_conflict")
    return "", [{"type": "markdown", "text": markdown}]


def _stored(text, blocks):
    if not blocks and not text.strip():
        raise Refusal("no_text")
    return {"text": text, "blocks": accept(blocks) if blocks else rich_text(text)}


def _metadata(call):
    """Bad metadata is dropped with a warning, and the message is sent without it."""
    if not (metadata := call.structure("metadata", dict, "invalid_metadata_format")):
        return {}
    kind = metadata.get("event_type")
    if isinstance(kind, str) and re.fullmatch(r"\w{1,255}", kind, re.ASCII) and _flat(metadata.get("event_payload")):
        return {"metadata": metadata}
    call.warnings.append("invalid_metadata_schema")
    return {}


def _flat(payload):
    """Assumed: an object within an object within the payload is too deep."""
    if not isinstance(payload, dict):
        return False
    inner = (item for value in payload.values() if isinstance(value, dict) for item in value.values())
    return not any(isinstance(item, dict) for item in inner)


METHODS = {
    "chat.postMessage": post_message,
    "chat.update": update,
    "chat.postEphemeral": post_ephemeral,
    "chat.delete": delete,
}
