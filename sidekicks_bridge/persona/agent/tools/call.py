"""A tool, and one call of it as the client sees it."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import uuid4

import anyio
from pydantic_ai.tools import ToolDefinition

from sidekicks_bridge.chat.markdown import shorten, well_formed
from sidekicks_bridge.persona.agent.session import PersonaSession
from sidekicks_bridge.persona.agent.session_client import Json, text_block
from sidekicks_bridge.persona.agent.store import digest
from sidekicks_bridge.persona.definition import PersonaRole

MAX_RESULT = 40_000
_MAX_SHOWN = 4000


class ToolError(Exception):
    """A tool call failed. The model gets the text as the result, and the turn goes on."""


class _PermissionDeniedError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class PersonaTool:
    """A tool that the model can call: its definition, and the function that runs it."""

    name: str
    description: str
    schema: Json
    kind: str
    """One of ACP's tool kinds."""
    run: Callable[["ToolInvocation"], Awaitable[str]]
    title: str = ""
    """What the client shows for a call. `{name}` stands for an argument."""
    validates_input: bool = True
    """False for MCP tools, whose server checks the arguments."""

    @property
    def definition(self) -> ToolDefinition:
        return ToolDefinition(name=self.name, description=self.description, parameters_json_schema=self.schema)


@dataclass(slots=True)
class ToolInvocation:
    """One call of a tool, which is reported to the client and may ask it for permission."""

    session: PersonaSession
    role: PersonaRole
    args: Json
    delegate: Callable[[PersonaRole, str], Awaitable[str]] | None = None
    _tool_call: Json = field(default_factory=dict)

    async def perform(self, tool: PersonaTool) -> tuple[str, bool]:
        """Run the tool. Return its result, and whether it failed. A denial is not a failure."""
        client = self.session.client
        title = re.sub(r"\{(\w+)\}", lambda found: str(self.args.get(found[1], "")), tool.title).strip() or tool.name
        self._tool_call = {"toolCallId": uuid4().hex, "title": title, "kind": tool.kind, "rawInput": self.args}
        result = "Cancelled."
        status = "failed"
        failed = False
        try:
            await client.update("tool_call", **self._tool_call, status="pending")
            problem = input_problem(tool.schema, self.args) if tool.validates_input else ""
            if problem:
                raise ToolError(problem)
            result = await tool.run(self)
            status = "completed"
        except _PermissionDeniedError:
            result = "Permission was denied. Do not try to do the same in another way."
        except (ToolError, OSError, ValueError) as error:
            result = f"Error: {error}"
            failed = True
        finally:
            result = _clipped(self.session.context.mask(well_formed(result)))
            content = [
                *self._tool_call.get("content", []),
                {"type": "content", "content": text_block(shorten(result, _MAX_SHOWN))},
            ]
            with anyio.move_on_after(1, shield=True), suppress(ConnectionError):
                await client.update(
                    "tool_call_update", toolCallId=self._tool_call["toolCallId"], status=status, content=content
                )
        return result, failed

    async def require_permission(self, **details: object) -> None:
        """Ask the client, and return only if a person, or the client on their behalf, allows the call."""
        self._tool_call |= details
        if not await self.session.client.request_permission(self._tool_call):
            raise _PermissionDeniedError
        await self.session.client.update(
            "tool_call_update", toolCallId=self._tool_call["toolCallId"], status="in_progress"
        )


def input_schema(*required: str, **properties: str | Json) -> Json:
    """Return a tool's JSON Schema. A property given as a string is a text input with that description."""
    full = {
        name: {"type": "string", "description": item} if isinstance(item, str) else item
        for name, item in properties.items()
    }
    return {"type": "object", "properties": full, "required": list(required)}


def input_problem(schema: Json, values: Json) -> str:
    """Return why the values do not fit the schema, or "" if they do."""
    from jsonschema import Draft202012Validator  # Not needed before the first call, and slow to import.

    errors = Draft202012Validator(schema).iter_errors(values)
    problems = [": ".join([*map(str, error.path), shorten(error.message, 200)]) for error in errors]
    return f"The input is not valid: {'; '.join(problems[:10])}" if problems else ""


def tool_name(text: str) -> str:
    """Return a name that every provider accepts. A changed name gets a suffix, so that two cannot become one."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", text)
    return name if name == text and len(name) <= 64 else f"{name[:57]}_{digest(text)[:6]}"


def _clipped(text: str) -> str:
    if len(text) <= MAX_RESULT + 1000:
        return text or "(no output)"
    return f"{text[: MAX_RESULT // 2]}\n(The middle is left out.)\n{text[-MAX_RESULT // 2 :]}"
