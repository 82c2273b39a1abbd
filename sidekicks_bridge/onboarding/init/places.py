"""Where agents work, and where secrets and state lie out of their reach."""

import os
import subprocess
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import platformdirs

from sidekicks_bridge.config.load import APP
from sidekicks_bridge.config.paths import lies_inside
from sidekicks_bridge.onboarding.changes import DEFAULT_WORKSPACE
from sidekicks_bridge.onboarding.terminal import Terminal, folder_at


@dataclass(frozen=True, slots=True)
class Private:
    secrets: Path
    state: Path | None
    """None for the default."""


def choose_workspace(folder: Path, person: Terminal) -> Path:
    """`folder` is the configuration's. A repository that holds the home folder's settings is not proposed."""
    top = _git(Path.cwd(), "rev-parse", "--show-toplevel")
    proposed = Path(top) if top and not _exposes([Path(top)], *_usual()) else folder / DEFAULT_WORKSPACE
    return person.ask("workspace", "The folder in which agents work, and read freely", folder_at, str(proposed))


def can_have_worktrees(workspace: Path) -> bool:
    """A folder that is not committed would be missing from each of them."""
    return _git(workspace, "rev-parse", "--verify", "HEAD:./") is not None


def choose_private(workspaces: list[Path], person: Terminal) -> Private:
    def outside(answer: str) -> Private:
        folder = folder_at(answer)
        if _exposes(workspaces, folder):
            raise ValueError(f"{folder} lies inside a workspace, where agents read freely.")
        return Private(_unused(folder), folder / "state")

    settings, state = _usual()
    if person.given("private-dir") is None and not _exposes(workspaces, settings, state):
        return Private(_unused(settings), None)
    question = "A folder for secrets and state, outside every workspace (the usual ones lie inside one)"
    return person.ask("private-dir", question, outside)


def _usual() -> tuple[Path, Path]:
    return platformdirs.user_config_path(APP), platformdirs.user_state_path(APP)


def _exposes(workspaces: list[Path], *folders: Path) -> bool:
    return any(lies_inside(folder, workspace) for folder in folders for workspace in workspaces)


def _unused(folder: Path) -> Path:
    names = (f"secrets{f'-{number}' * (number > 1)}.env" for number in count(1))
    return next(folder / name for name in names if not os.path.lexists(folder / name))


def _git(folder: Path, *args: str) -> str | None:
    try:
        done = subprocess.run(["git", *args], cwd=folder, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout).removesuffix("\n")
