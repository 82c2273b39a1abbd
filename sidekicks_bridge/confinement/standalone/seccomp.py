"""A seccomp filter, for what the kernel's version of Landlock leaves open."""

from __future__ import annotations

import ctypes
import errno
import os
import struct

from .kernel import call, forbid_new_privileges

# For each machine: its AUDIT_ARCH value, and its column in `_NUMBERS`.
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1), "riscv64": (0xC00000F3, 1)}
_NUMBERS = {
    "add_key": (248, 217),
    "fcntl": (72, 25),
    "io_uring_setup": (425, 425),
    "ioctl": (16, 29),
    "keyctl": (250, 219),
    "kill": (62, 129),
    "open": (2, None),
    "openat": (257, 56),
    "openat2": (437, 437),
    "pidfd_send_signal": (424, 424),
    "prlimit64": (302, 261),
    "request_key": (249, 218),
    "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "tgkill": (234, 131),
    "tkill": (200, 130),
    "truncate": (76, 45),
}
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _FAIL, _KILL = 0x7FFF0000, 0x00050000, 0x80000000
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_X32_CALLS = 0x40000000
_WORD = 0xFFFFFFFF
_SET_SECCOMP, _FILTER_MODE = 22, 2

_AF_UNIX, _AF_VSOCK = 1, 40
_SOCK_DGRAM, _SOCK_RAW, _SOCKET_TYPE = 2, 3, 0xF
_TIOCSTI, _TIOCLINUX, _FIOSETOWN, _SIOCSPGRP = 0x5412, 0x541C, 0x8901, 0x8902
_F_SETOWN, _F_SETOWN_EX = 8, 15


class SeccompFilter:
    """Collects refusals of system calls, and then installs them for this process and all that it starts."""

    def __init__(self) -> None:
        machine = os.uname().machine
        if machine not in _MACHINES:
            raise OSError(errno.ENOSYS, f"there is no seccomp filter for {machine}")
        architecture, self._column = _MACHINES[machine]
        # Another architecture numbers its calls differently, and would pass every rule.
        self._program = [
            _instruction(_LOAD, _ARCHITECTURE_AT),
            _instruction(_IF_EQUAL, architecture, skip_if_true=1),
            _instruction(_RETURN, _KILL),
            _instruction(_LOAD, _NUMBER_AT),
            _instruction(_IF_AT_LEAST, _X32_CALLS, skip_if_false=1),
            _instruction(_RETURN, _FAIL | errno.ENOSYS),
        ]

    def refuse_terminal_input(self) -> None:
        """Typing into the operator's terminal would run commands outside."""
        self._refuse_values("ioctl", 1, [_TIOCSTI, _TIOCLINUX])

    def refuse_account_wide_calls(self) -> None:
        """Close the account's keyrings, other processes' limits, and io_uring, whose operations no filter sees."""
        for name in ("add_key", "keyctl", "request_key", "io_uring_setup"):
            self._refuse(name, errno.ENOSYS)
        own_process_only = [_instruction(_LOAD, _ARGUMENTS_AT), _instruction(_IF_EQUAL, 0, skip_if_true=1)]
        self._add("prlimit64", [*own_process_only, _instruction(_RETURN, _FAIL | errno.EPERM)])

    def refuse_unix_sockets(self) -> None:
        """Stream pairs stay allowed. One end of a datagram pair could still send to any named socket."""
        self._refuse_values("socket", 0, [_AF_UNIX])
        self._refuse_values("socketpair", 1, [_SOCK_DGRAM, _SOCK_RAW], _SOCKET_TYPE)

    def refuse_virtual_machine_sockets(self) -> None:
        """They lead to a virtual machine's host from any network namespace. io_uring could open one unseen."""
        self._refuse_values("socket", 0, [_AF_VSOCK])
        self._refuse("io_uring_setup", errno.ENOSYS)

    def refuse_signals_to(self, targets: list[int]) -> None:
        """`targets` are as `kill` takes them. Calls that name their target in memory are refused altogether."""
        for name in ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo"):
            self._refuse_values(name, 0, targets)
        self._refuse("pidfd_send_signal", errno.ENOSYS)
        self._refuse_values("fcntl", 1, [_F_SETOWN, _F_SETOWN_EX])
        self._refuse_values("ioctl", 1, [_FIOSETOWN, _SIOCSPGRP])

    def refuse_truncation(self) -> None:
        """Refuse the ways to empty a file without opening it for writing."""
        self._refuse("truncate", errno.EPERM)
        self._refuse("openat2", errno.ENOSYS)
        for name, flags_at in (("open", 1), ("openat", 2)):
            self._refuse_values(name, flags_at, [os.O_TRUNC, os.O_TRUNC | os.O_ACCMODE], os.O_TRUNC | os.O_ACCMODE)

    def install(self) -> None:
        program = [*self._program, _instruction(_RETURN, _ALLOW)]
        code = ctypes.create_string_buffer(b"".join(program))
        forbid_new_privileges()
        call("prctl", _SET_SECCOMP, _FILTER_MODE, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)

    def _refuse(self, name: str, error: int) -> None:
        self._add(name, [_instruction(_RETURN, _FAIL | error)])

    def _refuse_values(self, name: str, argument: int, values: list[int], mask: int = _WORD) -> None:
        """Only an argument's low 32 bits are compared, since the kernel ignores the rest in these calls."""
        load = [_instruction(_LOAD, _ARGUMENTS_AT + 8 * argument), _instruction(_AND, mask)]
        for value in values:
            matches = _instruction(_IF_EQUAL, value & _WORD, skip_if_false=1)
            self._add(name, [*load, matches, _instruction(_RETURN, _FAIL | errno.EPERM)])

    def _add(self, name: str, body: list[bytes]) -> None:
        number = _NUMBERS[name][self._column]
        if number is not None:
            is_this_call = _instruction(_IF_EQUAL, number, skip_if_false=len(body))
            self._program += [_instruction(_LOAD, _NUMBER_AT), is_this_call, *body]


def _instruction(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)
