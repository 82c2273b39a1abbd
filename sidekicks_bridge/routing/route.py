"""Decides what a message from one of `users` is for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sidekicks_bridge.chat.events import Message, UserId
from sidekicks_bridge.routing.commands import Command, read_command
from sidekicks_bridge.routing.mentions import read_address


@dataclass(frozen=True, slots=True)
class Situation:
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


@dataclass(frozen=True, slots=True)
class Ask:
    agents: tuple[str, ...]
    prompt: str
    uninvited: tuple[str, ...] = ()


def route(message: Message, here: Situation) -> Command | Ask | None:
    """None is talk among people, which is only kept as context."""
    address = read_address(message.text, here.agents)
    if command := read_command(address.prompt, address.agents):
        return command
    named = address.agents
    if not named:
        elsewhere = message.mentions_others or address.other
        follows_up = here.replies_to_bot or (here.partner == message.sender and not elsewhere)
        if not (address.bot or here.direct or (follows_up and not here.strict)):
            return None
        named = (here.thread_agent,) if here.thread_agent else tuple(here.invited[:1])
    return Ask(
        agents=tuple(agent for agent in named if agent in here.invited),
        prompt=address.prompt,
        uninvited=tuple(agent for agent in named if agent not in here.invited),
    )
