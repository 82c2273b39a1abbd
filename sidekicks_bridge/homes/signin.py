"""Runs an agent's own sign-in, and moves the login to its login folder."""

import shlex
import stat
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from sidekicks_bridge.agents.catalog import recognise
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.homes import formats
from sidekicks_bridge.homes.files import files_in, kind_of, read_whole, remove
from sidekicks_bridge.homes.filtering import filter_settings
from sidekicks_bridge.homes.layout import LoginLayout, SettingsRule, layout_of
from sidekicks_bridge.homes.logins import login_folder, operator_variables
from sidekicks_bridge.homes.setup import prepare_home
from sidekicks_bridge.runtimes.environment import matching
from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.runtimes.runtime import Runtime

_FOR_A_PERSON = ("TERM*", "COLORTERM", "NO_COLOR", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "*BROWSER", "SSH_TTY")
# A login that went to the desktop's keyring would be out of a confined agent's reach.
_NO_KEYRING = {"DBUS_SESSION_BUS_ADDRESS": "disabled:", "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}


class LoginRefused(Exception):
    """This agent cannot be signed in by the bridge. The message says what to do instead."""


class LoginFailed(Exception):
    """The agent's sign-in ran, and left no login."""


def sign_in(config: Config, agent_name: str, more_args: Sequence[str], show: Callable[[str], None]) -> Path:
    """Sign an agent in on this terminal, and return its login folder. An earlier login stays if that fails.

    The sign-in runs in a HOME of its own, which is deleted. It never sees the login folder, where agents can write.
    """
    launch, login = _launch(config, agent_name)
    argv = [*_command(launch, login), *more_args]
    folder = login_folder(config, agent_name)
    for made in (config.state_dir, folder.parent):
        made.mkdir(0o700, parents=True, exist_ok=True)
    variables = operator_variables(launch)
    runtime = LocalRuntime(launch.offered, {})
    with TemporaryDirectory(prefix=".signing-in-", dir=folder.parent) as temporary:
        home = Path(temporary)
        prepared = prepare_home(runtime, launch.known, Path(variables["HOME"]), variables, home, home / "no-login")
        _force_settings(home, login)
        before = _states(runtime, home, login)
        own = matching(launch.offered, _FOR_A_PERSON) | _without_keys(launch) | _NO_KEYRING | prepared.variables
        if login.note:
            show(login.note)
        _run(argv, home, dict(runtime.command(argv, home, own).env))
        new = [name for name, state in _states(runtime, home, login).items() if state and state != before[name]]
        if not new:
            raise LoginFailed(f"`{shlex.join(argv)}` saved no login. Nothing was changed.")
        folder.mkdir(0o700, exist_ok=True)
        with runtime.open(folder) as saved:
            for name in new:
                _move(runtime, home / name, saved, login.files[name], merges=login.merges)
    return folder


def _launch(config: Config, name: str) -> tuple[AgentLaunch, LoginLayout]:
    if name not in config.agents:
        raise LoginRefused(f"There is no agent named {name}. Choose one of: {', '.join(config.agents)}.")
    launch = AgentLaunch(config.agents[name], config)
    known, place, login = launch.known, launch.agent.place, layout_of(launch.known).login
    if not launch.agent.confined:
        raise LoginRefused(f"{name} has `confine: false`, so it uses its account's own login. Sign in there as usual.")
    if place.kind != "local":
        raise LoginRefused(
            f"{name} runs elsewhere ({place.kind} {place.name}), and this command signs in only local agents. "
            "Give it a key or token in its `env`, or set `confine: false` and sign in there."
        )
    if not (known and login):
        keys = " or ".join(known.keys) if known and known.keys else "its API key"
        raise LoginRefused(
            f"The bridge knows no sign-in for {name}. Give it {keys} in its `env`, "
            "or set `confine: false` so that it uses your own login."
        )
    return launch, login


def _command(launch: AgentLaunch, login: LoginLayout) -> list[str]:
    """Return the agent's own line, with any launcher such as npx, and with the sign-in's arguments for its own."""
    agent = launch.agent
    call = recognise(agent.command, agent.args)[1]
    line = [agent.command, *agent.args]
    start = line[: len(line) - len(call.args)] if call.takes_args else [call.program]
    if login.program:
        start[-1] = str(PurePath(start[-1]).with_name(login.program))
    return [*start, *login.args]


def _without_keys(launch: AgentLaunch) -> dict[str, str]:
    """With a key in a variable, an agent would see no need to sign in."""
    keys = launch.known.keys if launch.known else ()
    return {name: value for name, value in launch.variables().items() if name not in keys}


def _force_settings(home: Path, login: LoginLayout) -> None:
    for name, forced in login.settings.items():
        rule = SettingsRule.model_validate({"path": name, "format": formats.format_of(name)})
        settings = formats.parse((home / name).read_bytes(), rule.format)
        (home / name).write_bytes(formats.dump(filter_settings(settings, rule, forced), rule.format))


def _run(argv: list[str], home: Path, variables: dict[str, str]) -> None:
    try:
        status = subprocess.run(argv, cwd=home, env=variables).returncode
    except OSError as error:
        raise LoginFailed(f"{argv[0]} cannot be started: {error.strerror}. Install it, or fix `command`.") from None
    if status:
        raise LoginFailed(f"`{shlex.join(argv)}` ended with status {status}. Nothing was changed.")


def _states(runtime: LocalRuntime, home: Path, login: LoginLayout) -> dict[str, list[tuple[PurePath, int]]]:
    """Return, for each place where a login may land, its files and when they were written."""
    states: dict[str, list[tuple[PurePath, int]]] = {}
    for name in login.files:
        states[name] = []
        with suppress(FileNotFoundError), runtime.open((home / name).parent) as folder:
            states[name] = [(path, seen.st_mtime_ns) for path, seen in files_in(folder, PurePath(name).name)]
    return states


def _move(runtime: Runtime, source: Path, saved: Folder, name: str, *, merges: bool) -> None:
    if merges and kind_of(saved, name) == stat.S_IFREG:
        with suppress(ValueError):
            earlier = formats.parse(read_whole(saved, name), "json")
            source.write_bytes(formats.dump(earlier | formats.parse(source.read_bytes(), "json"), "json"))
    source.chmod(0o700 if source.is_dir() else 0o600)
    if source.is_dir() or kind_of(saved, name) == stat.S_IFDIR:
        remove(saved, name)
    with runtime.open(source.parent) as folder:
        folder.rename(source.name, saved, name)
