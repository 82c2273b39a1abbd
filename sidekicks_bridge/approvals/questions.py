"""The card for an agent's question (ACP elicitation), and reading the answer as its form. Pure."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from string import ascii_lowercase
from typing import NoReturn

import regex

from sidekicks_bridge.agents.updates import Json
from sidekicks_bridge.approvals.card import CardChoice, RequestCard
from sidekicks_bridge.approvals.forms import fields_of, form_for, options_of, submitted_values
from sidekicks_bridge.chat.markdown import code, code_block, plain, quoted, shorten
from sidekicks_bridge.chat.outgoing import Form
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.phrases import ControlPhrase
from sidekicks_bridge.routing.commands import Verb, read_verdict
from sidekicks_bridge.routing.strip_formatting import bare, unwrapped, visible, without_ending

_NAMED = re.compile(r"(?:^|[\s;,])\s?([\w.-]+)=")
_WHOLE_FORM_IN_CODE = re.compile(r"`+(?:json)?\s*(?:\{|[\w.-]+=)")
_BOOLEANS = {"true": True, "false": False}
_ONE_WORD = re.compile(r"[^\W_](?:[\w./@:-]*[^\W_])?")
_MAX_BUTTONS = 10


@dataclass(frozen=True, slots=True)
class QuestionCard(RequestCard):
    """The card of a question. It has a form unless its buttons can give every answer."""

    form: Form | None = None


def question_card(request: Json, agent: str, say: Translator, mask: Masker) -> RequestCard:
    """Build the card that shows a question. The value of a choice is the `content` of the answer."""
    message = mask(str(request.get("message", "")))
    card = partial(QuestionCard, code(shorten(message, 100)), say(Phrase.QUESTION, agent=plain(agent)), record=message)
    if request.get("mode") == "url":
        details = f"{quoted(message)}\n\n{code_block(str(request.get('url')))}"
        return card(details, Verb.APPROVE, {"": CardChoice(None, say(Phrase.APPROVE))})
    schema = request.get("requestedSchema")
    schema = schema if isinstance(schema, dict) else {}
    fields = fields_of(schema)
    if not fields:
        return card(quoted(message), Verb.APPROVE, {"": CardChoice({}, say(Phrase.APPROVE))})
    required = schema.get("required") or ()
    lines = [
        _describe(name, field, say, mask, optional=bool(required) and name not in required)
        for name, field in fields.items()
    ]

    def read(text: str) -> CardChoice:
        submitted = submitted_values(schema, text, say)
        return _read(schema, mask, text) if submitted is None else _checked(schema, mask, submitted)

    first = next(iter(fields.values()))
    choices = {}
    for word, title in _one_word_answers(first, say).items():
        with suppress(UserFacingError):  # A button is offered only where it answers the whole form.
            label = shorten(mask(title).strip(), 60) or word
            choices[word] = CardChoice(read(word).value, label, plain(label), Phrase.ANSWERED)
    takes_one_value = len(fields) == 1 and first.get("type") != "array"
    buttons_suffice = takes_one_value and choices and len(choices) >= len(_options(first))
    form = None if buttons_suffice else form_for(schema, agent, message, say, mask)
    needed = [name for name in list(fields)[1:] if name in required and fields[name].get("default") is None]
    example = " ".join(["…", *(f"{name}=…" for name in needed[:3])])
    details = "\n".join([quoted(message), "", *lines])
    is_plain_answer = partial(_is_plain_answer, schema, mask)
    return card(details, Verb.ANSWER, choices, read, example, is_plain_answer=is_plain_answer, form=form)


def _is_plain_answer(schema: Json, mask: Masker, text: str) -> bool:
    """Return whether the text fills in the form. Any sentence would fit a free field, so there it must be one word."""
    first = next(iter(fields_of(schema).values()))
    is_free = not _options(first) and first.get("type") not in ("boolean", "integer", "number")
    if not text or (is_free and not _ONE_WORD.fullmatch(bare(text))):
        return False
    try:
        _read(schema, mask, text)
    except UserFacingError:
        return False
    return True


def _options(field: Json) -> dict[str, str]:
    """Return the title of each value that the field offers."""
    return {str(value): title for value, title in options_of(field)}


def _one_word_answers(field: Json, say: Translator) -> dict[str, str]:
    """Return a label for each word that chooses a value: an option's letter, or yes and no."""
    if field.get("type") == "boolean":
        return {"yes": say(ControlPhrase.YES), "no": say(ControlPhrase.NO)}
    return dict(zip(ascii_lowercase[:_MAX_BUTTONS], _options(field).values(), strict=False))


