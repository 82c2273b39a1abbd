"""Remembers and recalls, within one persona and one scope."""

import re
from fnmatch import fnmatchcase

from sidekicks_bridge.persona.agent.tools.call import PersonaTool, ToolError, ToolInvocation, input_schema
from sidekicks_bridge.persona.definition import Patterns

_MAX_KEYS = 2000
_MAX_VALUE = 20_000
_MAX_FOUND = 30
_KEY = {"type": "string", "minLength": 1, "maxLength": 200, "description": "A short name, such as deploy_day."}


async def _store(call: ToolInvocation) -> str:
    store = call.session.context.store
    scope = call.session.scope
    key = _writable_key(call)
    text = str(call.args["value"])
    if len(text) > _MAX_VALUE:
        raise ToolError(f"A value may have {_MAX_VALUE} characters.")
    kept = store.memory(scope)
    if len(kept) >= _MAX_KEYS and key not in kept:
        raise ToolError(f"The memory is full, with {_MAX_KEYS} keys. Replace or forget one.")
    store.remember(scope, key, text)
    return "Remembered."


async def _recall(call: ToolInvocation) -> str:
    """Return a key's value, else the entries that share most words with it. With no words, return the latest."""
    kept = call.session.context.store.memory(call.session.scope)
    readable = {key: value for key, value in kept.items() if _key_matches(key, call.role.memory_read)}
    wanted = call.args.get("key", "").removeprefix("self.")
    if wanted in readable:
        return readable[wanted]
    words = set(re.findall(r"[^\W_]+", wanted.casefold()))
    entries = [f"{key}: {value}" for key, value in readable.items()]
    scores = {entry: sum(map(entry.casefold().__contains__, words)) for entry in entries}
    found = sorted((entry for entry in entries if scores[entry] or not words), key=lambda entry: -scores[entry])
    others = f" There are these keys: {', '.join(list(readable)[:200])}" if readable else ""
    return "\n".join(found[:_MAX_FOUND]) or f"Nothing is remembered of that.{others}"


async def _forget(call: ToolInvocation) -> str:
    forgotten = call.session.context.store.forget(call.session.scope, _writable_key(call))
    return "Forgotten." if forgotten else "There is no such key."


def _writable_key(call: ToolInvocation) -> str:
    key: str = call.args["key"].removeprefix("self.")
    if not _key_matches(key, call.role.memory_write):
        raise ToolError(f"This key may not be written. These may: {', '.join(call.role.memory_write) or 'none'}")
    return key


def _key_matches(key: str, patterns: Patterns) -> bool:
    """Return whether a key matches a pattern. A key that is not under `shared.` also counts as under `self.`."""
    names = [key] if key.startswith("shared.") else [key, f"self.{key}"]
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


TOOLS = [
    PersonaTool(
        "memory_store",
        "Remember something for later conversations in this channel. It replaces what the key held.",
        input_schema(
            "key",
            "value",
            key=_KEY,
            value={"anyOf": [{"type": "string"}, {"type": "number"}], "description": "What to remember."},
        ),
        "think",
        _store,
        "Remember {key}",
    ),
    PersonaTool(
        "memory_recall",
        "Recall what was remembered in this channel.",
        input_schema(key="A key, or words to look for. Leave it out for the latest entries."),
        "think",
        _recall,
        "Recall {key}",
    ),
    PersonaTool(
        "memory_forget", "Forget what a key holds.", input_schema("key", key=_KEY), "think", _forget, "Forget {key}"
    ),
]
