"""Chooses the agents' workspace, and folders for secrets and state that are out of their reach."""

import os
import subprocess
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

import platformdirs

from sidekicks_bridge.config.load import APP
from sidekicks_bridge.config.paths import lies_inside
from sidekicks_bridge.onboarding.file_transaction import DEFAULT_WORKSPACE
from sidekicks_bridge.onboarding.prompter import TerminalPrompter, parse_folder


@dataclass(frozen=True, slots=True)
class PrivatePaths:
    """The secrets file and the state folder, both outside every workspace."""

    secrets: Path
    state: Path | None
    """None for the default state folder."""


def choose_workspace(config_folder: Path, prompter: TerminalPrompter) -> Path:
    """Ask for the workspace. Propose the current repository, unless the user's settings or state lie in it."""
    repository = _git(Path.cwd(), "rev-parse", "--show-toplevel")
    if repository and not _any_inside([Path(repository)], *_default_folders()):
        proposed = Path(repository)
    else:
        proposed = config_folder / DEFAULT_WORKSPACE
    return prompter.ask("workspace", "The folder in which agents work, and read freely", parse_folder, str(proposed))


def can_have_worktrees(workspace: Path) -> bool:
    """Return whether the folder is committed. One that is not would be missing from every worktree."""
    return _git(workspace, "rev-parse", "--verify", "HEAD:./") is not None


def choose_private_paths(workspaces: list[Path], prompter: TerminalPrompter) -> PrivatePaths:
    def outside(answer: str) -> PrivatePaths:
        folder = parse_folder(answer)
        if _any_inside(workspaces, folder):
            raise ValueError(f"{folder} lies inside a workspace, where agents read freely.")
        return PrivatePaths(_unused_secrets_path(folder), folder / "state")

    settings, state = _default_folders()
    if prompter.given("private-dir") is None and not _any_inside(workspaces, settings, state):
        return PrivatePaths(_unused_secrets_path(settings), None)
    question = "A folder for secrets and state, outside every workspace (the usual ones lie inside one)"
    return prompter.ask("private-dir", question, outside)


def _default_folders() -> tuple[Path, Path]:
    return platformdirs.user_config_path(APP), platformdirs.user_state_path(APP)


def _any_inside(workspaces: list[Path], *folders: Path) -> bool:
    return any(lies_inside(folder, workspace) for folder in folders for workspace in workspaces)


def _unused_secrets_path(folder: Path) -> Path:
    names = chain(["secrets.env"], (f"secrets-{number}.env" for number in count(2)))
    return next(folder / name for name in names if not os.path.lexists(folder / name))


def _git(folder: Path, *args: str) -> str | None:
    try:
        done = subprocess.run(["git", *args], cwd=folder, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout).removesuffix("\n")
