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
    "plan": {"title", "tasks"},
    "input": {"label", "element", "hint", "optional"},
}
_INPUT_FIELDS = {
    "plain_text_input": {"initial_value", "multiline"},
    "number_input": {"initial_value", "is_decimal_allowed"},
    "static_select": {"options", "initial_option"},
    "multi_static_select": {"options", "initial_options"},
}
_RICH_FIELDS = {
    "rich_text_section": set(),
    "rich_text_preformatted": {"border", "language"},
    "rich_text_quote": {"border"},
    "rich_text_list": {"style", "indent", "offset", "border"},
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
        check(block)
    unique(blocks, "block_id")
    if _characters([block for block in blocks if block["type"] == "markdown"]) > 12_000:
        raise Refusal("msg_blocks_too_long", "markdown blocks hold at most 12000 characters in all")
    if _characters(blocks) > 13_200:  # Reported.
        raise Refusal("msg_blocks_too_long", "blocks hold at most 13200 characters in all")
    stored = [part for block in blocks for part in (expand(block["text"]) if block["type"] == "markdown" else [block])]
    need(len(stored) <= 50, f"no more than 50 items allowed, and these expand to {len(stored)}")
    _tables([block for block in stored if block["type"] == "table"])
    return [{"block_id": block_id(), **block} for block in stored]


def need(fact, why):
    if not fact:
        raise Refusal("invalid_blocks", why)


def _characters(value):
    return sum(len(item["text"]) for item in objects(value) if isinstance(item.get("text"), str))


def unique(among, key):
    values = [item[key] for item in among if key in item]
    need(len(values) == len(set(values)), f"{key} already exists")


def _string(value, most, name):
    need(isinstance(value, str) and 0 < len(value) <= most, f"{name} must have 1 to {most} characters")


def items(value, most, name):
    need(isinstance(value, list) and 0 < len(value) <= most, f"{name} must have 1 to {most} items")
    return value


def known(item, fields):
    need(item.keys() <= fields, f"invalid additional property: {sorted(item.keys() - fields)}")


def text_object(item, most, kinds=("plain_text", "mrkdwn")):
    need(isinstance(item, dict) and item.get("type") in kinds, f"must be a text object of type {kinds}")
    known(item, {"type", "text", "emoji" if item["type"] == "plain_text" else "verbatim"})
    _string(item.get("text"), most, "text")


def check(block):
    need(isinstance(block, dict) and block.get("type") in _FIELDS, "unsupported type of block")
    known(block, {"type", "block_id", *_FIELDS[block["type"]]})
    if "block_id" in block:
        _string(block["block_id"], 255, "block_id")
    match block["type"]:
        case "markdown":
            _string(block.get("text"), 12_000, "markdown text")
            need(block["text"].strip(), "markdown text is blank")  # Assumed.
        case "section":
            _section(block)
        case "context":
            for element in items(block.get("elements"), 10, "elements"):
                text_object(element, 3000)
        case "actions":
            for element in items(block.get("elements"), 25, "elements"):
                _button(element)
            unique(block["elements"], "action_id")
        case "header":
            text_object(block.get("text"), 150, ["plain_text"])
        case "rich_text":
            need(block.get("elements"), "rich text is empty")
            for element in block["elements"]:
                _rich_element(element)
        case "plan":
            _plan(block)
        case "input":
            _input(block)


def _rich_element(element):
    """Only a list holds other elements, and those are sections."""
    need(element.get("type") in _RICH_FIELDS, "unsupported element of rich text")
    known(element, {"type", "elements", *_RICH_FIELDS[element["type"]]})
    for part in items(element.get("elements"), 10_000, "elements"):
        if element["type"] == "rich_text_list":
            need(element.get("style") in ("bullet", "ordered") and 0 <= element.get("indent", 0) <= 8, "bad list")
            need(part.get("type") == "rich_text_section", "a list holds only sections")
            _rich_element(part)
        else:
            need(part.get("type") not in _RICH_FIELDS, "rich text does not nest")
            need(part.get("type") != "text" or part.get("text"), "text must not be empty")  # Reported.
            need(part.get("type") != "link" or ":" in part.get("url", ""), "a link needs a whole URL")  # Assumed.


def _plan(block):
    """Assumed: at most 50 tasks, and titles as long as in a stream."""
    _string(block.get("title"), 256, "title")
    for task in items(block.get("tasks"), 50, "tasks"):
        known(task, {"type", "task_id", "title", "status", "details", "output", "sources"})
        _string(task.get("task_id"), 255, "task_id")
        _string(task.get("title"), 256, "title")
        need(task.get("status") in ("pending", "in_progress", "complete", "error"), "unknown status")
    unique(block["tasks"], "task_id")


def _input(block):
    for name in {"label"} | (block.keys() & {"hint"}):
        text_object(block.get(name), 2000, ["plain_text"])
    element = block["element"]
    need(element.get("type") in _INPUT_FIELDS, "the fake does not know this input")
    known(element, {"type", "action_id", *_INPUT_FIELDS[element["type"]]})
    if "initial_value" in element:
        _string(element["initial_value"], 3000, "initial_value")
    if element["type"] == "number_input":
        need(isinstance(element.get("is_decimal_allowed"), bool), "is_decimal_allowed is required")
    if element["type"].endswith("select"):
        for option in items(element.get("options"), 100, "options"):
            text_object(option.get("text"), 75, ["plain_text"])
            _string(option.get("value"), 150, "value")
        unique(element["options"], "value")
        chosen = [element["initial_option"]] if "initial_option" in element else element.get("initial_options")
        need(chosen is None or (chosen and all(each in element["options"] for each in chosen)), "bad initial option")


def _section(block):
    if "text" in block or "fields" not in block:
        text_object(block.get("text"), 3000)
    if "fields" in block:
        for item in items(block["fields"], 10, "fields"):
            text_object(item, 2000)
    if "accessory" in block:
        _button(block["accessory"])


def _button(button):
    need(isinstance(button, dict) and button.get("type") == "button", "the fake knows no element but buttons")
    known(button, _BUTTON_FIELDS)
    text_object(button.get("text"), 75, ["plain_text"])
    need(button.get("style", "primary") in ("primary", "danger"), "style must be primary or danger")
    for name, most in (("action_id", 255), ("value", 2000), ("url", 3000), ("accessibility_label", 75)):
        if name in button:
            _string(button[name], most, name)


def _tables(tables):
    """Assumed: a table in markdown has the limits of a table block."""
    for table in tables:
        for row in items(table.get("rows"), 100, "table rows"):
            items(row, 20, "table cells")
    need(_characters(tables) <= 10_000, "table cells hold at most 10000 characters in all")
