"""`sidekicks-bridge reset-identity`."""

import sys
from getpass import getpass
from pkgutil import resolve_name

import anyio
import structlog

from sidekicks_bridge.chat.port import ChatError, Refused
from sidekicks_bridge.cli.options import ConfigOption, fail, load_or_exit
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.adapter_host import StoredAdapterHost
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.errors import StateError
from sidekicks_bridge.store.state_dir import hold_state
from sidekicks_bridge.store.store import Store


def reset_identity(*, config: ConfigOption = None, trust: str | None = None) -> None:
    """Replace the bot's Matrix signing identity with one that the bridge holds. Stop the bridge first.

    The account's password confirms it: matrix.password, or else you are asked. The account's other devices are no
    longer signed afterwards, and clients tell people that the bot's identity has changed.

    Parameters
    ----------
    trust
        Leave the bot's identity as it is, and accept this person's new one. For when no admin can write !trust.
    """
    loaded = load_or_exit(config)
    resets = {
        name: platform.reset_identity for name, (platform, _) in loaded.platforms.items() if platform.reset_identity
    }
    if not resets:
        fail("No configured platform has a signing identity.", 2)
    mask = Masker(loaded.secrets)
    # Signing in would log the advice to run this very command.
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    try:
        anyio.run(_reset, loaded, resets, mask, trust)
    except (ChatError, StateError, OSError) as error:
        fail(mask(str(error)))


async def _reset(config: Config, resets: dict[str, str], mask: Masker, trust: str | None) -> None:
    with hold_state(config.state_dir, config.database), open_database(config.database) as db:
        for name, reset in resets.items():
            platform, settings = config.platforms[name]
            adapter = resolve_name(platform.adapter)(
                settings, StoredAdapterHost(name, config.state_dir, Store(db), mask)
            )
            print(await resolve_name(reset)(adapter, _ask_password, trust))


def _ask_password() -> str:
    try:
        password = getpass("The bot's password: ") if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
    except EOFError:
        password = ""
    if not password:
        raise Refused("No password was given, and the identity is unchanged.")
    return password
