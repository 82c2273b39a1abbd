"""Takes in a changed configuration, without cutting a running turn."""

import os

from sidekicks_bridge.config.faults import ConfigError
from sidekicks_bridge.config.load import load
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.masking import Masker, secrets_in


def hide_secrets(config: Config, mask: Masker) -> None:
    for secret in (*config.secrets, *secrets_in(config.env_file_values, by_shape=True), *secrets_in(os.environ)):
        mask.add(secret)


def reload(services: Services) -> str | None:
    """Gives why not, if the old settings stay."""
    try:
        config = load(services.config.path)
    except ConfigError as error:
        return str(error)
    if _fixed(config) != _fixed(services.config):
        return "The state's place, or a platform's account or limits, changed. That needs a restart."
    hide_secrets(config, services.mask)
    services.config = config
    services.say.code = config.sidekicks.ui.language
    services.channels.configure(config)
    services.supervisor.configure(config)
    return None


def _fixed(config: Config) -> object:
    accounts = {
        name: settings.model_dump(exclude={"users", "admins", "rooms"})
        for name, (_, settings) in config.platforms.items()
    }
    return config.state_dir, config.database, accounts
