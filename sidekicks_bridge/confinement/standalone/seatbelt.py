"""Writes the profile for macOS's `sandbox-exec`."""

from __future__ import annotations

from .rules import HIDDEN, WRITE, PathRules, ancestors

_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem)
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.logd")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow file-read-metadata)
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"""
_READ = "file-read* file-map-executable"
_WRITE = "file-write* network-bind network-outbound"


def seatbelt_profile(rules: PathRules) -> str:
    """The last rule that matches wins, so parents come first."""
    lines = []
    pinned: dict[str, None] = {}
    for path, access in rules.rules.items():
        subpath = f"(subpath {_quote(path)})"
        lines.append("(deny file-read-data file-read-xattr " if access == HIDDEN else f"(allow {_READ} ")
        lines[-1] += f"{subpath})"
        lines.append(f"({'allow' if access == WRITE else 'deny'} {_WRITE} {subpath})")
        if access != HIDDEN:  # A rule that names one operation outranks any that names its family.
            lines.append(f"(allow file-read-data file-read-xattr {subpath})")
        pinned.update((folder, None) for folder in (path, *ancestors(path)) if rules.access(folder) == WRITE)
    # Rules go by path, so renaming a folder would take what it holds away from them.
    lines += (
        f"(deny file-write-unlink (require-all (literal {_quote(path)}) (vnode-type DIRECTORY)))" for path in pinned
    )
    return _BASE + "\n".join(lines) + "\n"


def _quote(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'
