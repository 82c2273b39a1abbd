"""Decides what a message from one of `users` is for."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from sidekicks_bridge.chat.events import Message, UserId
from sidekicks_bridge.routing.commands import ChatCommand, read_command
from sidekicks_bridge.routing.mentions import parse_mentions

_WORD = re.compile(r"[0-9a-zß-ɏͰ-ԯ_]+|\S")
"""Any other character stands alone, since some scripts leave no spaces."""


@dataclass(frozen=True, slots=True)
class RoutingContext:
    agents: Collection[str]
    """All that are configured."""
    invited: Sequence[str]
    direct: bool = False
    strict: bool = False
    """`followUp: mention`."""
    thread_agent: str | None = None
    partner: UserId | None = None
    """Who was last answered in the thread, if no one else has written since."""
    replies_to_bot: bool = False
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    weak_aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class AgentRequest:
    agents: tuple[str, ...]
    prompt: str
    uninvited: tuple[str, ...] = ()


def route(message: Message, here: RoutingContext) -> ChatCommand | AgentRequest | None:
    """None is talk among people, which is only kept as context."""
    address = parse_mentions(message.text, here.agents)
    if command := read_command(address.prompt, address.agents):
        return command
    named = address.agents
    if not named:
        elsewhere = message.mentions_others or address.other
        follows_up = here.replies_to_bot or (here.partner == message.sender and not elsewhere)
        if not (address.bot or here.direct or (follows_up and not here.strict)):
            return None
        # An alias outranks the thread's agent only when the bot is called by name; a weak one never does.
        by_alias = _by_phrase(address.prompt, here.aliases, here.invited)
        weak = _by_phrase(address.prompt, here.weak_aliases, here.invited)
        order = (by_alias if address.bot else None, here.thread_agent, by_alias, weak, *here.invited)
        named = tuple(filter(None, order))[:1]
    return AgentRequest(
        agents=tuple(agent for agent in named if agent in here.invited),
        prompt=address.prompt,
        uninvited=tuple(agent for agent in named if agent not in here.invited),
    )


def _by_phrase(text: str, phrases: Mapping[str, Sequence[str]], invited: Sequence[str]) -> str | None:
    """The agent with the longest phrase that the text has as whole words."""
    words = _words(text)
    matches = [
        (len(phrase), agent) for agent in invited for phrase in phrases.get(agent, ()) if _words(phrase) in words
    ]
    return max(matches, key=lambda match: match[0])[1] if matches else None


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.casefold()))} "
