"""`sidekicks-bridge agents`."""

import shlex
import signal
from collections.abc import Sequence
from typing import Any

from sidekicks_bridge.agents.catalog import KnownAgent, known_agents
from sidekicks_bridge.agents.detection import InstalledAgent, installed
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.cli.options import ConfigOption, fail
from sidekicks_bridge.cli.report_helpers import JsonOption, print_json, print_table
from sidekicks_bridge.config.load import load
from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.language import BasePhrase, Phrase, UserFacingError
from sidekicks_bridge.onboarding import personas

Row = dict[str, Any]

_ASKS = {"yes": "yes", "never": "never", "unknown": "cannot tell", "bypassed": "turned off"}
_REFUSALS: dict[BasePhrase, str] = {
    Phrase.NO_ACP: "no known ACP mode",
    Phrase.NEEDS_ADAPTER: "serves ACP only through {command}: {install}",
    Phrase.NEVER_ASKS: "needs bypassPermissions",
    Phrase.BYPASS_REFUSED: "{setting} needs bypassPermissions",
    Phrase.VARIABLES_LOST: "its command does not hand on {names}",
    Phrase.WORKSPACE: "{detail}",
}


def agents(*, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """List configured, installed and installable agents. Needs no configuration, and starts no agent."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    configured = []
    config_error = None
    try:
        loaded = load(config)
        configured = [_configured_row(AgentLaunch(agent, loaded)) for agent in loaded.agents.values()]
    except ConfigError as error:
        has_config = config or any(item.file.exists() for item in error.problems)
        if has_config:
            config_error = error
    found = [_installed_row(agent) for agent in installed(None)]
    here = {row["id"] for row in found}
    others = [_catalog_row("installable", known) for known in known_agents() if known.launch and known.id not in here]
    if as_json:
        print_json([*configured, *found, *others])
    else:
        _print_tables(configured, found, others, config_is_invalid=bool(config_error))
    if config_error:
        fail(config_error, 2)


def _catalog_row(state: str, known: KnownAgent | None) -> Row:
    keys = ("id", "title", "badge", "colour", "tried", "priority", "capabilities", "launch", "requires", "install")
    return {
        "state": state,
        **{key: getattr(known, key, None) for key in keys},
        "asks": getattr(known, "asks", "unknown"),
    }


def _configured_row(launch: AgentLaunch) -> Row:
    """Return the row of a configured agent. Its arguments are left out, since they may hold a key."""
    agent = launch.agent
    row = _catalog_row("configured", launch.known) | {
        "name": agent.name,
        "command": agent.command,
        "place": agent.place.kind,
    }
    if agent.settings.bypass_permissions:
        row["asks"] = "bypassed"
    try:
        launch.refuse_if_unsafe()
    except UserFacingError as refusal:
        short = _REFUSALS.get(refusal.phrase)
        return row | {"problem": f"refused: {short.format(**refusal.values) if short else refusal}"}
    return row | {"problem": None}


def _installed_row(agent: InstalledAgent) -> Row:
    problem = None
    if not agent.known.launch:
        problem = _REFUSALS[Phrase.NO_ACP]
    elif agent.missing:
        problem = f"needs {' and '.join(agent.missing)}: {agent.known.install}"
    elif agent.known.id == personas.PROGRAM and not personas.extra_is_installed():
        problem = personas.EXTRA_MISSING
    return _catalog_row("installed", agent.known) | {"path": agent.found, "missing": agent.missing, "problem": problem}


def _print_tables(
    configured: Sequence[Row], found: Sequence[Row], others: Sequence[Row], *, config_is_invalid: bool
) -> None:
    if configured:
        print_table(
            ["Configured", "Is", "Runs", "Asks first", "Command"],
            (
                [
                    f"@{row['name']}",
                    row["title"] or "not recognised",
                    row["place"],
                    _ASKS[row["asks"]],
                    _command_cell(row),
                ]
                for row in configured
            ),
        )
    elif not config_is_invalid:
        print("No agent is configured. `sidekicks-bridge init` writes a configuration.")
    print()
    if found:
        rows = ([*_common_cells(row), row["problem"] or shlex.join(row["launch"])] for row in found)
        print_table(["Installed", "Name", "Tried", "Asks first", "Command"], rows)
    else:
        print("No known agent is on PATH.")
    print()
    rows = ([*_common_cells(row), row["install"]] for row in others)
    print_table(["Installable", "Name", "Tried", "Asks first", "How"], rows)


def _command_cell(row: Row) -> str:
    return f"{row['command']}  ({row['problem']})" if row["problem"] else str(row["command"])


def _common_cells(row: Row) -> list[str]:
    return [row["id"], row["title"], "yes" if row["tried"] else "no", _ASKS[row["asks"]]]
