"""Settings that cancel the programs which a repository's own configuration names for file contents. Pure.

An agent that may edit files can write that configuration. The account's and the system's are the operator's.
"""

import re

from sidekicks_bridge.workspace.errors import WorkspaceError

KEYS = (
    r"^(filter\..*\.(clean|smudge|process|required)"
    # git-lfs reads these, and runs what they name.
    r"|lfs\.(extension\..*\.(clean|smudge)|customtransfer\..*\.(path|args))"
    r"|credential\.(.*\.)?helper|core\.(sshcommand|askpass))$"
)
_OPERATORS = ("system", "global", "command")
_LFS = re.compile(r"filter\.lfs\.\w+=(true|git-lfs (clean|smudge|filter-process)( --skip)?( -- %f)?)")
"""What `git lfs install --local` writes."""


def cancelling(listing: str) -> tuple[str, ...]:
    """From `git config --show-scope -z --get-regexp KEYS`. Each key is emptied, then given its trusted values again."""
    fields = listing.split("\0")
    trusted, doubted = [], {}
    for scope, entry in zip(fields[::2], fields[1::2], strict=False):
        key, has_value, value = entry.partition("\n")
        setting = f"{key}={value}" if has_value else key
        if scope in _OPERATORS or _LFS.fullmatch(setting):
            trusted.append((key, setting))
        elif "=" in key:  # On git's command line, it would end the key.
            raise WorkspaceError("the repository's configuration names a program that cannot be switched off")
        else:
            doubted[key] = f"{key}="
    return (*doubted.values(), *(setting for key, setting in trusted if key in doubted))
