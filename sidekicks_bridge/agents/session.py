"""One ACP session of a running agent."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import anyio

from sidekicks_bridge.agents.errors import AgentError, SessionNotFound
from sidekicks_bridge.agents.jobs import BackgroundJobs
from sidekicks_bridge.agents.quirks.base import AgentQuirks
from sidekicks_bridge.agents.rpc import AgentRpc
from sidekicks_bridge.agents.served_tools import SessionTools
from sidekicks_bridge.agents.settings import Category, SessionSetting, read_settings
from sidekicks_bridge.agents.updates import Json, ModeChange, PermissionRequest, ToolCall, Update, read_update
from sidekicks_bridge.chat.markdown import code, listed
from sidekicks_bridge.language import Phrase, UserFacingError


class SessionListener(Protocol):
    """Receives what an agent sends about one session."""

    def update(self, update: Update | None) -> None:
        """Take an update. None stands for one that the bridge has no use for, which is still a sign of life."""

    async def permit(self, request: PermissionRequest) -> str | None:
        """Return the id of the chosen option, or None to cancel the request."""

    async def elicit(self, request: Json) -> Json:
        """Return the answer to `elicitation/create`."""


class AgentSession:
    """An open session: its settings, and the calls that can be made in it."""

    def __init__(
        self, rpc: AgentRpc, session_id: str, setup: Json, quirks: AgentQuirks, cwd: Path, tools: SessionTools | None
    ) -> None:
        self.id = session_id
        self.cwd = cwd
        self.tools = tools
        """The bridge's own, if it has them."""
        self.quirks = quirks
        self.listener: SessionListener | None = None
        """None until the first prompt, which drops what an agent replays on load or resume."""
        self.settings = read_settings(setup)
        self.first_mode = self.mode
        self.mode_is_sure = False
        """Whether the bridge has set the mode. Agents have reported one mode after a resume and been in another."""
        self.ran_command = False
        """Whether one of the agent's own commands has run, which may have changed the mode without saying so."""
        self.has_reported_cost = False
        """Whether the agent has reported a cost since the session was begun or reopened."""
        self.is_set_up = False
        """Whether it has been given what an agent needs once after each new, load or resume."""
        self.jobs = BackgroundJobs()
        self.meta: Json = setup["_meta"] if isinstance(setup.get("_meta"), dict) else {}
        self._rpc = rpc

    @property
    def mode(self) -> str | None:
        return self.settings["mode"].current if "mode" in self.settings else None

    def receive_update(self, raw: Any) -> None:
        """Note any change of settings in a `session/update`, and pass it to the listener."""
        update = read_update(raw)
        if isinstance(update, ModeChange):
            self._note("mode", update.id)
        elif isinstance(raw, dict) and "configOptions" in raw:
            changed = read_settings(raw)
            self.settings |= changed
            update = ModeChange(changed["mode"].current) if "mode" in changed else None
        if self.listener:
            if isinstance(update, ToolCall):
                if self.tools:
                    self.tools.note(update)
                update = self.jobs.note(update)
            self.listener.update(update)

    async def set_mode(self, mode: str) -> None:
        """Put the session in a mode, or raise `UserFacingError` if the agent does not confirm it."""
        try:
            self.mode_is_sure = await self._request_mode(mode) == mode
        except AgentError:
            self.mode_is_sure = False
        self.ran_command = False
        if not self.mode_is_sure:
            raise UserFacingError(Phrase.NO_ASKING_MODE, mode=code(mode))

    async def choose(self, category: Category, wanted: str) -> None:
        """Set the model or the effort. A value that is not listed is tried too: it may be a model's full name."""
        offered = self.settings.get(category)
        if offered and offered.id:
            value = offered.value_for(wanted) or wanted
            with suppress(AgentError):
                if offered.current == value or await self._set(category, offered.id, value) != offered.current:
                    return
        elif offered and category == "model":
            value = offered.value_for(wanted) or wanted
            with suppress(AgentError):
                if offered.current != value:
                    await self.call("session/set_model", {"modelId": value})
                    self._note(category, value)
                return
        raise UserFacingError(
            Phrase.NO_SUCH_VALUE, setting=category, value=code(wanted), values=listed(offered.names if offered else ())
        )

    async def prompt(self, blocks: Sequence[Json]) -> str:
        """Run a turn, and return its stop reason."""
        try:
            answer = await self._rpc.call("session/prompt", {"sessionId": self.id, "prompt": blocks}, timeout=None)
        finally:
            if self.tools:
                self.tools.forget_calls()
        return str(answer.get("stopReason"))

    async def steer(self, text: str) -> bool:
        """Add to the running turn, by claude's and codex's extension. False if the agent did not take it."""
        params: Json = {"sessionId": self.id, "prompt": [{"type": "text", "text": text}]}
        params["_meta"] = {"steering": {"idleBehavior": "promptRequired"}}
        with suppress(AgentError, SessionNotFound):
            answer = await self._rpc.call("_session/steering", params, timeout=30)
            return answer.get("outcome") in ("injected", "startedNewTurn")
        return False

    async def call(self, method: str, params: Json) -> Json:
        return await self._rpc.call(method, {"sessionId": self.id, **params})

    async def cancel(self) -> None:
        with anyio.move_on_after(5):
            await self._rpc.notify("session/cancel", {"sessionId": self.id})

    async def _request_mode(self, mode: str) -> str:
        """Return the mode that is now in force. The config option is tried first, because only its answer says so."""
        offered = self.settings.get("mode")
        if offered and offered.id:
            return await self._set("mode", offered.id, mode)
        with suppress(AgentError):
            return await self._set("mode", "mode", mode)
        await self.call("session/set_mode", {"modeId": mode})
        self._note("mode", mode)
        return mode

    async def _set(self, category: Category, option: str, value: str) -> str:
        confirmed = read_settings(await self.call("session/set_config_option", {"configId": option, "value": value}))
        self._note(category, value)
        self.settings |= confirmed
        return self.settings[category].current

    def _note(self, category: Category, value: str) -> None:
        self.settings[category] = replace(self.settings.get(category, SessionSetting(None, "", {})), current=value)
