"""What the bridge needs to know about the agent's place. Arguments and results are plain JSON values."""

from __future__ import annotations

import os
import shutil
import sys

from .installed import InstallationFinder
from .rules import resolve_policy
from .toolchains import manager_variables


def describe_place(variables: dict[str, str]) -> tuple[str, str, str, bool]:
    """Return the operating system, this Python, bubblewrap's path if it is installed, and whether HOME is usable."""
    bubblewrap = shutil.which("bwrap", path=variables.get("PATH", os.defpath))
    home = variables.get("HOME", "")
    has_home = home != "/" and os.access(home, os.W_OK)
    return sys.platform, sys.executable, os.path.abspath(bubblewrap) if bubblewrap else "", has_home


def find_rules(variables: dict[str, str], policy: dict[str, list[str]]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the rules and the links of `PathRules`."""
    resolved = resolve_policy(policy)
    return resolved.rules, resolved.links


def find_installation(
    variables: dict[str, str], home: str, programs: list[str], arguments: list[str], untrusted: list[str]
) -> list[str]:
    finder = InstallationFinder(variables, home, untrusted)
    finder.add_toolchains()
    finder.add_files_in_variables()
    for program in programs:
        finder.add_program(program)
    for argument in arguments:
        finder.add_argument(argument)
    return finder.paths()


def find_toolchain_variables(variables: dict[str, str], home: str) -> dict[str, str]:
    return manager_variables(variables, home)
