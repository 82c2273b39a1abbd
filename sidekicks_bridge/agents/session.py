"""One ACP session of a running agent."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import anyio

from sidekicks_bridge.agents.rpc import AgentError, Rpc
from sidekicks_bridge.agents.updates import Json, Mode, PermissionRequest, Update, mode_option
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import Explained, Say


class Listener(Protocol):
    def update(self, update: Update | None) -> None:
        """None is an update that the bridge has no use for: still a sign of life."""

    async def permit(self, request: PermissionRequest) -> str | None:
        """The id of the chosen option, or None to cancel the request."""


class Session:
    def __init__(self, rpc: Rpc, session_id: str, setup: Json) -> None:
        self.id = session_id
        self.listener: Listener | None = None
        """None until the first prompt, which drops what an agent replays on load or resume."""
        self._rpc = rpc
        self._mode_option = mode_option(setup) or {}
        # Left unknown whatever the set-up says: agents have reported one mode after a resume and been in another.
        self._mode: str | None = None

    def update(self, update: Update | None) -> None:
        if isinstance(update, Mode):
            self._mode = update.id
        if self.listener:
            self.listener.update(update)

    async def ensure_mode(self, mode: str) -> None:
        if self._mode == mode:
            return
        with suppress(AgentError):
            self._mode = await self._set_mode(mode)
        if self._mode != mode:
            raise Explained(Say.NO_ASKING_MODE, mode=code(mode))

    async def _set_mode(self, mode: str) -> str:
        """The config option comes first, because only its answer says which mode is now in force."""
        try:
            params = {"sessionId": self.id, "configId": self._mode_option.get("id", "mode"), "value": mode}
            confirmed = mode_option(await self._rpc.call("session/set_config_option", params))
        except AgentError:
            if self._mode_option:
                raise
            await self._rpc.call("session/set_mode", {"sessionId": self.id, "modeId": mode})
            return mode
        return str(confirmed.get("currentValue")) if confirmed else mode

    async def prompt(self, texts: Sequence[str]) -> str:
        """Run a turn, and give its stop reason."""
        params = {"sessionId": self.id, "prompt": [{"type": "text", "text": text} for text in texts]}
        return str((await self._rpc.call("session/prompt", params, timeout=None)).get("stopReason"))

    async def cancel(self) -> None:
        with anyio.move_on_after(5):
            await self._rpc.notify("session/cancel", {"sessionId": self.id})
