"""Forge's `compact`: decides when the oldest messages are replaced by a summary, and which. Pure."""

import re

from pydantic_ai.messages import ModelResponse

from sidekicks_bridge.persona.agent.history import MessageHistory, estimate_tokens, is_prompt, is_result, text_of
from sidekicks_bridge.persona.parts.forge_yaml import CompactionRule, WorkflowProject

_PROMPT = """\
Summarize the conversation that you are given, for an assistant that will carry on with it and will see nothing else of
it. Keep what was asked, what was decided, names, paths and figures, and what is still to do."""


def count_to_summarize(history: MessageHistory, rule: CompactionRule, counted: int) -> int:
    """Return how many of the oldest messages to summarize now. The last stays, and a call stays with its results."""
    messages = history.messages
    reached = (
        (rule.token_threshold, max(counted, estimate_tokens(messages, history.summary))),
        (rule.message_threshold, len(messages)),
        (rule.turn_threshold, sum(map(is_prompt, messages))),
    )
    due = any(limit is not None and value >= limit for limit, value in reached)
    if not due and not (rule.on_turn_end and is_prompt(messages[-1])):
        return 0
    count = max(0, min(int(len(messages) * rule.eviction_window), len(messages) - max(1, rule.retention_window)))
    while count and is_result(messages[count]):
        count -= 1
    return count


def summary_prompt(forge: WorkflowProject, rule: CompactionRule) -> str:
    own = next((forge.expand(text) for name, text in forge.templates.items() if "context-summarizer" in name), _PROMPT)
    return f"{own}\nPut the summary in <{rule.summary_tag}> tags." if rule.summary_tag else own


def transcript(history: MessageHistory, count: int) -> str:
    lines = [f"Summary of what came before: {history.summary}"] if history.summary else []
    for message in history.messages[:count]:
        if isinstance(message, ModelResponse):
            speaker = "Assistant"
        elif is_result(message):
            speaker = "Tool"
        else:
            speaker = "User"
        lines.append(f"{speaker}: {text_of(message)}")
    return "\n\n".join(lines)


def replace_with_summary(history: MessageHistory, count: int, answer: str, rule: CompactionRule) -> None:
    """Replace the oldest messages with the model's summary, unless that is empty."""
    tag = re.escape(rule.summary_tag)
    tagged = re.search(rf"<{tag}>(.*?)(?:</{tag}>|\Z)", answer, re.DOTALL) if tag else None
    summary = (tagged[1] if tagged else answer).strip()
    if summary:
        history.summary = summary
        history.forget(count)
