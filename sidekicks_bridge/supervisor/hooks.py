"""The operator's own commands: `setup` and `afterStop`."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import structlog

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.runtimes.exec_commands import tool_environment
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.runtimes.output import OutputBuffer
from sidekicks_bridge.runtimes.process_tree import MARKER
from sidekicks_bridge.runtimes.run import run_to_end
from sidekicks_bridge.runtimes.runtime import Runtime, split_at_closing

_SETUP_LIMIT = 900.0
_OUTPUT_KEPT = 32_000

log = structlog.get_logger()


async def set_up(launch: AgentLaunch, runtime: Runtime, cwd: Path, marker: str, mask: Masker) -> str | None:
    """Run the agent's `setup`, and return the reason if it fails."""
    return await _run(runtime, launch.agent.setup, cwd, launch.marked_variables(marker), _SETUP_LIMIT, mask)


async def after_stop(launch: AgentLaunch, marker: str, mask: Masker) -> None:
    """Run `afterStop`: on the host of a container or sandbox, as the Sidekicks format says, or where the agent ran."""
    agent = launch.agent
    if not agent.after_stop:
        return
    runtime = launch.runtime
    cwd = agent.inner_workspace
    variables = launch.marked_variables(marker)
    if agent.place.is_boxed:
        runtime = LocalRuntime(launch.offered, {})
        cwd = agent.workspace
        variables = tool_environment(agent.place, launch.offered) | variables
    limit = agent.settings.after_stop_timeout
    if failure := await _run(runtime, agent.after_stop, cwd, variables, limit, mask):
        reason, _, output = failure.partition("\n")
        log.error("afterStop failed", agent=agent.name, reason=reason, detail=output)


async def _run(
    runtime: Runtime, argv: Sequence[str], cwd: Path, variables: Mapping[str, str], limit: float, mask: Masker
) -> str | None:
    """Run a hook, and return the reason if it fails. `variables` hold its marker."""
    output = OutputBuffer(tail=_OUTPUT_KEPT)
    try:
        spec = runtime.command(argv, cwd, variables)
        status = await run_to_end(spec, partial(runtime.tree, variables[MARKER]), limit, output, output)
    except (OSError, ValueError) as error:
        return f"{argv[0]} could not be started: {error}"
    if status is None:
        return f"{argv[0]} ran past {limit:g} s and was ended"
    if spec.preamble and not split_at_closing(output.data):
        return f"{argv[0]} was cut off\n{output.last_lines(mask)}"
    if status:
        return f"{argv[0]} ended with status {status}\n{output.last_lines(mask)}"
    return None
