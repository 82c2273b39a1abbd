"""Turns a policy's paths into rules about real paths, which every backend then enforces."""

from __future__ import annotations

import os
import stat

HIDDEN, READ, PROTECTED, WRITE = "hidden", "read", "protected", "write"
_MAX_LINKS = 40


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def ancestors(path: str) -> list[str]:
    """Return the folders above an absolute path, the nearest first."""
    found = []
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        found.append(path)
    return found


class ResolvedPath:
    """Where a path really leads, and what it passes on the way. The path need not exist."""

    def __init__(self, path: str) -> None:
        self.real = "/"
        self.links: dict[str, str] = {}
        """The text of each symbolic link that was followed, by the link's real location."""
        self.detours: list[str] = []
        """Folders that were left again by `..`."""
        remaining = path.split("/")[::-1]
        followed = 0
        while remaining:
            name = remaining.pop()
            if name == "..":
                self.detours.append(self.real)
                self.real = os.path.dirname(self.real)
            elif name not in ("", "."):
                step = self.real.rstrip("/") + "/" + name
                target = link_text(step) if followed < _MAX_LINKS else ""
                if not target:
                    self.real = step
                    continue
                followed += 1
                self.links[step] = target
                remaining += target.split("/")[::-1]
                if target.startswith("/"):
                    self.real = "/"

    def has_link_in(self, folders: list[str]) -> bool:
        return any(is_within(link, folder) for link in self.links for folder in folders)


class PathRules:
    """The access to each real path: that of the nearest rule at or above it, or else none."""

    def __init__(self, rules: dict[str, str], links: dict[str, str], detours: list[str]) -> None:
        self.rules = rules
        """Only those that change the access, parents first."""
        self.links = links
        """The links and detours on the way to granted paths, as `ResolvedPath` has them."""
        self.detours = detours

    def access(self, real: str) -> str:
        return next((self.rules[path] for path in (real, *ancestors(real)) if path in self.rules), HIDDEN)

    def inherited_access(self, real: str) -> str:
        """Return the access to the folder that holds this path."""
        return HIDDEN if real == "/" else self.access(os.path.dirname(real))

    def leads_to_grant(self, real: str) -> bool:
        """Whether the path is reachable, or is a folder on the way to one that is."""
        below = (access for path, access in self.rules.items() if is_within(path, real))
        return self.access(real) != HIDDEN or any(access != HIDDEN for access in below)


def resolve_policy(policy: dict[str, list[str]], system: tuple[str, ...] = ()) -> PathRules:
    """`policy` has the fields of `Policy`. `system` is readable too."""
    writable = [ResolvedPath(path) for path in policy[WRITE]]
    readable = [ResolvedPath(path) for path in policy[READ]]
    untrusted = [path.real for path in (*writable, *map(ResolvedPath, policy["untrusted"]))]
    grants = [(ResolvedPath(path), READ) for path in system]
    for access, paths in ((READ, readable), (WRITE, writable)):
        # An agent may have planted such a link.
        grants += ((path, access) for path in paths if not path.has_link_in(untrusted))
    # These only take access away, so any link may be followed.
    limits = [(ResolvedPath(path), access) for access in (PROTECTED, HIDDEN) for path in policy[access]]

    wanted: dict[str, set[str]] = {}
    for path, access in (*grants, *limits):
        wanted.setdefault(path.real, set()).add(access)
    links = {link: text for path, _ in grants for link, text in path.links.items()}
    resolved = PathRules({}, links, [folder for path, _ in grants for folder in path.detours])
    for real in sorted(wanted):
        inherited = resolved.access(real)
        access = _combine(inherited, wanted[real])
        if access != inherited:
            resolved.rules[real] = access
    return resolved


def _combine(inherited: str, wanted: set[str]) -> str:
    if HIDDEN in wanted:
        return HIDDEN
    if WRITE in wanted or inherited == WRITE:
        return PROTECTED if PROTECTED in wanted else WRITE
    return READ if READ in wanted and inherited == HIDDEN else inherited


def link_text(path: str) -> str:
    """Return where a symbolic link points, or nothing for anything else."""
    try:
        return os.readlink(path)
    except OSError:
        return ""


def children(folder: str) -> list[str]:
    """Return the paths in a folder, or none if it cannot be listed."""
    try:
        return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    except OSError:
        return []


def open_exactly(real: str) -> int | None:
    """Return a descriptor for a real path on Linux, unless it is missing or a link has been put in its way."""
    try:
        fd = os.open(real, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return None
    if stat.S_ISLNK(os.fstat(fd).st_mode) or os.readlink(f"/proc/self/fd/{fd}") != real:
        os.close(fd)
        return None
    return fd
