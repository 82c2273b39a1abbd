"""Makes a bridge choose one way of confinement, as a machine that lacks the other would."""

import shutil

import pytest

BACKENDS = ["bubblewrap", "Landlock"]


def path_for(backend, folder):
    """A PATH on which the bridge finds only that backend working. For Landlock, `bwrap` fails as it does in Docker."""
    if backend == "bubblewrap":
        if not shutil.which("bwrap", path="/usr/bin:/bin"):
            pytest.skip("bubblewrap is not installed")
        return "/usr/bin:/bin"
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    (folder / "bin/bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    (folder / "bin/bwrap").chmod(0o755)
    return f"{folder}/bin:/usr/bin:/bin"