def _describe(name: str, field: Json, say: Translator, mask: Masker, *, optional: bool) -> str:
    """Return the field's line on the card. Texts are masked before they are escaped, which would disguise a secret."""
    about = " – ".join(str(field[key]) for key in ("title", "description") if field.get(key))
    options = ", ".join(
        f"{code(letter)} {plain(mask(title))}"
        for letter, title in zip(ascii_lowercase, _options(field).values(), strict=False)
    )
    kind = "`yes`, `no`" if field.get("type") == "boolean" else options
    return f"- {code(name)} " + " ".join(
        filter(None, (plain(mask(about)), kind and f"({kind})", f"({say(Phrase.OPTIONAL)})" * optional))
    )


def _read(schema: Json, mask: Masker, text: str) -> CardChoice:
    """Read an answer: JSON, or `name=value` for any field. What comes before the first name is the first field's."""
    fields = fields_of(schema)
    text = visible(text)
    if _WHOLE_FORM_IN_CODE.match(text):
        text = unwrapped(text)
    names = [found for found in _NAMED.finditer(text) if found[1] in fields]
    ends = [*(found.start() for found in names), len(text)]
    written = {next(iter(fields)): text[: ends[0]]} | {
        found[1]: text[found.end() : end] for found, end in zip(names, ends[1:], strict=True)
    }
    content = {name: _value(fields[name], value.strip(" \n;,")) for name, value in written.items() if value.strip()}
    with suppress(ValueError, RecursionError):
        if isinstance(whole := json.loads(text, parse_constant=_not_a_number), dict) and whole.keys() <= fields.keys():
            content = whole
    return _checked(schema, mask, content)


def _checked(schema: Json, mask: Masker, content: Json) -> CardChoice:
    """Return the answer with these values and the defaults. Raise with what is wrong if the schema refuses it."""
    fields = fields_of(schema)
    content = {name: field["default"] for name, field in fields.items() if field.get("default") is not None} | content
    if faults := _faults(schema, content):
        raise UserFacingError(Phrase.BAD_FORM, detail=code_block(shorten(mask("\n".join(faults)), 1000)))
    chosen = (_options(fields[name]).get(str(value), str(value)) for name, value in content.items())
    return CardChoice(content, name=plain(shorten(mask(", ".join(chosen)), 200)), told=Phrase.ANSWERED)


def _value(field: Json, text: str) -> object:
    """Read one field's value. What cannot be read as its type stays text, for the schema to refuse."""
    word = bare(text)
    match field.get("type"):
        case "boolean":
            verdict = read_verdict(word)
            return _BOOLEANS.get(word.lower(), text) if verdict is None else verdict
        case "integer" | "number":
            with suppress(ValueError):
                return int(word)
            return float(word) if re.fullmatch(r"-?\d{1,300}\.\d+", word) else text
        case "array":
            return [_option(field, part.strip()) for part in unwrapped(text).split(",")]
    return _option(field, text)


def _option(field: Json, text: str) -> str:
    """Return the option that the text names by its letter, value or title, or in other words for yes or no."""
    options = _options(field)
    known = {word.lower(): value for value, title in options.items() for word in (title, value)}
    known |= dict(zip(ascii_lowercase, options, strict=False))
    for typed in (text, bare(text)):
        if typed.lower() in known:
            return known[typed.lower()]
    verdict = read_verdict(text)
    alike = [value for value, title in options.items() if verdict is not None and read_verdict(title) is verdict]
    return alike[0] if len(alike) == 1 else _free_text(text)


def _free_text(text: str) -> str:
    """Return the text without the marks around it, and one word without its full stop.

    What may be meant stays: all that is inside code marks, and the marks of `*test*`, `__init__` or `hunter2!`.
    """
    if text.startswith("`"):
        return unwrapped(text, depth=1)
    if text.startswith("**") or not text.startswith(("*", "_")):
        text = unwrapped(text, depth=1)
    word = without_ending(text)
    return word if _ONE_WORD.fullmatch(word) and not text.startswith(f"{word}!") else text


def _not_a_number(word: str) -> NoReturn:
    raise ValueError(word)


def _faults(schema: Json, content: Json) -> list[str]:
    # Imported here: it is slow to load, and most agents never ask.
    from jsonschema import Draft202012Validator, ValidationError, validators
    from referencing import Registry

    def pattern(_validator: object, wanted: str, value: object, _schema: object) -> Iterator[ValidationError]:
        """With a time limit, since one pattern can otherwise hold up the whole bridge."""
        if isinstance(value, str) and not regex.search(wanted, value, timeout=0.05):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    checker = validators.extend(Draft202012Validator, {"pattern": pattern})  # type: ignore[no-untyped-call]
    form = {key: schema[key] for key in ("properties", "required") if schema.get(key)}
    try:  # With an empty registry, a `$ref` fetches nothing.
        errors = checker(form, registry=Registry(), format_checker=checker.FORMAT_CHECKER).iter_errors(content)
        return [": ".join([*map(str, error.path), error.message]) for error in errors]
    except Exception as error:  # The schema is the agent's, and can be broken in any way.
        return [f"The agent's form is faulty: {error}"]
