"""Gives a room the operator's git identity and harmless settings, and none that hold a login or run a program."""

import errno
import os
import re
from pathlib import Path, PurePath

from sidekicks_bridge.homes.files import output_of
from sidekicks_bridge.homes.filtering import URL_LOGIN
from sidekicks_bridge.homes.operator import OperatorSettingsError
from sidekicks_bridge.homes.plan import HomePlan

_FILES = (".config/git/config", ".gitconfig")
_DEFAULT_FILES = (".config/git/ignore", ".config/git/attributes")
_KEPT = re.compile(
    r"(user|author|committer)\.(name|email|useconfigonly)|init\.defaultbranch|safe\.directory"
    r"|core\.(autocrlf|eol|safecrlf|whitespace|quotepath|ignorecase|precomposeunicode|filemode|longpaths|abbrev)"
    r"|pull\.(rebase|ff)|push\.(default|autosetupremote)|fetch\.prune|rebase\.auto\w+|rerere\.\w+|i18n\.\w+"
    r"|merge\.(conflictstyle|ff)|diff\.(algorithm|renames)|commit\.cleanup|http\.(.*\.)?(proxy|sslverify|version)"
    r"|url\.https?://.*\.insteadof"
)
_NAMES_A_FILE = re.compile(r"core\.(excludesfile|attributesfile)|commit\.template|http\.(.*\.)?sslcainfo")
_LFS = re.compile(r"filter\.lfs\.\w+=(true|(\S*/)?git-lfs (clean|smudge|filter-process)( --skip)?( -- %f)?)")
_CONDITION = re.compile(r"includeif\..*\.path")
_DEEPEST = 5


def add_git_settings(plan: HomePlan, home: Path) -> None:
    """Add git's files to the plan of a HOME."""
    for path in map(PurePath, _FILES):
        plan.protect(path, _rewrite(plan, home, plan.operator.locate(path), _DEEPEST))
    for path in map(PurePath, _DEFAULT_FILES):
        plan.contents.put(path, plan.operator.read(plan.operator.locate(path)))


def _rewrite(plan: HomePlan, home: Path, source: Path, depth: int) -> bytes:
    """Return the room's version of one file. Each file that it includes becomes one of the room's too."""
    operator, lines = plan.operator, []
    for key, value in _entries(plan, source):
        is_include = key == "include.path" or bool(_CONDITION.fullmatch(key))
        if is_include and depth:
            included = _rewrite(plan, home, operator.expand(value, source.parent), depth - 1)
            path = PurePath(f".config/git/included-{len(plan.protected)}")
            plan.protect(path, included)
            key = key.replace(":~/", f":{operator.path}/").replace(":./", f":{source.parent}/")
            lines.append(_line(key, str(home / path)))
        elif _NAMES_A_FILE.fullmatch(key) and operator.is_trusted(source):
            if target := plan.add_named_file(str(operator.expand(value, source.parent)), PurePath(_FILES[1])):
                lines.append(_line(key, str(target)))
        elif (_KEPT.fullmatch(key) or _LFS.fullmatch(f"{key}={value}")) and not URL_LOGIN.search(key):
            if not key.endswith(".proxy"):
                lines.append(_line(key, value))
            elif plan.keeps_proxies:
                lines.append(_line(key, re.sub(r"[^/]*@", "", value)))
    return os.fsencode("".join(lines))


def _entries(plan: HomePlan, source: Path) -> list[tuple[str, str]]:
    if not plan.operator.resolve(source)[1]:
        return []
    try:
        listing = output_of(plan.operator.runtime, ["git", "config", "--file", str(source), "--list", "-z"])
    except FileNotFoundError:  # Without git, nothing needs them.
        return []
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        raise OperatorSettingsError(f"{source} cannot be read: {error.strerror}.") from None
    entries = (entry.partition("\n") for entry in os.fsdecode(listing).split("\0")[:-1])
    return [(key, value if has_value else "true") for key, has_value, value in entries]


def _line(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    header = f"{section} {_quoted(subsection)}" if subsection else section
    return f"[{header}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
