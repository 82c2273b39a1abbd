"""Takes in a changed configuration, without cutting a running turn."""

import os

from sidekicks_bridge.config.load import load
from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.masking import Masker, secrets_in

_LIVE = {"users", "admins", "rooms"}


def hide_secrets(config: Config, mask: Masker) -> None:
    for secret in (*config.secrets, *secrets_in(config.env_file_values, by_shape=True), *secrets_in(os.environ)):
        mask.add(secret)


def reload(services: Services) -> str | None:
    """Gives why not, if the old settings stay."""
    try:
        config = load(services.config.path)
    except ConfigError as error:
        return str(error)
    old, new = _fixed(services.config), _fixed(config)
    added_or_removed = config.platforms.keys() ^ services.config.platforms.keys()
    if changed := sorted(added_or_removed) + [key for key in old if key in new and old[key] != new[key]]:
        return f"A change of {', '.join(changed)} needs a restart. Restart the bridge, or undo that change."
    hide_secrets(config, services.mask)
    services.config = config
    services.say.code = config.sidekicks.ui.language
    services.channels.configure(config)
    services.supervisor.configure(config)
    return None


def _fixed(config: Config) -> dict[str, object]:
    """The settings that are read only at the start, by their keys."""
    status = config.bridge.status
    accounts = {
        f"{name}.{key}": value
        for name, (_, settings) in config.platforms.items()
        for key, value in settings.model_dump(by_alias=True, exclude=_LIVE).items()
    }
    database = config.database if config.bridge.database else None  # By default it moves with stateDir.
    return {"stateDir": config.state_dir, "database": database, "status.listen": status and status.address, **accounts}
