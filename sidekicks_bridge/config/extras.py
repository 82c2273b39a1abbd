"""What to tell someone whose installation lacks an extra."""

import shlex
import sys


def how_to_install(extra: str) -> str:
    """Return the command that installs an extra.

    It names the bridge's own Python. There pip finds the bridge installed, whatever it came from, and adds only what is
    missing.
    """
    return shlex.join([sys.executable, "-m", "pip", "install", f"sidekicks-bridge[{extra}]"])
