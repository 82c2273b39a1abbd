"""The operator's own commands: `setup`, `check` and `afterStop`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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
from sidekicks_bridge.runtimes.runtime import MARKS, Runtime, split_at_closing

SETUP_LIMIT = 900.0
_OUTPUT_KEPT = 32_000

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Hook:
    """A command, its working folder and its time limit."""

    argv: Sequence[str]
    cwd: Path
    limit: float


@dataclass(frozen=True, slots=True)
class HookResult:
    """How a hook ended."""

    failure: str
    """Why it failed, in one line. Empty if it succeeded."""
    output: str = ""
    """The end of what it printed, masked."""
    status: int | None = None
    """None if it did not start, or did not end by itself."""

    @property
    def last_lines(self) -> str:
        return "\n".join(self.output.splitlines()[-15:])[-1200:]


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
    result = await run_hook(runtime, Hook(agent.after_stop, cwd, agent.settings.after_stop_timeout), variables, mask)
    if result.failure:
        log.error("afterStop failed", agent=agent.name, reason=result.failure, detail=result.last_lines)


async def run_hook(runtime: Runtime, hook: Hook, variables: Mapping[str, str], mask: Masker) -> HookResult:
    """Run a hook to its end. `variables` hold its marker."""
    program, buffer = hook.argv[0], OutputBuffer(tail=_OUTPUT_KEPT)
    try:
        spec = runtime.command(hook.argv, hook.cwd, variables)
        status = await run_to_end(spec, partial(runtime.tree, variables[MARKER]), hook.limit, buffer, buffer)
    except (OSError, ValueError) as error:
        return HookResult(f"{program} could not be started: {error}")
    output = mask.in_output(MARKS.sub(b"", buffer.data).decode(errors="replace")).strip()[-_OUTPUT_KEPT // 2 :]
    if status is None:
        return HookResult(f"{program} ran past {hook.limit:g} s and was ended", output)
    if spec.preamble and not split_at_closing(buffer.data):
        return HookResult(f"{program} was cut off", output)
    return HookResult(f"{program} ended with status {status}" if status else "", output, status)
