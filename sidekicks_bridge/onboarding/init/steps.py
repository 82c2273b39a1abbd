"""The steps of `init`. It asks every question first, and writes only then."""

import json
import os
import shlex
from functools import partial
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

import platformdirs

from sidekicks_bridge.chat.onboarding import PlatformSection
from sidekicks_bridge.config.load import APP, load
from sidekicks_bridge.config.paths import exists, locate, real
from sidekicks_bridge.config.platforms import installed_platforms
from sidekicks_bridge.config.schema import schemas
from sidekicks_bridge.onboarding.file_transaction import FileTransaction, file_transaction
from sidekicks_bridge.onboarding.init import existing_file, file_contents, folders
from sidekicks_bridge.onboarding.init.agent_selection import choose_agents
from sidekicks_bridge.onboarding.init.confinement import announce_confinement, offer_logins
from sidekicks_bridge.onboarding.init.forge import offer_forge
from sidekicks_bridge.onboarding.init.team import PlannedTeam
from sidekicks_bridge.onboarding.prompter import OnboardingError, TerminalPrompter, one_of
from sidekicks_bridge.onboarding.yaml_writer import path_from_folder


def run_init(bridge: Path, sidekicks: Path | None, prompter: TerminalPrompter) -> None:
    bridge = locate(bridge, Path.cwd())
    if os.path.lexists(bridge):
        raise OnboardingError(
            f"{bridge} exists, and init overwrites nothing. Run doctor on it, or name another with -c."
        )
    can_close_network = announce_confinement(prompter)
    folder = real(bridge.parent)
    beside = next(filter(exists, (folder / name for name in existing_file.SIDEKICKS_FILE_NAMES)), None)
    existing = locate(sidekicks, Path.cwd()) if sidekicks else beside
    team = existing_file.read_existing_team(existing, prompter) if existing else _new_team(folder, prompter)
    for member in team.members:
        ignores_cwd = member.known is not None and member.known.ignores_cwd
        if folders.can_have_worktrees(member.workspace) and not ignores_cwd:
            member.settings["isolation"] = "worktree"
            if can_close_network and member.is_local:
                member.settings["autonomy"] = "confined"
    private = folders.choose_private_paths([member.workspace for member in team.members], prompter)
    platform, section = _ask_for_platform(prompter)
    forges = offer_forge([member.workspace for member in team.members], prompter)

    sidekicks = existing or folder / existing_file.SIDEKICKS_FILE_NAMES[0]
    copied = {name: value for member in team.members for name, value in member.variables.items() if value}
    inherits_state = _holds_state(private.state or platformdirs.user_state_path(APP))
    with file_transaction() as transaction:
        schema_folder = _write_schemas(transaction)
        transaction.make_folder(private.secrets.parent, 0o700)
        transaction.create(private.secrets, file_contents.secrets_text(copied | prompter.secrets), 0o600)
        if not team.from_existing_file:
            transaction.make_folder(team.members[0].workspace)
            transaction.create(
                sidekicks, file_contents.sidekicks_text(team, folder, schema_folder / "sidekicks.schema.json")
            )
        named = path_from_folder(sidekicks, folder)
        schema = schema_folder / "bridge.schema.json"
        transaction.create(bridge, file_contents.bridge_text(team, named, private, platform, section, forges, schema))
        config = load(bridge)
    prompter.say("\nWrote:")
    prompter.say(f"  {bridge}")
    if not team.from_existing_file:
        prompter.say(f"  {sidekicks}")
    prompter.say(f"  {private.secrets}, which only you can read: {', '.join([*prompter.secrets, *copied])}")
    if inherits_state:
        prompter.say(f"It carries on with the state in {config.state_dir}. If another bridge uses that, set stateDir.")
    without_login = offer_logins(config, prompter)
    prompter.say(f"\n{_next_steps(bridge, team, section, without_login)}")


def _holds_state(folder: Path) -> bool:
    """Return whether a bridge has used the folder. The demo may have saved a login there."""
    return any(path.name != "logins" for path in folder.glob("*"))


def _new_team(folder: Path, prompter: TerminalPrompter) -> PlannedTeam:
    members = choose_agents(prompter)
    workspace = folders.choose_workspace(folder, prompter)
    for member in members:
        member.workspace = workspace
    return PlannedTeam(members, prompter.given("channel") or "dev")


def _ask_for_platform(prompter: TerminalPrompter) -> tuple[str, PlatformSection]:
    platforms = {entry.name: entry.load() for entry in installed_platforms()}
    interviews = {name: platform.interview for name, platform in platforms.items() if platform.interview}
    platform = prompter.ask("platform", f"The chat platform, {' or '.join(interviews)}", partial(one_of, interviews))
    return platform, resolve_name(interviews[platform])(prompter)


def _write_schemas(transaction: FileTransaction) -> Path:
    """Write the JSON schemas for editors. They come from this installation's models, so they know its adapters."""
    folder = platformdirs.user_data_path(APP) / "schema" / version(APP)
    for name, schema in schemas().items():
        if not exists(folder / name):
            transaction.create(folder / name, json.dumps(schema))
    return folder


def _next_steps(bridge: Path, team: PlannedTeam, section: PlatformSection, without_login: list[str]) -> str:
    option = "" if bridge == Path.cwd() / "bridge.yaml" else f" -c {shlex.quote(str(bridge))}"
    logins = [
        f"Unless @{name} has a key in its own settings, or a local model: sidekicks-bridge login {name}{option}"
        for name in without_login
    ]
    steps = [section.invitation, *logins, f"sidekicks-bridge doctor{option}", f"sidekicks-bridge run{option}"]
    if team.channel is None:
        steps.insert(0, "Add a channel with agents to the Sidekicks file, and its room to rooms in bridge.yaml.")
    steps += [f"Write `@{member.name} hello` in {section.room}." for member in team.members[:1]]
    return "\n".join(["Next:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1))])
