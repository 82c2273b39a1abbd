"""The facts of `common.toml` and `agents.toml`, where their keys are explained."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from sidekicks_bridge.agents.catalog import KnownAgent

_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")


def expand(patterns: str | list[str]) -> list[str]:
    """Return the patterns with each `{a,b}` written out, as a shell would."""
    if isinstance(patterns, list):
        return [expanded for pattern in patterns for expanded in expand(pattern)]
    choice = _CHOICE.search(patterns)
    if not choice:
        return [patterns]
    before, after = patterns[: choice.start()], patterns[choice.end() :]
    return expand([before + word + after for word in choice[1].split(",")])


def _expand_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key: value for pattern, value in table.items() for key in expand(pattern)}


Patterns = Annotated[tuple[str, ...], BeforeValidator(expand)]
PatternTable = Annotated[dict[str, Any], BeforeValidator(_expand_keys)]
Format = Literal["json", "toml", "yaml", "env", "ini"]


class TomlSection(BaseModel):
    """A table in one of this package's TOML files."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class SettingsRule(TomlSection):
    """How a settings file is rewritten from the operator's."""

    path: Patterns
    format: Format
    keep: Patterns = ()
    drop: Patterns = ()
    replace: PatternTable = {}
    force: dict[str, Any] = {}
    references: Patterns = ()
    also: Patterns = ()
    proxies: Patterns = ()
    without_url_logins: bool = False
    optional: bool = False
    writable: bool = False


class LoginLayout(TomlSection):
    """How an agent signs in, and where it keeps the login."""

    args: tuple[str, ...]
    program: str = ""
    files: dict[str, str]
    variables: dict[str, str] = {}
    settings: dict[str, dict[str, Any]] = {}
    signs: PatternTable = {}
    merges: bool = False
    note: str = ""


class TranscriptLayout(TomlSection):
    """Where an agent keeps its conversations."""

    files: Patterns = ()
    logs: Patterns = ()
    databases: str = ""
    old_sessions: str = ""
    session_columns: Patterns = ()


class SessionMigrationRule(TomlSection):
    """How one session is moved to another HOME."""

    files: Patterns = ()
    to: str = ""
    owner_file: str = ""
    names_cwd: bool = False
    rows: dict[str, str] = {}
    versions: Patterns = ()
    created: str = ""
    updates: tuple[str, ...] = ()


class HomeLayout(TomlSection):
    """What an agent keeps in its HOME."""

    sources: dict[str, Patterns] = {}
    only_if_moved: Patterns = ()
    variables: dict[str, str] = {}
    overrides: dict[str, str] = {}
    instructions: Patterns = ()
    libraries: Patterns = ()
    linked: Patterns = ()
    blank: Patterns = ()
    removed: Patterns = ()
    settings: tuple[SettingsRule, ...] = ()
    login: LoginLayout | None = None
    transcripts: TranscriptLayout | None = None
    carry: SessionMigrationRule | None = None


def layout_of(known: KnownAgent | None) -> HomeLayout:
    """Return the agent's own layout joined with the one that all agents share."""
    return _layout(known.id if known else "")


@cache
def _layout(agent_id: str) -> HomeLayout:
    joined = dict(read_facts("common.toml"))
    for key, own in read_facts("agents.toml").get(agent_id, {}).items():
        shared = joined.get(key, type(own)())
        joined[key] = shared | own if isinstance(own, dict) else shared + own
    return HomeLayout.model_validate(joined)


@cache
def read_facts(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(name).read_text("utf-8"))
