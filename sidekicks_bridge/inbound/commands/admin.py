"""Commands for admins: `!invite`, `!kick`, `!bind`, `!unbind` and `!reload`."""

from typing import Protocol

from sidekicks_bridge.chat.markdown import code, code_block, listed, shorten
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.rooms.channels import ChannelAgents
from sidekicks_bridge.routing.commands import Verb


class BridgeControl(Protocol):
    """What an admin's command does on all platforms at once."""

    def reload(self) -> str | None:
        """Reload the configuration. Return the reason if that is refused."""

    def recheck_access(self) -> None:
        """Check the requesters of all open turns again."""


class AdminCommands:
    """Changes which agents a room reaches."""

    def __init__(
        self,
        config: LiveConfig,
        channels: ChannelAgents,
        bindings: RoomBindings,
        bridge: BridgeControl,
        say: Translator,
        mask: Masker,
    ) -> None:
        self._config = config
        self._channels = channels
        self._bindings = bindings
        self._bridge = bridge
        self._say = say
        self._mask = mask
        self.handlers: dict[Verb, CommandHandler] = {
            Verb.INVITE: self._invite,
            Verb.KICK: self._kick,
            Verb.BIND: self._bind,
            Verb.UNBIND: self._unbind,
            Verb.RELOAD: self._reload,
        }

    def _invite(self, context: CommandContext) -> str:
        channel = _channel_of(context)
        agents = _named_agents(context, list(self._config.current.agents))
        self._channels.invite(channel, agents)
        return self._confirm(context, "invited", Phrase.INVITED, agents)

    def _kick(self, context: CommandContext) -> str:
        channel = _channel_of(context)
        agents = _named_agents(context, self._channels.agents(channel))
        self._channels.kick(channel, agents)
        return self._confirm(context, "kicked", Phrase.KICKED, agents)

    def _confirm(self, context: CommandContext, action: str, phrase: Phrase, agents: list[str]) -> str:
        channel = _channel_of(context)
        self._bridge.recheck_access()
        for agent in agents:
            context.audit(action, agent, channel)
        return self._say(phrase, agents=listed(f"@{agent}" for agent in agents), channel=code(f"#{channel}"))

    def _bind(self, context: CommandContext) -> str:
        channels, wanted = self._config.current.channels, context.command.argument
        channel = wanted if wanted in channels else wanted.removeprefix("#")
        if channel not in channels:
            raise UserFacingError(Phrase.NAME_ONE_OF, names=listed(channels))
        self._bindings.bind(context.source.thread.room, channel)
        self._bridge.recheck_access()
        context.audit("bound", detail=channel)
        return self._say(Phrase.BOUND, channel=code(f"#{channel}"))

    def _unbind(self, context: CommandContext) -> str:
        context.audit("unbound", detail=_channel_of(context))
        self._bindings.bind(context.source.thread.room, None)
        self._bridge.recheck_access()
        return self._say(Phrase.UNBOUND)

    def _reload(self, context: CommandContext) -> str:
        if reason := self._bridge.reload():
            raise UserFacingError(Phrase.NOT_RELOADED, detail=code_block(shorten(self._mask(reason), 3000)))
        context.audit("reloaded")
        return self._say(Phrase.RELOADED)


def _channel_of(context: CommandContext) -> str:
    if context.source.channel is None:
        raise UserFacingError(Phrase.NOT_BOUND)
    return context.source.channel


def _named_agents(context: CommandContext, possible: list[str]) -> list[str]:
    words = context.command.argument.lower().replace(",", " ").split()
    agents = list(dict.fromkeys([*context.command.agents, *(word.removeprefix("@") for word in words)]))
    if not agents or not set(agents) <= set(possible):
        raise UserFacingError(Phrase.NAME_ONE_OF, names=listed(possible))
    return agents
