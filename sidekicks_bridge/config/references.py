"""What the files name must exist, and be named once.

These rules read documents rather than models, so that a fault elsewhere in a file does not hide theirs.
"""

from collections.abc import Collection, Iterator, Mapping

from sidekicks_bridge.config.document import Document
from sidekicks_bridge.config.faults import Fault, Key, nearest
from sidekicks_bridge.config.paths import is_folder
from sidekicks_bridge.config.platforms import installed_platforms


def within_sidekicks(sidekicks: Document) -> Iterator[Fault]:
    """The three rules that the format's schema cannot express, and workspaces."""
    for section in ("agents", "channels"):
        first: dict[str, Key] = {}
        for key, name in sidekicks.texts(section, ..., "name").items():
            if first.setdefault(name, key) != key:
                yield sidekicks.fault(key, f"{name} is already used on line {sidekicks.lines[first[name]]}. Rename one")
    yield from _unknown(sidekicks, sidekicks.texts("channels", ..., "agents", ...), "agents", sidekicks)
    for key, workspace in sidekicks.texts("agents", ..., "workspace").items():
        if not is_folder(folder := sidekicks.locate(workspace)):
            yield sidekicks.fault(key, f"{folder} is not a folder. Create it, or correct the path")


def within_bridge(bridge: Document, platforms: Collection[str]) -> Iterator[Fault]:
    """There is a platform, and each of its rooms has one channel."""
    if not platforms:
        installed = " or ".join(sorted(installed_platforms().names))
        yield bridge.fault((), f"no chat platform is configured. Add a section for {installed}")
    for platform in platforms:
        channels: dict[str, str | int] = {}
        rooms = bridge.texts(platform, "rooms", ...) | bridge.texts(platform, "rooms", ..., ...)
        for key in sorted(rooms, key=bridge.lines.__getitem__):
            if (channel := channels.setdefault(rooms[key], key[2])) != key[2]:
                yield bridge.fault(key, f"this room is already bound to the channel {channel}. Keep one binding")


def across(bridge: Document, sidekicks: Document, platforms: Collection[str]) -> Iterator[Fault]:
    """`bridge.yaml` names only the agents and channels of `sidekicks.yaml`."""
    yield from _unknown(bridge, _keys(bridge, "agents"), "agents", sidekicks)
    for platform in platforms:
        yield from _unknown(bridge, _keys(bridge, platform, "rooms"), "channels", sidekicks)


def _keys(document: Document, *holder: str) -> dict[Key, str]:
    return {key: key[-1] for key in document.select(*holder, ...) if isinstance(key[-1], str)}


def _unknown(document: Document, names: Mapping[Key, str], section: str, sidekicks: Document) -> Iterator[Fault]:
    known = set(sidekicks.texts(section, ..., "name").values())
    for key, name in names.items():
        if name not in known:
            meant = nearest(name, known)
            mend = f"Did you mean {meant}?" if meant else "Add it there, or remove it here"
            yield document.fault(key, f"{name} is not among the {section} of {sidekicks.path.name}. {mend}")
