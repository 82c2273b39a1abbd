"""The bridge's MCP server: the protocol, for requests that come over ACP or HTTP."""

from collections.abc import Mapping
from functools import partial
from importlib.metadata import version
from typing import Protocol

import anyio
import structlog
from pydantic import ValidationError

from sidekicks_bridge.agents.served_tools import ServedTools, tool_result
from sidekicks_bridge.agents.updates import Json
from sidekicks_bridge.chat.port import ChatError
from sidekicks_bridge.chat_tools.calls import ChatTools, ToolRefused
from sidekicks_bridge.chat_tools.definitions import TOOLS
from sidekicks_bridge.chat_tools.endpoint import ToolEndpoint
from sidekicks_bridge.config.mcp import CHAT_SERVER
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.sessions.keys import SessionKey

_METHOD_NOT_FOUND, _INVALID_PARAMS = -32601, -32602
_VERSIONS_WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_VERSION = "2026-07-28"
_CALL_TIMEOUT = 45.0
"""Claude gives a call up after 60 s."""
_ARGUMENTS = {name: frozenset(tool.model_fields) for name, tool in TOOLS.items()}
_CACHING = {"resultType": "complete", "ttlMs": 3_600_000, "cacheScope": "private"}

log = structlog.get_logger()


class HasChatTools(Protocol):
    """A platform that has signed in."""

    @property
    def chat_tools(self) -> ChatTools: ...


class ChatToolServer:
    """The `ToolSource` of all platforms."""

    def __init__(self, platforms: Mapping[str, HasChatTools], endpoint: ToolEndpoint, mask: Masker) -> None:
        self._platforms = platforms
        self._endpoint = endpoint
        self._mask = mask
        self._identity = {"name": CHAT_SERVER, "version": version("sidekicks-bridge")}

    def tools_for(self, key: SessionKey, agent: AgentConfig) -> ServedTools | None:
        if not agent.settings.has_chat_tools:
            return None
        publish = self._endpoint.publish if agent.place.shares_files else None
        return ServedTools(partial(self._handle, key), _ARGUMENTS, publish)

    async def _handle(self, key: SessionKey, method: str, params: Json) -> Json:
        offer = {"capabilities": {"tools": {}}, "serverInfo": self._identity}
        match method:
            case "initialize":
                wanted = params.get("protocolVersion")
                agreed = wanted if wanted in _VERSIONS_WITH_HANDSHAKE else _VERSIONS_WITH_HANDSHAKE[0]
                return {"result": {"protocolVersion": agreed, **offer}}
            case "server/discover":
                return {"result": {"supportedVersions": [_VERSION], **offer, **_CACHING}}
            case "ping":
                return {"result": {}}
            case "tools/list":
                return {"result": {"tools": [tool.definition() for tool in TOOLS.values()], **_CACHING}}
            case "tools/call" if str(params.get("name")) in TOOLS:
                return {"result": await self._call(key, params["name"], params.get("arguments") or {})}
            case "tools/call":
                return {"error": {"code": _INVALID_PARAMS, "message": f"The tools are: {', '.join(TOOLS)}."}}
        return {"error": {"code": _METHOD_NOT_FOUND, "message": "Method not found"}}

    async def _call(self, key: SessionKey, name: str, arguments: object) -> Json:
        platform = self._platforms.get(key.thread.platform)
        try:
            if platform is None:
                raise ToolRefused("The bridge is not connected to this chat.")
            with anyio.fail_after(_CALL_TIMEOUT):
                text = await platform.chat_tools.call(key, TOOLS[name].model_validate(arguments))
            return tool_result(self._mask(text))
        except ValidationError as error:
            problems = (": ".join([*map(str, item["loc"]), item["msg"]])[:200] for item in error.errors()[:5])
            problem = f"The arguments are not valid. {'; '.join(problems)}"
        except (ToolRefused, UserFacingError) as error:
            problem = str(error)
        except (ChatError, TimeoutError) as error:
            log.warning("a chat tool has failed", tool=name, reason=str(error) or "no answer in time")
            problem = "The chat server did not answer. Try again later."
        return tool_result(self._mask(problem), is_error=True)
