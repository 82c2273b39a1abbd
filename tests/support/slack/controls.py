"""The status line and modals. Their rules are documented unless a comment says otherwise."""

import time
from dataclasses import dataclass

from tests.support.slack import blocks
from tests.support.slack.access import joined_channel, need
from tests.support.slack.calls import Refusal
from tests.support.slack.workspace import new_id
from tests.support.slack.writing import author_of

STATUS_SECONDS = 120
TRIGGER_SECONDS = 3
_VIEW_FIELDS = {"type", "title", "blocks", "close", "submit", "private_metadata", "callback_id"}


@dataclass
class Status:
    name: str
    text: str
    until: float


def set_status(fake, call):
    need(fake, "chat:write")
    call.params["channel"] = call.required("channel_id")
    channel = joined_channel(fake, call)
    if not channel.find(call.required("thread_ts")):
        raise Refusal("invalid_thread_ts")
    if not isinstance(text := call.params.get("status"), str):
        raise Refusal("invalid_arguments", "missing required field: status")
    name = author_of(fake, call).get("username", "Sidekicks")
    channel.statuses.pop(call.params["thread_ts"], None)
    if text:
        channel.statuses[call.params["thread_ts"]] = Status(name, text, time.monotonic() + STATUS_SECONDS)
    return {}


def open_view(fake, call):
    """A trigger works once. From memory: for three seconds."""
    if (trigger := call.required("trigger_id")) not in fake.triggers:
        raise Refusal("invalid_trigger_id")
    user, clicked_at = fake.triggers.pop(trigger)
    if time.monotonic() - clicked_at > TRIGGER_SECONDS:
        raise Refusal("expired_trigger_id")
    view = fake.views[user] = {"id": new_id("V"), **_checked_view(call)}
    return {"view": view}


def validate(fake, call):
    _checked_view(call)
    return {}


def _checked_view(call):
    view = call.structure("view", dict, "invalid_arguments")
    try:
        check_view(view)
    except Refusal as refusal:
        raise Refusal("invalid_arguments", str(refusal.body)) from None
    return view


def check_view(view):
    blocks.need(view and view.get("type") == "modal", "must be a modal")
    blocks.known(view, _VIEW_FIELDS)
    for name in {"title"} | (view.keys() & {"close", "submit"}):
        blocks.text_object(view.get(name), 24, ["plain_text"])
    blocks.need(len(view.get("private_metadata", "")) <= 3000, "private_metadata holds at most 3000 characters")
    for block in blocks.items(view.get("blocks"), 100, "blocks"):
        blocks.need(block.get("type") != "input" or "submit" in view, "a modal with inputs needs submit")
        blocks.need(block.get("type") not in ("markdown", "plan", "table"), "this block is only for messages")
        blocks.check(block)
    blocks.unique(view["blocks"], "block_id")


def state_of(view, entered):
    """What Slack sends for the inputs. `entered` has, by label, a text or the labels of options."""
    values, entered = {}, dict(entered)
    for block in (block for block in view["blocks"] if block["type"] == "input"):
        element, label = block["element"], block["label"]["text"]
        options = {option["text"]["text"]: option for option in element.get("options", ())}
        given = entered.pop(label, None)
        if element["type"] == "static_select":
            state = {"selected_option": options[given] if given else element.get("initial_option")}
        elif element["type"] == "multi_static_select":
            chosen = element.get("initial_options", []) if given is None else [options[each] for each in given]
            state = {"selected_options": chosen}
        else:
            state = {"value": element.get("initial_value") if given is None else given or None}
        assert block.get("optional") or all(state.values()), f"Slack would not submit without {label}"
        values[block["block_id"]] = {element["action_id"]: {"type": element["type"], **state}}
    assert not entered, f"the form has no {list(entered)}"
    return {"values": values}


METHODS = {"assistant.threads.setStatus": set_status, "views.open": open_view, "blocks.validate": validate}
