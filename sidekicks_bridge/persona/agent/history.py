"""A conversation as the model sees it. Each request holds one prompt or one tool's result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from sidekicks_bridge.chat.markdown import well_formed

_CHARACTERS_PER_TOKEN = 4
_IMAGE_TOKENS = 1000
_NO_VISION = "(An image is left out: this model cannot see it.)"


@dataclass(slots=True)
class MessageHistory:
    """The messages that the model sees, and the summary of older ones."""

    messages: list[ModelMessage] = field(default_factory=list)
    summary: str = ""
    """Stands for the messages that were compacted."""
    compacted: int = 0
    on_add: Callable[[ModelMessage], None] = lambda _: None

    def add(self, message: ModelMessage) -> None:
        for part in message.parts:
            if isinstance(part, TextPart | ThinkingPart):  # A stream may split a character between two chunks.
                part.content = well_formed(part.content)
        self.on_add(message)
        self.messages.append(message)

    def add_prompt(self, content: Sequence[UserContent]) -> None:
        """Add a prompt, after a result for each tool call that a cancel or a crash left without one.

        Providers refuse a call that has no result.
        """
        answered = set()
        for message in reversed(self.messages):
            if isinstance(message, ModelResponse):
                for call in message.tool_calls:
                    if call.tool_call_id not in answered:
                        self.add_tool_result(call, "Interrupted. It may or may not have taken effect.")
                break
            answered |= {part.tool_call_id for part in message.parts if isinstance(part, ToolReturnPart)}
        texts = [item for item in content if isinstance(item, str)]
        self.add(ModelRequest([UserPromptPart("\n\n".join(texts) if len(texts) == len(content) else content)]))

    def add_tool_result(self, call: ToolCallPart, result: str) -> None:
        self.add(ModelRequest([ToolReturnPart(call.tool_name, result, call.tool_call_id)]))

    def forget(self, count: int) -> None:
        """Hide the oldest messages from the model. They stay in the store."""
        self.compacted += count
        del self.messages[:count]

    def drop_images(self) -> bool:
        """Replace each image with a note. Return whether there were any."""
        before = self.messages
        self.messages = list(map(without_images, before))
        return before != self.messages

    def window(self, max_messages: int, max_tokens: int) -> list[ModelMessage]:
        """Return the summary and the latest whole turns within both limits (0 is none), at least the last turn."""
        start = len(self.messages)
        used = 0
        for index in reversed(range(len(self.messages))):
            if max_tokens:
                used += estimate_tokens([self.messages[index]])
            too_many = 0 < max_messages < len(self.messages) - index
            too_long = 0 < max_tokens < used
            if (too_many or too_long) and start < len(self.messages):
                break
            if index == 0 or is_prompt(self.messages[index]):
                start = index
        if not self.summary:
            return self.messages[start:]
        summary = f"A summary of the conversation so far:\n\n{self.summary}"
        return [ModelRequest([UserPromptPart(summary)]), *self.messages[start:]]


def is_prompt(message: ModelMessage) -> bool:
    return any(isinstance(part, UserPromptPart) for part in message.parts)


def is_result(message: ModelMessage) -> bool:
    return any(isinstance(part, ToolReturnPart) for part in message.parts)


def contents(message: ModelMessage) -> list[UserContent]:
    """Return a message's text, images, tool calls and results, without its thoughts."""
    said: list[UserContent] = []
    for part in message.parts:
        if isinstance(part, UserPromptPart | TextPart):
            said += [part.content] if isinstance(part.content, str) else part.content
        elif isinstance(part, ToolCallPart):
            said.append(f"{part.tool_name}({part.args_as_json_str()})")
        elif isinstance(part, ToolReturnPart):
            said.append(str(part.content))
    return said


def text_of(message: ModelMessage) -> str:
    return "\n".join(item for item in contents(message) if isinstance(item, str))


def estimate_tokens(messages: Sequence[ModelMessage], *texts: str) -> int:
    """Estimate the tokens of messages and texts, for when no server has counted them."""
    items = [*texts, *(item for message in messages for item in contents(message))]
    return sum(ceil(len(item) / _CHARACTERS_PER_TOKEN) if isinstance(item, str) else _IMAGE_TOKENS for item in items)


def without_images(message: ModelMessage) -> ModelMessage:
    if not isinstance(message, ModelRequest) or all(isinstance(item, str) for item in contents(message)):
        return message
    said = [_NO_VISION if isinstance(item, BinaryContent) else item for item in contents(message)]
    return replace(message, parts=[UserPromptPart(said)])
