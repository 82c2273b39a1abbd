"""Builds the command line that starts a program under bubblewrap."""

from __future__ import annotations

import os

from .rules import HIDDEN, WRITE, PathRules, ancestors, children, link_text, open_exactly

# No --die-with-parent: the SIGTERM that ends bwrap would then kill the agent before it could save anything.
# No --new-session: the bridge has started a session already, and finds the agent's processes by it.
_NAMESPACES = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL")
_FRESH = {"/proc": "--proc", "/dev": "--dev", "/tmp": "--tmpfs"}
_MAX_SIBLINGS = 48


def bubblewrap_options(rules: PathRules) -> list[str]:
    """Sources are passed as descriptors, so that a path which is swapped for a link meanwhile leads nowhere else."""
    return [*_NAMESPACES, *_MountPlan(rules).options(), "--chdir", os.getcwd()]


def hold_locks_outside() -> None:
    """Leave inherited descriptors with a process outside, which lasts as long as the program and its children.

    They carry locks on folders. Inside, `/proc/self/fd/N/..` would lead from such a folder to the whole disk.
    """
    inherited = [int(os.path.basename(path)) for path in children("/proc/self/fd") if link_text(path)]
    inherited = [fd for fd in inherited if fd > 2]
    if not inherited:
        return
    ended, alive = os.pipe()
    if os.fork() == 0:
        for fd in (0, 1, 2, alive):
            os.close(fd)
        os.read(ended, 1)
        os._exit(0)
    for fd in (*inherited, ended):
        os.close(fd)
    os.set_inheritable(alive, True)


def hand_over_pipes(argv: list[str]) -> list[str]:
    """Keep stdin and stdout from bwrap's own processes, which would hold them open after the program closed them."""
    stdin, stdout = os.dup(0), os.dup(1)
    os.set_inheritable(stdin, True)
    os.set_inheritable(stdout, True)
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    return ["/bin/sh", "-c", f'exec "$@" <&{stdin} >&{stdout} {stdin}<&- {stdout}>&-', "sh", *argv]


class _MountPlan:
    def __init__(self, rules: PathRules) -> None:
        self._rules = rules
        self._steps = {path: [option, path] for path, option in _FRESH.items()}
        self._emptied = [] if rules.access("/") != HIDDEN else ["/"]
        for path, access in rules.rules.items():
            if access == HIDDEN:
                self._hide(path)
            else:
                self._bind(path)
            self._pin_ancestors(path)
        for link, text in rules.links.items():
            if rules.inherited_access(link) == HIDDEN:
                self._steps.setdefault(link, ["--symlink", text, link])
        for folder in rules.detours:
            if rules.access(folder) == HIDDEN:
                self._steps.setdefault(folder, ["--dir", folder])

    def options(self) -> list[str]:
        steps = [self._steps[path] for path in sorted(self._steps)]
        for option, source, *_ in steps:
            if option.endswith("-fd"):  # One that bwrap does not use would stay open inside, and lead out.
                os.set_inheritable(int(source), True)
        steps += (["--remount-ro", folder] for folder in self._emptied)
        return [word for step in steps for word in step]

    def _bind(self, path: str) -> None:
        if path in ("/proc", "/dev"):
            return
        fd = open_exactly(path)
        if fd is None:
            return
        is_writable = self._rules.access(path) == WRITE
        if is_writable and path.startswith("/dev/"):
            self._steps[path] = ["--dev-bind", path, path]
            return
        self._steps[path] = ["--bind-fd" if is_writable else "--ro-bind-fd", str(fd), path]

    def _hide(self, path: str) -> None:
        folder = os.path.dirname(path)
        if os.path.isdir(path):
            self._empty(path)
        elif self._rules.access(folder) != WRITE and 0 < len(children(folder)) <= _MAX_SIBLINGS:
            self._rebuild(folder)
        elif os.path.lexists(path):
            self._steps[path] = ["--ro-bind", os.devnull, path]

    def _empty(self, folder: str) -> None:
        self._steps[folder] = ["--tmpfs", folder]
        self._emptied.append(folder)

    def _rebuild(self, folder: str) -> None:
        """Show a folder without its hidden files. A mount over one would fall off when an editor replaces the file."""
        if folder in self._emptied:
            return
        self._empty(folder)
        for child in children(folder):
            if link_text(child):
                self._steps[child] = ["--symlink", link_text(child), child]
            elif child not in self._rules.rules and child not in self._steps:
                self._bind(child)

    def _pin_ancestors(self, path: str) -> None:
        """A mount point cannot be renamed. Otherwise an agent could move a hidden path away from its rule."""
        if path not in self._steps:
            return
        for folder in ancestors(path):
            if folder not in self._steps and self._rules.access(folder) == WRITE:
                self._bind(folder)
