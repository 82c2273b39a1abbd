"""The Linux system calls that Python has no function for."""

from __future__ import annotations

import ctypes
import os
import struct

_NO_NEW_PRIVILEGES = 38
_CAPABILITIES_VERSION = 0x20080522
_CAP_DAC_OVERRIDE, _CAP_FOWNER = 1 << 1, 1 << 3

_libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *args: object) -> int:
    """Call a function of the C library, and raise `OSError` if it fails."""
    result: int = getattr(_libc, function)(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def forbid_new_privileges() -> None:
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)


def drop_capabilities() -> None:
    """Leave root only the use of other accounts' files, as in a workspace that is mounted into a container."""
    header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITIES_VERSION, 0))
    held = ctypes.create_string_buffer(24)
    call("capget", header, held)
    kept = struct.unpack("6I", held.raw)[1] & (_CAP_DAC_OVERRIDE | _CAP_FOWNER)
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))
