"""Builds a persona's entries for the Sidekicks file and for `bridge.yaml`. Pure."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import chain, count

from sidekicks_bridge.chat.markdown import well_formed
from sidekicks_bridge.config.variables import VARIABLE_NAME
from sidekicks_bridge.persona.readers import Persona

_NAME_LENGTH = 32
_ICON_LENGTH = 16
# On one platform or the other, these ping everyone.
_BROADCAST_MENTIONS = ("here", "channel", "everyone", "group", "room")


def name_for(persona: Persona, taken: Collection[str]) -> str:
    """Return a valid Sidekicks name that is close to the persona's id, with a number if it is taken."""
    base = _slug(persona.id) or _slug(persona.title) or "agent"
    base = base if base[0].isalpha() else f"agent-{base}"
    endings = chain([""], (f"-{number}" for number in count(2)))
    names = (base[: _NAME_LENGTH - len(ending)].rstrip("-_") + ending for ending in endings)
    return next(name for name in names if name not in taken and name not in _BROADCAST_MENTIONS)


def sidekicks_entry(persona: Persona, name: str, command: str, args: list[str], workspace: str) -> dict[str, object]:
    icon = _one_line(persona.icon)
    entry: dict[str, object] = {
        "name": name,
        "title": _one_line(persona.title),
        "icon": icon if len(icon) <= _ICON_LENGTH else "",
        "description": _one_line(persona.description),
        "command": command,
        "args": args,
        "workspace": workspace,
    }
    return _without_empty(entry)


def bridge_entry(persona: Persona, variables: Iterable[str]) -> dict[str, object]:
    passed = [name for name in variables if re.fullmatch(VARIABLE_NAME, name)]
    return _without_empty(
        {
            "aliases": _safe_aliases(persona.aliases),
            "weakAliases": _safe_aliases(persona.weak_aliases),
            "passEnv": passed,
        }
    )


def _safe_aliases(phrases: Iterable[str]) -> list[str]:
    """Return the distinct phrases, except those with `${`: `bridge.yaml` would fill in a stranger's variable."""
    return list(dict.fromkeys(line for line in map(_one_line, phrases) if line and "${" not in line))


def _one_line(text: str) -> str:
    return " ".join(well_formed(text).split())


def _slug(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub(r"[^a-z0-9_]+", "-", letters).strip("-_")


def _without_empty(values: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in values.items() if value}
