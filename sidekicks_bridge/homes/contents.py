"""What a room's HOME should hold, and how it is made so. The agent may have put anything there."""

import stat
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from secrets import token_hex

from sidekicks_bridge.homes.files import kind_of, make_links, remove, replace
from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import Runtime


@dataclass(slots=True)
class FolderContents:
    """By name: a file's bytes, a link's target, a folder, or None for what must be absent."""

    entries: dict[str, "Entry"] = field(default_factory=dict)
    exclusive: bool = False
    """Whatever else is in the folder gets deleted."""

    def put(self, path: PurePath, entry: "Entry") -> None:
        folder = self
        for name in path.parent.parts:
            child = folder.entries.get(name)
            if not isinstance(child, FolderContents):
                child = folder.entries[name] = FolderContents(exclusive=folder.exclusive)
            folder = child
        folder.entries[path.name] = entry

    def is_free(self, path: PurePath) -> bool:
        """Whether putting something at this path would replace nothing."""
        first, *rest = path.parts
        if first not in self.entries:
            return True
        child = self.entries[first]
        return bool(rest) and isinstance(child, FolderContents) and child.is_free(PurePath(*rest))

    @property
    def creates_nothing(self) -> bool:
        children = self.entries.values()
        return not self.exclusive and all(
            child is None or (isinstance(child, FolderContents) and child.creates_nothing) for child in children
        )


Entry = bytes | Path | FolderContents | None


def write_contents(runtime: Runtime, home: Path, contents: FolderContents) -> None:
    """Make the HOME hold these contents. A file that is already right is left alone."""
    with ExitStack() as opened:
        top = opened.enter_context(runtime.open(home))
        links = _write(top, contents, PurePath())
        # A link is made by its path, so it is made at the top, which the agent cannot swap, and then moved.
        drafts = {path: f".sidekicks-{token_hex(8)}" for path in links}
        make_links(runtime, home, {drafts[path]: target for path, target in links.items()})
        for path, draft in drafts.items():
            with top.enter(*path.parent.parts) as folder:
                top.rename(draft, folder, path.name)


def _write(folder: Folder, contents: FolderContents, path: PurePath) -> dict[PurePath, Path]:
    """Write all but the links, and return those."""
    links: dict[PurePath, Path] = {}
    present = set(folder.names())
    if contents.exclusive:
        for name in present - contents.entries.keys():
            remove(folder, name)
    for name, entry in contents.entries.items():
        kind = kind_of(folder, name) if name in present else 0
        if isinstance(entry, bytes):
            if kind != stat.S_IFREG or not _holds(folder, name, entry):
                replace(folder, name, entry)
        elif isinstance(entry, FolderContents):
            if kind not in (0, stat.S_IFDIR):
                folder.unlink(name)
            if kind == stat.S_IFDIR or not entry.creates_nothing:
                with folder.enter(name, make=True) as child:
                    links |= _write(child, entry, path / name)
        elif kind and (entry is None or kind == stat.S_IFDIR):
            remove(folder, name)
        if isinstance(entry, Path):
            links[path / name] = entry
    return links


def _holds(folder: Folder, name: str, data: bytes) -> bool:
    """A second name for the file would let the agent change it where it is protected."""
    seen, content = folder.read(name, len(data) + 1)
    return content == data and seen.st_nlink == 1
