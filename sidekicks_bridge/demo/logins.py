"""Gives the demo's agents the logins that the bridge keeps. The rest of the demo's state is thrown away."""

import shlex
from pathlib import Path

import platformdirs
from anyio import to_thread

from sidekicks_bridge.chat.demo import DemoError
from sidekicks_bridge.config.load import APP, load
from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.homes.login_status import agents_without_login
from sidekicks_bridge.homes.signin import LoginFailed, LoginRefused, sign_in


async def prepare_logins(bridge: Path, state_dir: Path, user_config: Config | None, login: str | None) -> list[str]:
    """Link the demo's state to the lasting logins, and sign in `login`. Return advice for agents that have none.

    A login is linked and never copied, since an agent's refresh would end the other copy.
    """
    lasting_state = user_config.state_dir if user_config else platformdirs.user_state_path(APP)
    try:
        _link_logins(state_dir, lasting_state, create=login is not None)
        config = load(bridge)
        if login is not None:
            await to_thread.run_sync(sign_in, config, login.removeprefix("@"), (), print)
        without_login = agents_without_login(config)
    except (ConfigError, LoginFailed, LoginRefused, OSError) as error:
        raise DemoError(str(error)) from error
    option = f" -c {shlex.quote(str(user_config.path))}" if user_config else ""
    return [
        f"@{name} has no API key in the environment, and a confined agent does not get your own login. "
        f"If it says that it is not signed in, quit and run `sidekicks-bridge demo{option} --login {name}`."
        for name in without_login
    ]


def _link_logins(state_dir: Path, lasting_state: Path, *, create: bool) -> None:
    logins = lasting_state / "logins"
    if create:
        for folder in (lasting_state, logins):
            folder.mkdir(0o700, parents=True, exist_ok=True)
    if logins.is_dir():
        state_dir.mkdir(0o700)
        (state_dir / "logins").symlink_to(logins)
