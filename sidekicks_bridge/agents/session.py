"""One ACP session of a running agent."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

import anyio

from sidekicks_bridge.agents.rpc import AgentError, AgentRpc
from sidekicks_bridge.agents.settings import Category, SessionSetting, read_settings
from sidekicks_bridge.agents.updates import Json, ModeChange, PermissionRequest, Update, read_update
from sidekicks_bridge.chat.markdown import code, listed
from sidekicks_bridge.language import Phrase, UserFacingError


class SessionListener(Protocol):
    def update(self, update: Update | None) -> None:
        """None is an update that the bridge has no use for: still a sign of life."""

    async def permit(self, request: PermissionRequest) -> str | None:
        """The id of the chosen option, or None to cancel the request."""

    async def elicit(self, request: Json) -> Json:
        """The answer to `elicitation/create`."""


class AgentSession:
    def __init__(self, rpc: AgentRpc, session_id: str, setup: Json) -> None:
        self.id = session_id
        self.listener: SessionListener | None = None
        """None until the first prompt, which drops what an agent replays on load or resume."""
        self.settings = read_settings(setup)
        self.first_mode = self.mode
        self.mode_is_sure = False
        """Only once the bridge has set it: agents have reported one mode after a resume and been in another."""
        self.ran_command = False
        """One of the agent's own, which may have changed the mode without saying so."""
        self.has_reported_cost = False
        """Since it was begun or reopened."""
        self.is_set_up = False
        """Whether it has been given what an agent needs once after each new, load or resume."""
        self.meta: Json = setup["_meta"] if isinstance(setup.get("_meta"), dict) else {}
        self._rpc = rpc

    @property
    def mode(self) -> str | None:
        return self.settings["mode"].current if "mode" in self.settings else None

    def hear(self, raw: Any) -> None:
        update = read_update(raw)
        if isinstance(update, ModeChange):
            self._note("mode", update.id)
        elif isinstance(raw, dict) and "configOptions" in raw:
            self.settings |= (changed := read_settings(raw))
            update = ModeChange(changed["mode"].current) if "mode" in changed else None
        if self.listener:
            self.listener.update(update)

    async def set_mode(self, mode: str) -> None:
        """The config option comes first, because only its answer says which mode is now in force."""
        offered = self.settings.get("mode")
        now = None
        with suppress(AgentError):
            try:
                now = await self._set("mode", (offered and offered.id) or "mode", mode)
            except AgentError:
                if offered and offered.id:
                    raise
                await self.call("session/set_mode", {"modeId": mode})
                self._note("mode", now := mode)
        self.mode_is_sure, self.ran_command = now == mode, False
        if not self.mode_is_sure:
            raise UserFacingError(Phrase.NO_ASKING_MODE, mode=code(mode))

    async def choose(self, category: Category, wanted: str) -> None:
        """An agent that lists no such value may still know it, as with a model's full name, so it has the last word."""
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
        """Run a turn, and give its stop reason."""
        answer = await self._rpc.call("session/prompt", {"sessionId": self.id, "prompt": blocks}, timeout=None)
        return str(answer.get("stopReason"))

    async def steer(self, text: str) -> bool:
        """Add to the running turn, by claude's and codex's extension. False if the agent did not take it."""
        params: Json = {"sessionId": self.id, "prompt": [{"type": "text", "text": text}]}
        params["_meta"] = {"steering": {"idleBehavior": "promptRequired"}}
        with suppress(AgentError):
            answer = await self._rpc.call("_session/steering", params, timeout=30)
            return answer.get("outcome") in ("injected", "startedNewTurn")
        return False

    async def call(self, method: str, params: Json) -> Json:
        return await self._rpc.call(method, {"sessionId": self.id, **params})

    async def cancel(self) -> None:
        with anyio.move_on_after(5):
            await self._rpc.notify("session/cancel", {"sessionId": self.id})

    async def _set(self, category: Category, option: str, value: str) -> str:
        confirmed = read_settings(await self.call("session/set_config_option", {"configId": option, "value": value}))
        self._note(category, value)
        self.settings |= confirmed
        return self.settings[category].current

    def _note(self, category: Category, value: str) -> None:
        self.settings[category] = replace(self.settings.get(category, SessionSetting(None, "", {})), current=value)
