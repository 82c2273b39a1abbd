"""What to tell someone whose installation lacks an extra."""

import shlex
import sys


def how_to_install(extra: str) -> str:
    """By the bridge's own Python, in which pip finds it installed, from wherever, and adds only what is missing."""
    return shlex.join([sys.executable, "-m", "pip", "install", f"sidekicks-bridge[{extra}]"])
