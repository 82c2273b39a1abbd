"""Builds the settings that switch off the filters and merge drivers which a repository's own configuration names.

An agent that may edit files can write that configuration. The account's and the system's are the operator's.
"""

import re

from sidekicks_bridge.workspace.errors import WorkspaceError

KEYS = (
    r"^(filter\..*\.(clean|smudge|process|required)|merge\..*\.driver"
    # git-lfs reads these, and runs what they name.
    r"|lfs\.(extension\..*\.(clean|smudge)|customtransfer\..*\.(path|args))"
    r"|credential\.(.*\.)?helper|core\.(sshcommand|askpass))$"
)
TRUSTED_SCOPES = ("system", "global", "command")
_LFS = re.compile(r"filter\.lfs\.\w+=(true|git-lfs (clean|smudge|filter-process)( --skip)?( -- %f)?)")
"""What `git lfs install --local` writes."""


def cancelling_settings(listing: str) -> tuple[str, ...]:
    """Return settings that empty each untrusted key, and then give it its trusted values again.

    `listing` is the output of `git config --show-scope -z --get-regexp KEYS`.
    """
    fields = listing.split("\0")
    trusted = []
    untrusted = {}
    for scope, entry in zip(fields[::2], fields[1::2], strict=False):
        key, has_value, value = entry.partition("\n")
        setting = f"{key}={value}" if has_value else key
        if scope in TRUSTED_SCOPES or _LFS.fullmatch(setting):
            trusted.append((key, setting))
        elif "=" in key:  # On git's command line, it would end the key.
            raise WorkspaceError("the repository's configuration names a program that cannot be switched off")
        else:
            # An empty merge driver would succeed, and drop the other side's changes.
            untrusted[key] = f"{key}=false" if key.startswith("merge.") else f"{key}="
    return (*untrusted.values(), *(setting for key, setting in trusted if key in untrusted))
