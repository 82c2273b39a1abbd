"""Names the git checkout that a turn works in, so that two turns in one take turns."""

from collections.abc import Hashable
from pathlib import Path

from sidekicks_bridge.config.paths import exists, real
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.runtimes.runtime import Runtime, RuntimeUnreachable
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.layout import locate


async def checkout_of(agent: AgentConfig, runtime: Runtime, cwd: Path) -> Hashable | None:
    """One that is mounted into a container has the same name as for an agent on the host."""
    try:
        if not (found := await runtime.do(locate, runtime, cwd)):
            return None
        top = found[0]
    except (OSError, WorkspaceError):
        return None
    except RuntimeUnreachable:
        if not agent.place.entered_by_command:
            raise
        top = cwd  # The agent's command may be what starts the container.
    if agent.place.shares_files:
        return top
    inner = agent.inner_workspace
    outside = real(agent.workspace / top.relative_to(inner)) if top.is_relative_to(inner) else top
    is_here = not agent.place.is_remote and exists(outside / ".git")
    return outside if is_here else (agent.place, top)
