"""Finds a command's handler, runs it, and posts its answer."""

from collections.abc import Mapping

from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.inbound.sender_context import SenderContext
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import ADMIN_VERBS, ChatCommand, Verb
from sidekicks_bridge.store.threads import ThreadStore
from sidekicks_bridge.turns.queue import TurnQueue


class CommandTable:
    """Runs the `!` commands. A handler runs inside its event's transaction."""

    def __init__(
        self,
        handlers: Mapping[Verb, CommandHandler],
        turns: TurnQueue,
        threads: ThreadStore,
        relay: Relay,
        audit: AuditRecorder,
        say: Translator,
    ) -> None:
        self._handlers = handlers
        self._turns = turns
        self._threads = threads
        self._relay = relay
        self._audit = audit
        self._say = say

    def run(self, command: ChatCommand, source: SenderContext, *, privately: bool = False, quiet: bool = False) -> bool:
        """Return False if the command was refused. With `quiet`, the refusal is not posted."""
        only_for = source.sender if privately else None
        try:
            if command.verb in ADMIN_VERBS and source.access.role is not Role.ADMIN:
                raise UserFacingError(Phrase.FOR_ADMINS)
            context = CommandContext(command, source, self._turns, self._threads, self._audit)
            answer = self._handlers[command.verb](context)
        except UserFacingError as refusal:
            if not quiet:
                self._relay.say(source.thread, refusal.translated(self._say), only_for)
            return False
        if answer:
            self._relay.say(source.thread, answer, only_for)
        return True
