"""The parts of the operating system that every confined program may read."""

from __future__ import annotations

import os
import sys

from .rules import HIDDEN, PathRules, children, resolve_policy

_LINUX = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc"),
    *("/nix/store", "/gnu/store", "/run/current-system", "/var/lib/ca-certificates"),
    *("/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm/transparent_hugepage"),
    *("/etc/resolv.conf", "/etc/hosts", "/etc/localtime"),  # They may be links that lead out of /etc.
)
_MACOS = (
    *("/usr", "/bin", "/sbin", "/etc", "/nix/store", "/Applications/Xcode.app"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes"),
    *("/Library/Apple", "/Library/Developer", "/Library/Frameworks", "/Library/Java", "/Library/Preferences"),
    *("/var/db/dyld", "/var/db/timezone", "/var/db/xcode_select_link", "/var/select", "/etc/resolv.conf"),
)
_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssl/private", "/etc/krb5.keytab")


def system_paths() -> tuple[str, ...]:
    return _MACOS if sys.platform == "darwin" else _LINUX


def rules_with_system(policy: dict[str, list[str]], more: tuple[str, ...] = ()) -> PathRules:
    """Add the system to a policy, without /run and without the secrets that an account such as root can read."""
    host_keys = [path for path in children("/etc/ssh") if path.endswith("_key")]
    secrets = [path for path in (*_SECRETS, *host_keys) if os.access(path, os.R_OK)]
    return resolve_policy({**policy, HIDDEN: [*policy[HIDDEN], *secrets, "/run"]}, (*system_paths(), *more))
