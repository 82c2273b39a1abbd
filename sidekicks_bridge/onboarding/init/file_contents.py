"""Builds the text of the files that `init` writes. Pure."""

from collections.abc import Mapping
from pathlib import Path

from sidekicks_bridge.chat.onboarding import PlatformSection
from sidekicks_bridge.config.problems import Key
from sidekicks_bridge.onboarding.init.folders import PrivatePaths
from sidekicks_bridge.onboarding.init.team import PlannedTeam
from sidekicks_bridge.onboarding.yaml_writer import block, path_from_folder

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


def sidekicks_text(team: PlannedTeam, folder: Path, schema: Path) -> str:
    agents = [{**member.definition, "workspace": path_from_folder(member.workspace, folder)} for member in team.members]
    channel = {"name": team.channel, "agents": [member.name for member in team.members]}
    comments: dict[Key, str] = {
        ("agents",): "People reach an agent with @name. `sidekicks-bridge agents` lists more that you can add.",
        ("channels",): "A room reaches the agents of its channel.",
    }
    for index in range(len(agents)):
        comments["agents", index, "workspace"] = "It reads this folder without asking."
        comments["agents", index, "afterStop"] = "Frees the memory of Ollama's model."
    return _text({"version": 1, "agents": agents, "channels": [channel]}, comments, schema)


def bridge_text(
    team: PlannedTeam,
    sidekicks: str,
    private: PrivatePaths,
    platform: str,
    section: PlatformSection,
    forges: list[dict[str, str]],
    schema: Path,
) -> str:
    rooms = {"rooms": {team.channel: section.room}} if team.channel else {}
    values = {
        "version": 1,
        "sidekicks": sidekicks,
        "envFile": str(private.secrets),
        "stateDir": private.state and str(private.state),
        platform: {**section.values, **rooms},
        "agents": {member.name: member.settings for member in team.members if member.settings},
        "forges": forges,
    }
    comments: dict[Key, str] = {(platform, key): comment for key, comment in section.comments.items()}
    comments["envFile",] = "Secrets. Keep that file outside every workspace."
    comments["forges",] = "Where !pr opens pull requests."
    comments[platform, "rooms"] = "Which room belongs to which channel."
    for member in team.members:
        comments["agents", member.name, "isolation"] = "Each thread gets its own git worktree and branch."
        comments["agents", member.name, "autonomy"] = "It works there unasked, and asks to reach a host. Or: ask."
        comments["agents", member.name, "maxConcurrentTurns"] = "A local model does best with one turn at a time."
    return _text({key: value for key, value in values.items() if value}, comments, schema)


def secrets_text(variables: Mapping[str, str]) -> str:
    return "".join(f'{name}="{value.translate(_ESCAPES)}"\n' for name, value in variables.items())


def _text(values: Mapping[str, object], comments: Mapping[Key, str], schema: Path) -> str:
    return "\n".join([f"# yaml-language-server: $schema={schema.as_uri()}", *block(values, comments), ""])
