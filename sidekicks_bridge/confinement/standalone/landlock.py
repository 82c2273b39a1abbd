"""Confines this process, and all that it starts, with Landlock."""

from __future__ import annotations

import errno
import os
import stat
import struct

from .kernel import call, drop_capabilities, forbid_new_privileges
from .rules import HIDDEN, WRITE, PathRules, children, is_within, open_exactly
from .seccomp import SeccompFilter
from .system import rules_with_system

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1 << 0, 1 << 1, 1 << 2, 1 << 3
_MAKE_CHAR, _MAKE_BLOCK = 1 << 6, 1 << 11
_REFER, _TRUNCATE, _IOCTL_DEV, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_TRUNCATE_ABI, _SCOPES_ABI, _NAMED_SOCKETS_ABI = 3, 6, 9
_RIGHTS_SINCE = {1: _REFER - 1, 2: _REFER, _TRUNCATE_ABI: _TRUNCATE, 5: _IOCTL_DEV, _NAMED_SOCKETS_ABI: _RESOLVE_UNIX}
_SCOPES = 0b11
"""Abstract sockets and signals."""

_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL_DEV | _RESOLVE_UNIX
_READ_RIGHTS = _EXECUTE | _READ_FILE | _READ_DIR
_WRITE_RIGHTS = ~(_MAKE_CHAR | _MAKE_BLOCK)
# /dev/pts and /dev/shm are left out: they hold the account's other terminals and its shared memory.
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx")


def kernel_abi() -> int:
    """Return the kernel's version of Landlock, or 0 if it has none."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, _ASK_VERSION)
    except OSError:
        return 0


def restrict_scopes(abi: int) -> None:
    """Close abstract sockets and signals to the outside, if the kernel can. Mounting stays possible."""
    if abi >= _SCOPES_ABI:
        _Ruleset(0, _SCOPES).enforce()


def confine(policy: dict[str, list[str]], abi: int, bridge: int) -> None:
    """`bridge` is its process id, or 0 if it runs on another machine or account."""
    if not abi:
        raise OSError(errno.ENOSYS, "the kernel has no Landlock, or it is switched off")
    handled = sum(rights for since, rights in _RIGHTS_SINCE.items() if abi >= since)
    ruleset = _Ruleset(handled, _SCOPES if abi >= _SCOPES_ABI else 0)
    # Landlock itself closes the environment, descriptors and root of outside processes in /proc.
    rules = rules_with_system(policy, ("/proc", *_resolver_folder()))
    hidden = _hidden_paths(rules)
    for path, access in rules.rules.items():
        if access != HIDDEN:
            _allow_around(ruleset, path, _WRITE_RIGHTS if access == WRITE else _READ_RIGHTS, hidden)
    for device in _DEVICES:
        ruleset.allow(device, _FILE_RIGHTS)
    seccomp = _filter_for(abi, bridge)
    ruleset.enforce()
    drop_capabilities()
    seccomp.install()


class _Ruleset:
    def __init__(self, handled: int, scopes: int) -> None:
        self._handled = handled
        attributes = struct.pack("QQQ", handled, 0, scopes)
        self._fd = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)

    def allow(self, real: str, rights: int) -> None:
        fd = open_exactly(real)
        if fd is None:
            return
        if not stat.S_ISDIR(os.fstat(fd).st_mode):
            rights &= _FILE_RIGHTS
        if rights:
            call("syscall", _ADD_RULE, self._fd, _PATH_BENEATH, struct.pack("=Qi", rights & self._handled, fd), 0)
        os.close(fd)

    def enforce(self) -> None:
        forbid_new_privileges()
        call("syscall", _RESTRICT_SELF, self._fd, 0)
        os.close(self._fd)


def _resolver_folder() -> tuple[str, ...]:
    """A resolver replaces its file in /run now and then, and a rule on the old file would not cover the new one."""
    folder = os.path.dirname(os.path.realpath("/etc/resolv.conf"))
    return (folder,) if folder.startswith("/run/") else ()


def _hidden_paths(rules: PathRules) -> list[str]:
    """Leave out missing paths where going around them would cost much: in a writable folder, or in a missing one."""

    def matters(path: str) -> bool:
        if rules.inherited_access(path) == WRITE:
            return os.path.lexists(path)
        return os.path.isdir(os.path.dirname(path))

    return [path for path, access in rules.rules.items() if access == HIDDEN and matters(path)]


def _allow_around(ruleset: _Ruleset, path: str, rights: int, hidden: list[str]) -> None:
    """Landlock cannot subtract, so a folder that holds a hidden path is granted entry by entry."""
    hidden = [each for each in hidden if is_within(each, path)]
    if not hidden:
        ruleset.allow(path, rights)
    elif path not in hidden:
        if not any(map(os.path.isdir, hidden)):  # The right to list would reach into a hidden folder.
            ruleset.allow(path, _READ_DIR)
        for child in children(path):
            _allow_around(ruleset, child, rights, hidden)


def _filter_for(abi: int, bridge: int) -> SeccompFilter:
    seccomp = SeccompFilter()
    seccomp.refuse_terminal_input()
    seccomp.refuse_account_wide_calls()
    if abi < _NAMED_SOCKETS_ABI:
        seccomp.refuse_unix_sockets()
    if abi < _SCOPES_ABI:
        seccomp.refuse_signals_to([-1, *_names_of(bridge)])
    if abi < _TRUNCATE_ABI:
        seccomp.refuse_truncation()
    return seccomp


def _names_of(pid: int) -> list[int]:
    """Return the numbers by which a signal reaches a process: those of its threads and of its group."""
    threads = [int(os.path.basename(task)) for task in children(f"/proc/{pid}/task")]
    return [*threads, -os.getpgid(pid)] if threads else []
