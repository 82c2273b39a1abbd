"""The parts of ACP's session updates that the bridge uses. All else, known or not, is passed over."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

from sidekicks_bridge.chat.outgoing import PlanStep

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class TextChunk:
    """A piece of the reply's text."""

    text: str
    message: object = None
    """Changes when the agent begins another message."""


@dataclass(frozen=True, slots=True)
class MediaChunk:
    """Content that is not text."""

    kind: str
    base64: str = ""
    mime: str = ""


@dataclass(frozen=True, slots=True)
class FileDiff:
    """A file's text before and after a tool call."""

    path: str
    old: str
    new: str


@dataclass(frozen=True, slots=True)
class ToolCall:
    """What one update says of a tool call. A field that is None has not changed."""

    id: str
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    input: object = None
    paths: tuple[str, ...] | None = None
    diffs: tuple[FileDiff, ...] | None = None
    notes: tuple[str, ...] | None = None
    """The text of its content: before it runs a description, afterwards usually its output."""
    raw_output: str | None = None
    more_output: str | None = None
    """What its terminal has printed since the last update."""
    exit_code: int | None = None
    is_job_result: bool | None = None
    """The bridge has made this update, for a command that ended in the background."""
    has_open_terminal: bool | None = None
    """A call can end while its terminal stays open: the command then runs in the background."""

    def merged(self, later: "ToolCall") -> "ToolCall":
        said = {field.name: value for field in fields(later) if (value := getattr(later, field.name)) is not None}
        return replace(self, **said)


@dataclass(frozen=True, slots=True)
class PlanProgress:
    """The agent's whole plan, as it stands."""

    steps: tuple[PlanStep, ...]

    @property
    def done(self) -> int:
        return sum(step.state == "completed" for step in self.steps)

    @property
    def current(self) -> str:
        return next((step.text for step in self.steps if step.state == "in_progress"), "")


@dataclass(frozen=True, slots=True)
class ModeChange:
    """The session is now in another mode."""

    id: str


@dataclass(frozen=True, slots=True)
class CostReport:
    """What the whole session has cost so far."""

    total: float
    currency: str


@dataclass(frozen=True, slots=True)
class AgentNotice:
    """Something that the agent's program, not its model, wants people to know."""

    text: str
    is_warning: bool


Update = TextChunk | MediaChunk | ToolCall | PlanProgress | ModeChange | CostReport | AgentNotice


@dataclass(frozen=True, slots=True)
class PermissionOption:
    """One of the answers that a permission request offers."""

    id: str
    name: str
    kind: str


@dataclass(frozen=True, slots=True)
class PermissionRequest:
    """An agent's request to make a tool call."""

    call: ToolCall
    options: tuple[PermissionOption, ...]
    stays_inside: bool = False
    """The agent has `autonomy: confined`, and the call can have no effect outside its confinement."""
    is_chat_tool: bool = False
    """The call is to one of the bridge's own tools, which checks the requester's rights by itself."""

    def of_kind(self, kind: str) -> list[PermissionOption]:
        return [option for option in self.options if option.kind == kind]


def read_update(update: Any) -> Update | None:
    match update:
        case {"sessionUpdate": "agent_message_chunk", "content": dict(content)}:
            return _content(content, update.get("messageId"))
        case {"sessionUpdate": "tool_call" | "tool_call_update"}:
            return _tool_call(update)
        case {"sessionUpdate": "plan"}:
            return PlanProgress(tuple(map(_plan_step, objects(update.get("entries")))))
        case {"sessionUpdate": "current_mode_update", "currentModeId": str(mode)}:
            return ModeChange(mode)
        case {"sessionUpdate": "notice", "title": str(title)}:
            text = ": ".join(filter(None, (title, _text(update.get("description")))))
            return AgentNotice(text, update.get("severity") in ("warning", "error"))
        case {"sessionUpdate": "usage_update", "cost": {"amount": int(total) | float(total), "currency": str(unit)}}:
            is_plausible = 0 <= total < 1e12 and unit.isalpha() and len(unit) < 10
            return CostReport(total, unit.upper()) if is_plausible else None
    return None


def read_permission_request(params: Json) -> PermissionRequest:
    options = tuple(
        PermissionOption(option["optionId"], str(option.get("name", "")), str(option.get("kind")))
        for option in objects(params.get("options"))
        if isinstance(option.get("optionId"), str)
    )
    call = params.get("toolCall")
    return PermissionRequest(_tool_call(call if isinstance(call, dict) else {}), options)


def objects(items: object) -> Iterator[Json]:
    """Yield the objects in what should be a list of them, and skip all else."""
    return (item for item in (items if isinstance(items, list) else ()) if isinstance(item, dict))


def dig(value: object, *keys: str) -> object:
    """Return what lies under these keys in nested objects, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _content(content: Json, message: object) -> TextChunk | MediaChunk:
    match content:
        case {"type": "text", "text": str(text)} | {"type": "resource", "resource": {"text": str(text)}}:
            return TextChunk(text, message)
        case {"type": "resource_link", "uri": str(uri)}:
            return TextChunk(f"<{uri}>", message)
        case {"data": str(data), "mimeType": str(mime)} | {"resource": {"blob": str(data), "mimeType": str(mime)}}:
            return MediaChunk(str(content.get("type")), data, mime)
    return MediaChunk(str(content.get("type")))


def _tool_call(call: Any) -> ToolCall:
    content = list(objects(call.get("content")))
    diffs = [
        FileDiff(str(item.get("path")), str(item.get("oldText") or ""), str(item.get("newText") or ""))
        for item in content
        if item.get("type") == "diff"
    ]
    blocks = [_content(block, None) for block in objects([item.get("content") for item in content])]
    return ToolCall(
        id=str(call.get("toolCallId")),
        title=_text(call.get("title")),
        kind=_text(call.get("kind")),
        status=_text(call.get("status")),
        input=call.get("rawInput") or None,
        paths=tuple(str(place.get("path")) for place in objects(call.get("locations"))) or None,
        diffs=tuple(diffs) or None,
        notes=tuple(block.text for block in blocks if isinstance(block, TextChunk)) or None,
        raw_output=_text(call.get("rawOutput")) or _text(dig(call, "rawOutput", "output")),
        more_output=_text(dig(call, "_meta", "terminal_output", "data")),
        exit_code=_exit_code(call),
        has_open_terminal=_has_open_terminal(call),
    )


def _exit_code(call: Json) -> int | None:
    """ACP has no field for it. These are the places that the tried agents use."""
    places = (("_meta", "terminal_exit", "exit_code"), ("rawOutput", "exit_code"), ("rawOutput", "metadata", "exit"))
    codes = (dig(call, *place) for place in places)
    return next((code for code in codes if type(code) is int and abs(code) < 2**31), None)


def _has_open_terminal(call: Json) -> bool | None:
    if dig(call, "_meta", "terminal_exit") is not None:
        return False
    return True if dig(call, "_meta", "terminal_info") else None


def _plan_step(entry: Json) -> PlanStep:
    state = entry.get("status")
    return PlanStep(_text(entry.get("content")) or "", state if state in ("in_progress", "completed") else "pending")


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None
