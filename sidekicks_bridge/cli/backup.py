"""`sidekicks-bridge backup`."""

import os.path
import time
from pathlib import Path

from sidekicks_bridge.cli.options import ConfigOption, fail, load_or_exit
from sidekicks_bridge.config.paths import is_folder, lies_inside, locate
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.store.backup import back_up
from sidekicks_bridge.store.errors import StateError


def backup(to: str, /, *, config: ConfigOption = None) -> None:
    """Copy the state and the keys to one new file, while the bridge runs. Prints the file's path.

    To restore it, stop the bridge, move its database away, put the file in stateDir as restore.db, and start.

    Args:
        to: The new file, or a folder in which it is named after the time.
    """
    loaded = load_or_exit(config)
    target = locate(to, Path.cwd())
    if is_folder(target) or to.endswith("/"):
        target /= time.strftime("sidekicks-%Y%m%dT%H%M%SZ.db", time.gmtime())
    if refusal := _refusal(target, loaded):
        fail(refusal, 2)
    try:
        back_up(loaded.database, [loaded.state_dir / name for name in loaded.platforms], target)
    except StateError as error:
        fail(error)
    except OSError as error:
        fail(f"The backup to {target} failed: {error}")
    print(target)


def _refusal(target: Path, config: Config) -> str | None:
    """Return the reason if a backup may not be written to this path."""
    if os.path.lexists(target):
        return f"{target} exists, and a backup overwrites nothing. Give a new name, or a folder."
    if not is_folder(target.parent):
        return f"There is no folder {target.parent}. Create it first."
    if target.name == "restore.db" and lies_inside(target, config.state_dir):
        return f"The next start would take {target} for a backup to restore. Give another name."
    for agent in config.agents.values():
        if any(lies_inside(target, folder) for folder in (agent.workspace, *agent.workspaces.values())):
            return f"{target} lies inside the workspace of {agent.name}, where agents read freely. Give another place."
    return None
