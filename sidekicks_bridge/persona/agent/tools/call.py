"""A tool, and one call of it as the client sees it."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import uuid4

import anyio
from pydantic_ai.tools import ToolDefinition

from sidekicks_bridge.chat.markdown import shorten, well_formed
from sidekicks_bridge.persona.agent.link import Json, text_block
from sidekicks_bridge.persona.agent.session import Session
from sidekicks_bridge.persona.agent.state import digest
from sidekicks_bridge.persona.definition import Role

MAX_RESULT = 40_000
_SHOWN = 4000


class ToolError(Exception):
    """The model is told, and goes on."""


class _Denied(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: Json
    kind: str
    """One of ACP's."""
    run: Callable[["Call"], Awaitable[str]]
    title: str = ""
    """With `{name}` for an argument."""
    checked: bool = True
    """False where the other side checks the arguments."""

    @property
    def definition(self) -> ToolDefinition:
        return ToolDefinition(name=self.name, description=self.description, parameters_json_schema=self.schema)


@dataclass(slots=True)
class Call:
    session: Session
    role: Role
    args: Json
    delegate: Callable[[Role, str], Awaitable[str]] | None = None
    _shown: Json = field(default_factory=dict)

    async def perform(self, tool: Tool) -> tuple[str, bool]:
        """The result, and whether the tool failed. A person's no is no failure."""
        link = self.session.link
        title = re.sub(r"\{(\w+)\}", lambda found: str(self.args.get(found[1], "")), tool.title).strip() or tool.name
        self._shown = {"toolCallId": uuid4().hex, "title": title, "kind": tool.kind, "rawInput": self.args}
        result, status, failed = "Cancelled.", "failed", False
        try:
            await link.update("tool_call", **self._shown, status="pending")
            if tool.checked and (problem := invalid(tool.schema, self.args)):
                raise ToolError(problem)
            result, status = await tool.run(self), "completed"
        except _Denied:
            result = "Permission was denied. Do not try to do the same in another way."
        except (ToolError, OSError, ValueError) as error:
            result, failed = f"Error: {error}", True
        finally:
            result = _clipped(self.session.shared.mask(well_formed(result)))
            content = [
                *self._shown.get("content", []),
                {"type": "content", "content": text_block(shorten(result, _SHOWN))},
            ]
            with anyio.move_on_after(1, shield=True), suppress(ConnectionError):
                await link.update(
                    "tool_call_update", toolCallId=self._shown["toolCallId"], status=status, content=content
                )
        return result, failed

    async def ask(self, **details: object) -> None:
        """Returns only if a person, or the client on their behalf, allows the call."""
        self._shown |= details
        if not await self.session.link.permit(self._shown):
            raise _Denied
        await self.session.link.update("tool_call_update", toolCallId=self._shown["toolCallId"], status="in_progress")


def inputs(*required: str, **properties: str | Json) -> Json:
    """A schema, in which a plain description stands for a text."""
    full = {
        name: {"type": "string", "description": item} if isinstance(item, str) else item
        for name, item in properties.items()
    }
    return {"type": "object", "properties": full, "required": list(required)}


def invalid(schema: Json, values: Json) -> str:
    from jsonschema import Draft202012Validator  # Not needed before the first call, and slow to import.

    errors = Draft202012Validator(schema).iter_errors(values)
    problems = [": ".join([*map(str, error.path), shorten(error.message, 200)]) for error in errors]
    return f"The input is not valid: {'; '.join(problems[:10])}" if problems else ""


def tool_name(text: str) -> str:
    """What every provider takes. A name that had to change gets a suffix, so that two cannot become one."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", text)
    return name if name == text and len(name) <= 64 else f"{name[:57]}_{digest(text)[:6]}"


def _clipped(text: str) -> str:
    if len(text) <= MAX_RESULT + 1000:
        return text or "(no output)"
    return f"{text[: MAX_RESULT // 2]}\n(The middle is left out.)\n{text[-MAX_RESULT // 2 :]}"
