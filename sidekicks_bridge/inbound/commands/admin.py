"""Commands for admins."""

from sidekicks_bridge.chat.markdown import code, code_block, listed, shorten
from sidekicks_bridge.inbound.commands.context import CommandContext
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.routing.commands import Verb


def invite_or_kick(scene: CommandContext) -> str:
    services, channel, inviting = scene.services, _channel(scene), scene.command.verb is Verb.INVITE
    words = (word.removeprefix("@") for word in scene.command.argument.lower().replace(",", " ").split())
    agents = list(dict.fromkeys([*scene.command.agents, *words]))
    possible = list(services.config.agents) if inviting else services.channels.agents(channel)
    if not agents or not set(agents) <= set(possible):
        raise UserFacingError(Phrase.NAME_ONE_OF, names=listed(possible))
    (services.channels.invite if inviting else services.channels.kick)(channel, agents)
    for agent in agents:
        scene.audit("invited" if inviting else "kicked", agent, channel)
    names = listed(f"@{agent}" for agent in agents)
    return services.say(Phrase.INVITED if inviting else Phrase.KICKED, agents=names, channel=code(f"#{channel}"))


def bind(scene: CommandContext) -> str:
    channels, wanted = scene.services.config.channels, scene.command.argument
    channel = wanted if wanted in channels else wanted.removeprefix("#")
    if channel not in channels:
        raise UserFacingError(Phrase.NAME_ONE_OF, names=listed(channels))
    scene.chat.rooms.bind(scene.heard.thread.room, channel)
    scene.audit("bound", detail=channel)
    return scene.services.say(Phrase.BOUND, channel=code(f"#{channel}"))


def unbind(scene: CommandContext) -> str:
    scene.audit("unbound", detail=_channel(scene))
    scene.chat.rooms.bind(scene.heard.thread.room, None)
    return scene.services.say(Phrase.UNBOUND)


def reload(scene: CommandContext) -> str:
    if fault := scene.services.reload():
        raise UserFacingError(Phrase.NOT_RELOADED, detail=code_block(shorten(scene.services.mask(fault), 3000)))
    scene.audit("reloaded")
    return scene.services.say(Phrase.RELOADED)


def _channel(scene: CommandContext) -> str:
    if scene.heard.channel is None:
        raise UserFacingError(Phrase.NOT_BOUND)
    return scene.heard.channel
