"""`python -m tests.interop [NAME...]`: installs agents and clients, then runs this folder's tests on them, confined."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.interop.install import PACKAGES, ROOT, install
from tests.interop.namespace import confined


def main(names):
    if unknown := [name for name in names if name not in PACKAGES]:
        raise SystemExit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(PACKAGES)}.")
    # The project's own options ignore this folder.
    command = confined([sys.executable, "-m", "pytest", "-v", "-o", "addopts=--import-mode=importlib", "tests/interop"])
    install(names)
    with tempfile.TemporaryDirectory(prefix="interop-home-") as home:
        return subprocess.run(command, cwd=ROOT.parent, env=environment(names, home)).returncode


def environment(names, home):
    return {
        "HOME": home,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        "LANG": "C.UTF-8",
        "INTEROP_AGENTS": " ".join(names),
        "PYTEST_ADDOPTS": os.environ.get("PYTEST_ADDOPTS", ""),
    }


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(PACKAGES)))
