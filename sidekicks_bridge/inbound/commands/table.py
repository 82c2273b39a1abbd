"""Which function carries out which command, and for whom."""

from collections.abc import Callable

from sidekicks_bridge.inbound.commands import admin, control, reports
from sidekicks_bridge.inbound.commands.context import CommandContext
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import Verb

Handler = Callable[[CommandContext], str | None]

_FOR_USERS: dict[Verb, Handler] = {
    Verb.HELP: reports.show_help,
    Verb.AGENTS: reports.agents,
    Verb.STATUS: reports.status,
    Verb.USAGE: reports.usage,
    Verb.DIFF: reports.diff,
    Verb.STOP: control.stop,
    Verb.RETRY: control.retry,
    Verb.NEW: control.new,
    Verb.MODEL: control.choose,
    Verb.MODE: control.choose,
    Verb.APPROVE: control.answer,
    Verb.DENY: control.answer,
    Verb.ANSWER: control.answer,
}
_FOR_ADMINS: dict[Verb, Handler] = {
    Verb.INVITE: admin.invite_or_kick,
    Verb.KICK: admin.invite_or_kick,
    Verb.BIND: admin.bind,
    Verb.UNBIND: admin.unbind,
    Verb.RELOAD: admin.reload,
}


def carry_out(scene: CommandContext) -> str | None:
    verb = scene.command.verb
    if verb in _FOR_ADMINS and scene.heard.access.role is not Role.ADMIN:
        raise UserFacingError(Phrase.FOR_ADMINS)
    return (_FOR_USERS | _FOR_ADMINS)[verb](scene)
