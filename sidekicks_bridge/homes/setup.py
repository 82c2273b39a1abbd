"""Fills a room's HOME before its agent starts."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from string import Template

from sidekicks_bridge.agents.catalog import KnownAgent
from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.homes import formats
from sidekicks_bridge.homes.contents import write_contents
from sidekicks_bridge.homes.endpoints import EndpointLayout, endpoint_layout
from sidekicks_bridge.homes.files import files_in, read_whole, restore_access
from sidekicks_bridge.homes.filtering import secrets_of
from sidekicks_bridge.homes.git import add_git_settings
from sidekicks_bridge.homes.keys import KeyOptions, ModelAccess, keep_keys
from sidekicks_bridge.homes.layout import LoginLayout, layout_of
from sidekicks_bridge.homes.operator import OperatorHome
from sidekicks_bridge.homes.plan import HomePlan
from sidekicks_bridge.homes.setting_values import AgentSettingsSet
from sidekicks_bridge.runtimes.runtime import Runtime

_LARGEST_LOGIN = 2**18


@dataclass(frozen=True, slots=True)
class PreparedHome:
    """What an agent needs in order to use its HOME."""

    policy: Policy
    variables: dict[str, str]
    """To add to the agent's own, or to override them. HOME is among them."""
    secrets: tuple[str, ...] = field(repr=False)
    """The values of its login, and the keys in its settings."""
    models: ModelAccess


def prepare_home(
    runtime: Runtime,
    known: KnownAgent | None,
    operator_home: Path,
    variables: Mapping[str, str],
    home: Path,
    login_folder: Path,
    untrusted: Iterable[Path] = (),
    keys: KeyOptions | None = None,
    *,
    keeps_proxies: bool = True,
) -> PreparedHome:
    """Rewrite the HOME's settings from the operator's, and link the login. Conversations and memory stay.

    `variables` are the operator's environment with the agent's own. `untrusted` are the folders that any agent can
    write, such as workspaces: a skill may be linked from there, but nothing in them can widen what the agent reads.
    With `keys`, API keys in its variables and settings are replaced by placeholders where that can be done.
    It blocks, and fails with `OSError`: for a broken file of the operator's, with an `OperatorSettingsError`.
    """
    layout = layout_of(known)
    saved = saved_logins(runtime, layout.login, login_folder)
    # Without a login, rooms share no folder.
    login = layout.login if saved else None
    plan = HomePlan(
        OperatorHome(runtime, layout, operator_home, variables, untrusted), layout, keeps_proxies=keeps_proxies
    )
    for name in layout.login.files if layout.login else ():
        plan.contents.put(PurePath(name), None)
    add_git_settings(plan, home)
    plan.add_layout(login.settings if login else {})
    added = {name: value for name, value in layout.overrides.items() if name in variables} | layout.variables
    if login:
        added |= login.variables
        plan.secrets += _login_secrets(runtime, login_folder, saved)
    if login and not login.variables:
        for name, saved_name in login.files.items():
            if saved_name in saved:
                plan.contents.put(PurePath(name), login_folder / saved_name)
                plan.protected = [path for path in plan.protected if path != PurePath(name)]
                plan.settings.pop(name, None)
    models = ModelAccess()
    if keys:
        models = _keep_keys(plan, endpoint_layout(known), keys, has_login=bool(login))
    if not keeps_proxies:
        plan.drop_proxies()
    try:
        write_contents(runtime, home, plan.contents)
    except OSError:
        restore_access(runtime, home)
        write_contents(runtime, home, plan.contents)
    policy = Policy(
        read=tuple(dict.fromkeys(plan.readable)),
        write=(home, login_folder) if login else (home,),
        protected=tuple(home / path for path in plan.protected),
    )
    filled = {name: Template(value).substitute(home=home, login=login_folder) for name, value in added.items()}
    return PreparedHome(policy, {"HOME": str(home), **filled}, tuple(dict.fromkeys(plan.secrets)), models)


def _keep_keys(plan: HomePlan, layout: EndpointLayout, options: KeyOptions, *, has_login: bool) -> ModelAccess:
    settings = AgentSettingsSet(options.variables, plan.settings, layout.variable_tables)
    models = keep_keys(layout, settings, options, has_login=has_login)
    for name, changed in settings.changed_files().items():
        plan.change_settings(name, changed)
    models.replaced = settings.changed_variables()
    return models


def saved_logins(runtime: Runtime, login: LoginLayout | None, login_folder: Path) -> list[str]:
    """Return the names of the logins that the folder holds."""
    if not login or not runtime.first_existing([login_folder]):
        return []
    with runtime.open(login_folder) as folder:
        return [name for name in folder.names() if name in login.files.values()]


def _login_secrets(runtime: Runtime, login_folder: Path, names: list[str]) -> Iterator[str]:
    with runtime.open(login_folder) as folder:
        for name in names:
            # The agents write here, so it may hold anything.
            with suppress(OSError, ValueError):
                for path, _ in files_in(folder, name, depth=3):
                    with folder.enter(*path.parent.parts) as parent:
                        data = read_whole(parent, path.name, _LARGEST_LOGIN)
                    yield from secrets_of(formats.parse(data, formats.format_of(path.name)), by_shape=True)
