"""Asks everything first, and writes only then."""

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
from sidekicks_bridge.onboarding import advice
from sidekicks_bridge.onboarding.changes import Changes, changing
from sidekicks_bridge.onboarding.init import adoption, files, places
from sidekicks_bridge.onboarding.init.picking import pick
from sidekicks_bridge.onboarding.init.team import Team
from sidekicks_bridge.onboarding.terminal import CannotGoOn, Terminal, one_of
from sidekicks_bridge.onboarding.writing import from_folder


def set_up(bridge: Path, sidekicks: Path | None, person: Terminal) -> None:
    bridge = locate(bridge, Path.cwd())
    if os.path.lexists(bridge):
        raise CannotGoOn(f"{bridge} exists, and init overwrites nothing. Run doctor on it, or name another with -c.")
    folder = real(bridge.parent)
    beside = next(filter(exists, (folder / name for name in adoption.NAMES)), None)
    existing = locate(sidekicks, Path.cwd()) if sidekicks else beside
    team = adoption.adopt(existing, person) if existing else _new_team(folder, person)
    for member in team.members:
        if places.can_have_worktrees(member.workspace) and not (member.known and member.known.ignores_cwd):
            member.settings["isolation"] = "worktree"
    private = places.choose_private([member.workspace for member in team.members], person)
    platform, section = _interview(person)

    sidekicks = existing or folder / adoption.NAMES[0]
    copied = {name: value for member in team.members for name, value in member.variables.items() if value}
    inherits_state = exists(private.state or platformdirs.user_state_path(APP))
    with changing() as changes:
        schema_folder = _write_schemas(changes)
        changes.folder(private.secrets.parent, 0o700)
        changes.create(private.secrets, files.secrets_text(copied | person.secrets), 0o600)
        if not team.adopted:
            changes.folder(team.members[0].workspace)
            changes.create(sidekicks, files.sidekicks_text(team, folder, schema_folder / "sidekicks.schema.json"))
        named, schema = from_folder(sidekicks, folder), schema_folder / "bridge.schema.json"
        changes.create(bridge, files.bridge_text(team, named, private, platform, section, schema))
        state = load(bridge).state_dir
    person.say("\nWrote:")
    person.say("\n".join(f"  {path}" for path in (bridge, *([] if team.adopted else [sidekicks]))))
    person.say(f"  {private.secrets}, which only you can read: {', '.join([*person.secrets, *copied])}")
    if inherits_state:
        person.say(f"It carries on with the state in {state}. If another bridge uses that, set stateDir.")
    person.say(f"\n{advice.SHELL}\n{advice.SHELL_MEND}\n\n{_next_steps(bridge, team, section)}")


def _new_team(folder: Path, person: Terminal) -> Team:
    members, workspace = pick(person), places.choose_workspace(folder, person)
    for member in members:
        member.workspace = workspace
    return Team(members, person.given("channel") or "dev")


def _interview(person: Terminal) -> tuple[str, PlatformSection]:
    interviews = {entry.name: target for entry in installed_platforms() if (target := entry.load().interview)}
    platform = person.ask("platform", f"The chat platform, {' or '.join(interviews)}", partial(one_of, interviews))
    return platform, resolve_name(interviews[platform])(person)


def _write_schemas(changes: Changes) -> Path:
    """For editors. They are made from this installation's models, so they know its adapters."""
    folder = platformdirs.user_data_path(APP) / "schema" / version(APP)
    for name, schema in schemas().items():
        if not exists(folder / name):
            changes.create(folder / name, json.dumps(schema))
    return folder


def _next_steps(bridge: Path, team: Team, section: PlatformSection) -> str:
    option = "" if bridge == Path.cwd() / "bridge.yaml" else f" -c {shlex.quote(str(bridge))}"
    steps = [section.invitation, f"sidekicks-bridge doctor{option}", f"sidekicks-bridge run{option}"]
    if team.channel is None:
        steps.insert(0, "Add a channel with agents to the Sidekicks file, and its room to rooms in bridge.yaml.")
    steps += [f"Write `@{member.name} hello` in {section.room}." for member in team.members[:1]]
    return "\n".join(["Next:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1))])
