"""Reads a changed configuration, and decides whether a running bridge can take it."""

import os

from sidekicks_bridge.config.load import load
from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.masking import Masker, secrets_in

_RELOADABLE_PLATFORM_KEYS = {"users", "admins", "rooms"}


class ReloadRefused(Exception):
    """The new configuration is invalid, or needs a restart. The text says which."""


def hide_secrets(config: Config, mask: Masker) -> None:
    """Mask the secrets of the configuration, the secrets file and the environment from now on."""
    for secret in (*config.secrets, *secrets_in(config.env_file_values, by_shape=True), *secrets_in(os.environ)):
        mask.add(secret)


def load_again(old: Config) -> Config:
    """Return the configuration as the files now have it, or raise `ReloadRefused`."""
    try:
        new = load(old.path)
    except ConfigError as error:
        raise ReloadRefused(str(error)) from error
    before, after = _read_only_at_start(old), _read_only_at_start(new)
    changed = sorted(new.platforms.keys() ^ old.platforms.keys())
    changed += [key for key in before if key in after and before[key] != after[key]]
    if changed:
        keys = ", ".join(changed)
        raise ReloadRefused(f"A change of {keys} needs a restart. Restart the bridge, or undo that change.")
    return new


def _read_only_at_start(config: Config) -> dict[str, object]:
    """Return the settings that a reload cannot change, by their keys."""
    status = config.bridge.status
    accounts = {
        f"{name}.{key}": value
        for name, (_, settings) in config.platforms.items()
        for key, value in settings.model_dump(by_alias=True, exclude=_RELOADABLE_PLATFORM_KEYS).items()
    }
    database = config.database if config.bridge.database else None  # By default it moves with stateDir.
    return {"stateDir": config.state_dir, "database": database, "status.listen": status and status.address, **accounts}
