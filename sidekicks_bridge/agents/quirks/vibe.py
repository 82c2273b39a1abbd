"""What Mistral Vibe takes without advertising it."""

from collections.abc import Sequence
from pathlib import Path

from sidekicks_bridge.agents.quirks.base import AgentQuirks
from sidekicks_bridge.agents.updates import Json


class VibeQuirks(AgentQuirks):
    """Gives Vibe a session's extra folders."""

    marks_mcp_calls = True

    async def session_params(self, cwd: Path, extra_folders: Sequence[Path]) -> Json:
        return {"additionalDirectories": [str(folder) for folder in extra_folders]}
