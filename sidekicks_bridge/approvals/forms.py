"""A question's JSON Schema as a form, and a submitted form as the question's values. Pure."""

import json
import re
from collections.abc import Callable
from contextlib import suppress

from sidekicks_bridge.agents.updates import Json, objects
from sidekicks_bridge.chat.markdown import shorten, well_formed
from sidekicks_bridge.chat.outgoing import FieldKind, Form, FormField
from sidekicks_bridge.language import Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.phrases import ControlPhrase

_MAX_FIELDS = 30
_MAX_OPTIONS = 100
_LONGEST_TEXT = 2000
_LONGEST_OPTION = 150
_NUMBER = re.compile(r"-?(?:\d{1,300}|\d{0,300}\.\d+)")


def fields_of(schema: Json) -> dict[str, Json]:
    properties = schema.get("properties")
    if not isinstance(properties, dict):
        return {}
    return {name: field for name, field in properties.items() if isinstance(field, dict)}


def options_of(field: Json) -> list[tuple[object, str]]:
    """Return each value that the field lists, with its title."""
    holder = field["items"] if isinstance(field.get("items"), dict) else field
    titled = objects(holder.get("oneOf") or holder.get("anyOf"))
    plain_values = holder["enum"] if isinstance(holder.get("enum"), list) else ()
    options = [(value, str(value)) for value in plain_values]
    options += [(option.get("const"), str(option.get("title") or option.get("const"))) for option in titled]
    return list({str(value): (value, title) for value, title in options}.values())


def form_for(schema: Json, title: str, text: str, say: Translator, mask: Masker) -> Form | None:
    """Return the form, or None if it would be too large for a dialog."""
    fields, required = fields_of(schema), schema.get("required")
    if len(fields) > _MAX_FIELDS or any(len(options_of(field)) > _MAX_OPTIONS for field in fields.values()):
        return None

    def shown(words: object, limit: int = _LONGEST_TEXT) -> str:
        return shorten(mask(well_formed(str(words))).strip(), limit)

    inputs = []
    for name, field in fields.items():
        options = _choices(field, say)
        has_default = field.get("default") is not None
        inputs.append(
            FormField(
                label=shown(field.get("title") or name),
                kind=_kind(field, has_options=bool(options)),
                hint=shown(field.get("description") or ""),
                options=tuple(shown(option, _LONGEST_OPTION) for _, option in options),
                is_required=isinstance(required, list) and name in required and not has_default,
                initial=_initial(field, options, shown) if has_default else (),
            )
        )
    return Form(shown(title), shown(text), tuple(inputs), say(ControlPhrase.SUBMIT), say(ControlPhrase.CANCEL))


def submitted_values(schema: Json, text: str, say: Translator) -> Json | None:
    """Return the values by name, or None if the text is not a submission of this form. They are not yet validated."""
    fields = fields_of(schema)
    with suppress(ValueError, LookupError, RecursionError):
        entries = json.loads(text)
        if isinstance(entries, list) and all(map(_is_entry, entries)):
            filled = zip(fields.items(), entries, strict=True)
            return {name: _value(field, entry, say) for (name, field), entry in filled if entry}
    return None


def _is_entry(entry: object) -> bool:
    return isinstance(entry, list) and all(isinstance(item, str) for item in entry)


def _choices(field: Json, say: Translator) -> list[tuple[object, str]]:
    if field.get("type") == "boolean":
        return [(True, say(ControlPhrase.YES)), (False, say(ControlPhrase.NO))]
    return options_of(field)


def _kind(field: Json, *, has_options: bool) -> FieldKind:
    match field.get("type"):
        case "array" if has_options:
            return "several options"
        case _ if has_options:
            return "one option"
        case "integer":
            return "integer"
        case "number":
            return "number"
    return "text"


def _initial(field: Json, options: list[tuple[object, str]], shown: Callable[[object], str]) -> tuple[str, ...]:
    """Return the field's default. One that cannot be shown as it is stays out, and applies if the field is empty."""
    default = field["default"]
    if options:
        chosen = default if isinstance(default, list) else [default]
        return tuple(str(place) for place, (value, _) in enumerate(options) if value in chosen)
    is_shown_whole = type(default) in (str, int, float) and shown(default) == str(default)
    return (str(default),) if is_shown_whole and default != "" else ()


def _value(field: Json, entry: list[str], say: Translator) -> object:
    """Return one field's value. Text is taken as it was typed, since a form has no markup."""
    kind, typed = field.get("type"), entry[0]
    if options := _choices(field, say):
        chosen = [options[int(place)][0] for place in entry]
        return chosen if kind == "array" else chosen[0]
    if kind in ("integer", "number") and _NUMBER.fullmatch(typed):
        return float(typed) if "." in typed else int(typed)
    return [part.strip() for part in typed.split(",")] if kind == "array" else typed
