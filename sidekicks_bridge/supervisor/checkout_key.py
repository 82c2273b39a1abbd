"""Names the git checkout that a turn works in, so that two turns in the same checkout do not run at once."""

from collections.abc import Hashable
from pathlib import Path

from sidekicks_bridge.config.paths import exists, real
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.runtimes.runtime import Runtime, RuntimeUnreachable
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.layout import locate


async def checkout_of(agent: AgentConfig, runtime: Runtime, cwd: Path) -> Hashable | None:
    """Return a key for the checkout that holds `cwd`, or None outside git.

    A checkout that is mounted into a container has the same key as for an agent on the host.
    """
    try:
        found = await runtime.do(locate, runtime, cwd)
        if found is None:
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
    on_host = real(agent.workspace / top.relative_to(inner)) if top.is_relative_to(inner) else top
    is_mounted = not agent.place.is_remote and exists(on_host / ".git")
    return on_host if is_mounted else (agent.place, top)
