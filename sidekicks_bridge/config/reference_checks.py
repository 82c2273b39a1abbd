"""Checks that what the files refer to exists, and that no name is used twice.

Most of these rules read documents rather than models, so that a problem elsewhere in a file hides none of theirs.
"""

from collections.abc import Collection, Iterator, Mapping
from types import EllipsisType

from sidekicks_bridge.config.budget import EACH
from sidekicks_bridge.config.document import ConfigDocument
from sidekicks_bridge.config.paths import is_folder
from sidekicks_bridge.config.platforms import installed_platforms
from sidekicks_bridge.config.problems import ConfigProblem, Key, nearest


def within_sidekicks(sidekicks: ConfigDocument) -> Iterator[ConfigProblem]:
    """Check what the format's schema cannot: agents and channels have unique names, and channels list known agents."""
    for section in ("agents", "channels"):
        yield from _repeated(sidekicks, sidekicks.texts(section, ..., "name"))
    yield from _unknown(sidekicks, sidekicks.texts("channels", ..., "agents", ...), "agents", sidekicks)


def within_bridge(bridge: ConfigDocument, platforms: Collection[str]) -> Iterator[ConfigProblem]:
    """Check that there is a platform, that each room has one channel, and that MCP servers differ by name."""
    if not platforms:
        installed = " or ".join(sorted(installed_platforms().names))
        yield bridge.problem((), f"no chat platform is configured. Add a section for {installed}")
    for platform in platforms:
        channels: dict[str, str | int] = {}
        rooms = bridge.texts(platform, "rooms", ...) | bridge.texts(platform, "rooms", ..., ...)
        for key in sorted(rooms, key=bridge.lines.__getitem__):
            listed_under = key[2]
            channel = channels.setdefault(rooms[key], listed_under)
            if channel != listed_under:
                yield bridge.problem(key, f"this room is already bound to the channel {channel}. Keep one binding")
    for agent in bridge.select("agents", ...):
        yield from _repeated(bridge, bridge.texts(*agent, "mcpServers", ..., "name"))


def between_files(
    bridge: ConfigDocument, sidekicks: ConfigDocument, platforms: Collection[str]
) -> Iterator[ConfigProblem]:
    """Check that `bridge.yaml` names only the agents and channels of `sidekicks.yaml`."""
    yield from _unknown(bridge, _keys(bridge, "agents"), "agents", sidekicks)
    for platform in platforms:
        yield from _unknown(bridge, _keys(bridge, platform, "rooms"), "channels", sidekicks)
    yield from _unknown(bridge, _keys(bridge, "agents", ..., "workspaces"), "channels", sidekicks)
    for section in ("schedules", "triggers"):
        yield from _unknown(bridge, bridge.texts(section, ..., "agent"), "agents", sidekicks)
    for scope in ("agent", "channel"):
        names = {key: name for key, name in bridge.texts("budgets", ..., scope).items() if name != EACH}
        yield from _unknown(bridge, names, f"{scope}s", sidekicks)


def missing_workspaces(bridge: ConfigDocument, sidekicks: ConfigDocument) -> Iterator[ConfigProblem]:
    """Check that workspaces exist, except on another machine or account, where the bridge cannot look."""
    remote = {key[1] for way in ("remote", "runAs") for key in bridge.select("agents", ..., way)}
    names = {key[1]: name for key, name in sidekicks.texts("agents", ..., "name").items()}
    own = sidekicks.texts("agents", ..., "workspace")
    yield from _not_folders(sidekicks, {key: path for key, path in own.items() if names.get(key[1]) not in remote})
    others = bridge.texts("agents", ..., "workspaces", ...)
    yield from _not_folders(bridge, {key: path for key, path in others.items() if key[1] not in remote})


def _repeated(document: ConfigDocument, names: Mapping[Key, str]) -> Iterator[ConfigProblem]:
    first: dict[str, Key] = {}
    for key, name in names.items():
        if first.setdefault(name, key) != key:
            yield document.problem(key, f"{name} is already used on line {document.lines[first[name]]}. Rename one")


def _not_folders(document: ConfigDocument, paths: Mapping[Key, str]) -> Iterator[ConfigProblem]:
    for key, path in paths.items():
        if not is_folder(folder := document.locate(path)):
            yield document.problem(key, f"{folder} is not a folder. Create it, or correct the path")


def _keys(document: ConfigDocument, *holder: str | EllipsisType) -> dict[Key, str]:
    return {key: key[-1] for key in document.select(*holder, ...) if isinstance(key[-1], str)}


def _unknown(
    document: ConfigDocument, names: Mapping[Key, str], section: str, sidekicks: ConfigDocument
) -> Iterator[ConfigProblem]:
    known = set(sidekicks.texts(section, ..., "name").values())
    for key, name in names.items():
        if name not in known:
            meant = nearest(name, known)
            fix = f"Did you mean {meant}?" if meant else "Add it there, or remove it here"
            yield document.problem(key, f"{name} is not among the {section} of {sidekicks.path.name}. {fix}")
