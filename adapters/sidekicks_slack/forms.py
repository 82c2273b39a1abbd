"""Shows a button's form as a modal, and reads what is submitted."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

import anyio
import structlog
from cachetools import LRUCache

from sidekicks_bridge.chat.events import Click, UserId
from sidekicks_bridge.chat.outgoing import Button, Form, FormField
from sidekicks_bridge.chat.port import ChatError
from sidekicks_slack.api import Json, SlackApi
from sidekicks_slack.markup import plain_text

_OPEN_TIMEOUT = 2.5
"""A click's trigger lasts for 3 s, which is also how long Slack waits for the acknowledgement."""
_MAX_FORMS = 500
_INPUT = "input"

log = structlog.get_logger()


class FormDialogs:
    """Keeps the forms of posted buttons, since a modal has to open too soon after the click to ask the bridge."""

    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._forms: LRUCache[str, Form] = LRUCache(_MAX_FORMS)
        self._last_entries: LRUCache[tuple[str, UserId], list[list[str]]] = LRUCache(_MAX_FORMS)
        """What each person last submitted. If the bridge refuses it, they need not type it again."""

    def remember(self, buttons: Iterable[Button]) -> None:
        self._forms.update({button.value: button.form for button in buttons if button.form})

    async def open(self, click: Click, trigger: str) -> bool:
        """Open the form of the clicked button. Return False if it has none, or if Slack does not show it."""
        form = self._forms.get(click.value)
        if form is None:
            return False
        view = modal(form, self._last_entries.get((click.value, click.sender)))
        view["private_metadata"] = json.dumps(asdict(click))
        try:
            with anyio.fail_after(_OPEN_TIMEOUT):
                await self._api.write("views.open", {"trigger_id": trigger, "view": view})
        except (ChatError, TimeoutError) as error:
            log.warning("a form could not be opened", reason=str(error) or "no answer in time")
            return False
        return True

    def submission(self, payload: Json) -> Click:
        """Return the click that opened the modal, with the entries after its value."""
        view, user = payload["view"], UserId(payload["user"]["id"])
        opened = Click(**json.loads(view["private_metadata"]))
        values = view["state"]["values"]
        inputs = (block["block_id"] for block in view["blocks"] if block["type"] == "input")
        entries = [_entry(values.get(block, {}).get(_INPUT, {})) for block in inputs]
        self._last_entries[opened.value, user] = entries
        return replace(opened, sender=user, revision=f"{user} {view['id']}", value=opened.value + json.dumps(entries))


def modal(form: Form, entries: Sequence[Sequence[str]] | None = None) -> Json:
    """Return the view. `entries` take the place of the fields' initial values."""
    entries = entries or [field.initial for field in form.fields]
    blocks: list[Json] = [{"type": "section", "text": plain_text(form.text, 3000)}] if form.text else []
    for place, (field, entry) in enumerate(zip(form.fields, entries, strict=True)):
        block = {"type": "input", "block_id": f"field {place}", "optional": not field.is_required}
        block |= {"label": plain_text(field.label, 2000), "element": {"action_id": _INPUT, **_element(field, entry)}}
        blocks.append(block | {"hint": plain_text(field.hint, 2000)} if field.hint else block)
    labels = {"title": form.title, "submit": form.submit, "close": form.cancel}
    texts = {key: plain_text(label, 24) for key, label in labels.items()}
    return {"type": "modal", "callback_id": "form", "blocks": blocks, **texts}


def _element(field: FormField, entry: Sequence[str]) -> Json:
    options = [{"text": plain_text(text, 75), "value": str(place)} for place, text in enumerate(field.options)]
    chosen = [option for option in options if option["value"] in entry]
    element: Json
    match field.kind:
        case "one option":
            element = {"type": "static_select", "options": options, "initial_option": next(iter(chosen), None)}
        case "several options":
            element = {"type": "multi_static_select", "options": options, "initial_options": chosen or None}
        case "text":
            element = {"type": "plain_text_input", "multiline": True, "initial_value": next(iter(entry), None)}
        case _:
            element = {"type": "number_input", "is_decimal_allowed": field.kind == "number"}
            element["initial_value"] = next(iter(entry), None)
    return {key: value for key, value in element.items() if value is not None}


def _entry(state: Json) -> list[str]:
    """Return what one input holds. Slack gives null or an empty list for one that was left empty."""
    holders = state.get("selected_options") or [state.get("selected_option") or state]
    return [holder["value"] for holder in holders if holder.get("value")]
