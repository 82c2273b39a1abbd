"""Slack's rules for blocks. They are documented unless a comment says otherwise."""

from tests.support.slack.calls import Refusal
from tests.support.slack.markdown import expand
from tests.support.slack.typed import block_id

_FIELDS = {
    "markdown": {"text"},
    "section": {"text", "fields", "accessory", "expand"},
    "context": {"elements"},
    "actions": {"elements"},
    "header": {"text"},
    "divider": set(),
    "rich_text": {"elements"},
    "table": {"rows", "column_settings"},
}
_BUTTON_FIELDS = {"type", "text", "action_id", "value", "style", "url", "confirm", "accessibility_label"}


def objects(value):
    """Every object in a tree of blocks."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects(item)


def accept(blocks):
    """Refuses bad blocks, and gives good ones as Slack stores them."""
    for block in blocks:
        _check(block)
    _unique(blocks, "block_id")
    if _characters([block for block in blocks if block["type"] == "markdown"]) > 12_000:
        raise Refusal("msg_blocks_too_long", "markdown blocks hold at most 12000 characters in all")
    if _characters(blocks) > 13_200:  # Reported.
        raise Refusal("msg_blocks_too_long", "blocks hold at most 13200 characters in all")
    stored = [part for block in blocks for part in (expand(block["text"]) if block["type"] == "markdown" else [block])]
    _need(len(stored) <= 50, f"no more than 50 items allowed, and these expand to {len(stored)}")
    _tables([block for block in stored if block["type"] == "table"])
    return [{"block_id": block_id(), **block} for block in stored]


def _need(fact, why):
    if not fact:
        raise Refusal("invalid_blocks", why)


def _characters(value):
    return sum(len(item["text"]) for item in objects(value) if isinstance(item.get("text"), str))


def _unique(items, key):
    values = [item[key] for item in items if key in item]
    _need(len(values) == len(set(values)), f"{key} already exists")


def _string(value, most, name):
    _need(isinstance(value, str) and 0 < len(value) <= most, f"{name} must have 1 to {most} characters")


def _items(value, most, name):
    _need(isinstance(value, list) and 0 < len(value) <= most, f"{name} must have 1 to {most} items")
    return value


def _known(item, fields):
    _need(item.keys() <= fields, f"invalid additional property: {sorted(item.keys() - fields)}")


def _text(item, most, kinds=("plain_text", "mrkdwn")):
    _need(isinstance(item, dict) and item.get("type") in kinds, f"must be a text object of type {kinds}")
    _known(item, {"type", "text", "emoji" if item["type"] == "plain_text" else "verbatim"})
    _string(item.get("text"), most, "text")


def _check(block):
    _need(isinstance(block, dict) and block.get("type") in _FIELDS, "unsupported type of block")
    _known(block, {"type", "block_id", *_FIELDS[block["type"]]})
    if "block_id" in block:
        _string(block["block_id"], 255, "block_id")
    match block["type"]:
        case "markdown":
            _string(block.get("text"), 12_000, "markdown text")
            _need(block["text"].strip(), "markdown text is blank")  # Assumed.
        case "section":
            _section(block)
        case "context":
            for element in _items(block.get("elements"), 10, "elements"):
                _text(element, 3000)
        case "actions":
            for element in _items(block.get("elements"), 25, "elements"):
                _button(element)
            _unique(block["elements"], "action_id")
        case "header":
            _text(block.get("text"), 150, ["plain_text"])
        case "rich_text":
            _need(block.get("elements"), "rich text is empty")


def _section(block):
    if "text" in block or "fields" not in block:
        _text(block.get("text"), 3000)
    if "fields" in block:
        for item in _items(block["fields"], 10, "fields"):
            _text(item, 2000)
    if "accessory" in block:
        _button(block["accessory"])


def _button(button):
    _need(isinstance(button, dict) and button.get("type") == "button", "the fake knows no element but buttons")
    _known(button, _BUTTON_FIELDS)
    _text(button.get("text"), 75, ["plain_text"])
    _need(button.get("style", "primary") in ("primary", "danger"), "style must be primary or danger")
    for name, most in (("action_id", 255), ("value", 2000), ("url", 3000), ("accessibility_label", 75)):
        if name in button:
            _string(button[name], most, name)


def _tables(tables):
    """Assumed: a table in markdown has the limits of a table block."""
    for table in tables:
        for row in _items(table.get("rows"), 100, "table rows"):
            _items(row, 20, "table cells")
    _need(_characters(tables) <= 10_000, "table cells hold at most 10000 characters in all")
