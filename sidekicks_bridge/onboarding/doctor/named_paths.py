"""Finds the programs, files and folders that an agent's definition names, and that its confinement keeps from it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.runtimes.run import CommandLimits, run
from sidekicks_bridge.runtimes.runtime import Runtime

_LIMITS = CommandLimits(size=1_000_000, time=3600)  # The report's step has the real time limit.
_PATH_IN_TEXT = re.compile(r"""(?<![^\s=:,'"])(?:~|\.\.)?/[^\s=:,'";|&)]+""")
# It prints a line for each path, which says how it looks from there. `test -r` would not do: Landlock lets it pass.
# Bubblewrap shows the way to a grant as folders that are otherwise empty, so a folder's names are compared.
_LOOK_AT_EACH = """
printf '%s\\n' "$SIDEKICKS_PATHS" | while IFS= read -r path; do
  case $path in "~/"*) path=$HOME/${path#??} ;; */*) ;; *) path=$(command -v "$path") ;; esac
  if [ -d "$path" ]; then names=$(ls -A "$path") && printf %s "$names" | cksum
  elif [ -f "$path" ]; then true < "$path" && echo file
  else [ -e "$path" ] && echo other
  fi || echo
done
"""


async def check_named_paths(launch: AgentLaunch, runtime: ConfinedRuntime, cwd: Path, report: DoctorReport) -> None:
    """Warn of each path that is there for the unconfined agent, and not for the confined one."""
    keys = {path: key for key, path in _named_paths(launch, runtime) if "\n" not in path}
    paths = list(keys)
    unconfined = await _look_at(runtime.base, launch, paths, cwd)
    confined = await _look_at(runtime, launch, paths, cwd)
    setting = f"agents.{launch.agent.name}.confine"
    for path, outside, inside in zip(paths, unconfined, confined, strict=False):
        if outside and inside != outside:
            fix = f"Add it to {setting}.read, or to {setting}.write if the agent changes it."
            if path.startswith("~/"):
                fix = f"Write the whole path, since each room has a HOME of its own. {fix}"
            report.warn(f"Confined, it cannot reach {path}, which its {keys[path]} names.", fix)


async def _look_at(runtime: Runtime, launch: AgentLaunch, paths: list[str], cwd: Path) -> list[str]:
    # In a variable, since a key may look like a path, and every account can see a command line.
    variables = {"SIDEKICKS_PATHS": "\n".join(paths)}
    if own_path := launch.variables().get("PATH"):
        variables["PATH"] = f"{own_path}:{os.defpath}"
    output = await run(runtime, ["/bin/sh", "-c", _LOOK_AT_EACH], cwd, variables, _LIMITS)
    return output.data.decode(errors="replace").splitlines()


def _named_paths(launch: AgentLaunch, runtime: ConfinedRuntime) -> Iterator[tuple[str, str]]:
    """Yield each setting with a program that it names, or with a part of it that may be a path."""
    agent = launch.agent
    lines = {"setup": agent.setup}
    if not agent.place.entered_by_command:  # Else the line names paths of this machine.
        lines["command line"] = (agent.command, *agent.args)
    texts = [
        (f"variable {name}", value)
        for name, value in launch.variables().items()
        if name != "PATH" and runtime.variables.get(name) == value  # The bridge points some at the room's HOME.
    ]
    for server in agent.settings.mcp_servers:
        if server.command:
            key = f"MCP server {server.name}"
            lines[key] = (server.command, *server.args)
            texts += [(key, value) for name, value in server.env.items() if name != "PATH"]
    for key, line in lines.items():
        yield from ((key, program) for program in line[:1])
        texts += [(key, word) for word in line[1:]]
    for key, text in texts:
        if text.startswith(("/", "~/")) and " " in text:
            yield key, text
        yield from ((key, path) for path in _PATH_IN_TEXT.findall(text))
