"""Takes allow lists, hooks and logins out of the operator's settings. Pure."""

import fnmatch
import json
import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from sidekicks_bridge.homes.formats import Settings
from sidekicks_bridge.homes.layout import SettingsRule
from sidekicks_bridge.masking import secrets_in

URL_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_DROPPED = object()
_NAMES_A_SECRET = re.compile(r"[A-Z]+(_[A-Z0-9]+)+|\$.*|\{(env|file):.*|[A-Za-z_.-]{,15}")
_FRONT_MATTER = re.compile(rb"(?s)\A(?:\xef\xbb\xbf)?\s*---.*?\n---")
# A key with its indented lines. Definitions are often not valid YAML, which their agents forgive.
_BLOCK = rb"(?m)^[\"']?(?:%s)[\"']?[ \t]*:.*\n(?:(?:[ \t#].*|-[ \t].*|\r?)\n)*"
_ALLOWING = re.compile(_BLOCK % rb"allowed[-_]?[tT]ools|hooks|permissionMode|approvalMode")
_PERMISSIONS = re.compile(_BLOCK % rb"permission")


def filter_settings(settings: Settings, rule: SettingsRule, forced: Mapping[str, Any]) -> Settings:
    """Return what a room gets of a settings file."""
    kept: Settings = _filter_children(settings, "", rule, is_kept=not rule.keep)
    for dotted, value in forced.items():
        *parents, last = dotted.split(".")
        table = kept
        for parent in parents:
            if not isinstance(table.get(parent), dict):
                table[parent] = {}
            table = table[parent]
        table[last] = value
    return kept


def filter_definition(text: bytes) -> bytes:
    """Return a skill, command or subagent without the allow lists and hooks of its front matter."""

    def filtered(front: re.Match[bytes]) -> bytes:
        without_lists = _ALLOWING.sub(b"", front[0])
        return _PERMISSIONS.sub(lambda block: re.sub(rb"(:\s*[\"']?)allow\b", rb"\1ask", block[0]), without_lists)

    return _FRONT_MATTER.sub(filtered, text)


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each plain value with its dotted key."""
    if isinstance(value, dict | list):
        for name, child in _children(value):
            yield from leaves(child, f"{key}.{name}" if key else str(name))
    else:
        yield key, value


def matches(patterns: tuple[str, ...], key: str, value: Any) -> bool:
    """Whether a pattern fits the dotted key, or for a plain value `key=value`."""
    if not patterns:
        return False
    for_keys, for_values = _compiled(patterns)
    if for_keys.match(key):
        return True
    if isinstance(value, dict | list):
        return False
    text = value if isinstance(value, str) else json.dumps(value, default=str)
    return bool(for_values.match(f"{key}={text}"))


def secrets_of(settings: Settings, *, by_shape: bool = False) -> Iterator[str]:
    """Yield the keys and tokens in settings, but not the names of the variables or files that hold them."""
    for key, value in leaves(settings):
        if not isinstance(value, str) or key.endswith("Helper"):
            continue
        token = re.sub(r"^(Bearer|Basic) ", "", value).strip()
        if not _NAMES_A_SECRET.fullmatch(token) and " " not in token:
            name = key.rpartition(".")[2].replace("Authorization", "AUTH")
            yield from secrets_in({name: token}, by_shape=by_shape)


@cache
def _compiled(patterns: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    for_keys = [fnmatch.translate(pattern) for pattern in patterns if "=" not in pattern]
    for_values = [fnmatch.translate(pattern) for pattern in patterns if "=" in pattern]
    return re.compile("|".join(for_keys) or "(?!)"), re.compile("|".join(for_values) or "(?!)")


def _children(value: dict[Any, Any] | list[Any]) -> Iterator[tuple[Any, Any]]:
    yield from value.items() if isinstance(value, dict) else enumerate(value)


def _filter_children(value: Any, prefix: str, rule: SettingsRule, *, is_kept: bool) -> Any:
    children = {name: _filter(child, f"{prefix}{name}", rule, is_kept) for name, child in _children(value)}
    kept = {name: child for name, child in children.items() if child is not _DROPPED}
    return kept if isinstance(value, dict) else list(kept.values())


def _filter(value: Any, key: str, rule: SettingsRule, is_kept: bool) -> Any:
    if matches(rule.drop, key, value):
        return _DROPPED
    if matches(tuple(rule.replace), key, value):
        return next(new for pattern, new in rule.replace.items() if matches((pattern,), key, value))
    is_kept = is_kept or matches(rule.keep, key, value)
    if isinstance(value, dict | list):
        may_hold_kept = is_kept or any(pattern.startswith(("*", f"{key}.")) for pattern in rule.keep)
        children = _filter_children(value, f"{key}.", rule, is_kept=is_kept) if may_hold_kept else None
        return children if is_kept or children else _DROPPED
    if not is_kept:
        return _DROPPED
    return URL_LOGIN.sub("", value) if rule.without_url_logins and isinstance(value, str) else value
