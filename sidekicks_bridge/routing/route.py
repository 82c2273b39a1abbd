"""Decides what a message from one of `users` is for."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sidekicks_bridge.chat.events import Message, UserId
from sidekicks_bridge.routing.commands import ChatCommand, read_command
from sidekicks_bridge.routing.mentions import is_agent_command, parse_mentions
from sidekicks_bridge.routing.strip_formatting import unwrapped, visible

_WORD = re.compile(r"[0-9a-zß-ɏͰ-ԯ_]+|\S")
"""Any other character stands alone, since some scripts leave no spaces."""


@dataclass(frozen=True, slots=True)
class RoutingContext:
    """What is known about the place in which a message was written."""

    agents: Collection[str]
    """All the agents that are configured."""
    invited: Sequence[str]
    direct: bool = False
    strict: bool = False
    """Whether a follow-up needs a mention too, as with `followUp: mention`."""
    thread_agent: str | None = None
    partner: UserId | None = None
    """Who was last answered in the thread, if no one else has written since."""
    replies_to_bot: bool = False
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    weak_aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class AgentRequest:
    """A prompt, and the agents that it is for."""

    agents: tuple[str, ...]
    prompt: str
    uninvited: tuple[str, ...] = ()


def route(message: Message, context: RoutingContext) -> ChatCommand | AgentRequest | None:
    """Return the command or request that a message is, or None for talk among people, which is only kept as context."""
    address = parse_mentions(message.text, context.agents)
    if command := read_command(address.prompt, address.agents):
        return command
    if command_line := _formatted_line(message.text):
        inner = parse_mentions(command_line, context.agents)
        if command := read_command(inner.prompt, inner.agents):
            return command
        if command_line.startswith(("/", "!")) and inner.agents and is_agent_command(inner.prompt):
            address = inner
    named = address.agents
    if not named:
        elsewhere = message.mentions_others or address.other
        follows_up = context.replies_to_bot or (context.partner == message.sender and not elsewhere)
        if not (address.bot or context.direct or (follows_up and not context.strict)):
            return None
        # An alias outranks the thread's agent only when the bot is called by name; a weak one never does.
        by_alias = _by_phrase(address.prompt, context.aliases, context.invited)
        weak = _by_phrase(address.prompt, context.weak_aliases, context.invited)
        order = (by_alias if address.bot else None, context.thread_agent, by_alias, weak, *context.invited)
        named = tuple(filter(None, order))[:1]
    return AgentRequest(
        agents=tuple(agent for agent in named if agent in context.invited),
        prompt=address.prompt,
        uninvited=tuple(agent for agent in named if agent not in context.invited),
    )


def _formatted_line(text: str) -> str:
    """Return the one line that formatting hides, as in a copied `@coder !stop`. Empty if the text is anything else."""
    line = unwrapped(visible(text))
    return "" if line == text or "\n" in line else line


def _by_phrase(text: str, phrases: Mapping[str, Sequence[str]], invited: Sequence[str]) -> str | None:
    """Return the agent with the longest phrase that the text has as whole words."""
    words = _words(text)
    matches = [
        (len(phrase), agent) for agent in invited for phrase in phrases.get(agent, ()) if _words(phrase) in words
    ]
    return max(matches, key=lambda match: match[0])[1] if matches else None


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "
