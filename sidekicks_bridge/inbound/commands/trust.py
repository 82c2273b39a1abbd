"""`!trust`: an admin accepts a person's new signing identity."""

import re

from sidekicks_bridge.chat.markdown import code, listed
from sidekicks_bridge.chat.port import ChatAdapter
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.rooms.identity_phrases import IdentityPhrase
from sidekicks_bridge.routing.commands import Verb


class TrustCommand:
    """Takes an id and never a display name, which anyone can borrow."""

    def __init__(self, adapter: ChatAdapter, say: Translator) -> None:
        self._adapter = adapter
        self._say = say
        self.handlers: dict[Verb, CommandHandler] = {Verb.TRUST: self._trust}

    def _trust(self, context: CommandContext) -> str:
        if not self._adapter.is_authenticated(context.source.thread.room):
            raise UserFacingError(IdentityPhrase.ONLY_ENCRYPTED)
        changed = self._adapter.changed_identities()
        if not changed:
            raise UserFacingError(IdentityPhrase.NONE_CHANGED)
        words = re.split(r"[\s/?)]", context.command.argument)  # Some clients write a pill as a link to the id.
        named = [user for user in changed if user in words]
        if len(named) != 1:
            raise UserFacingError(Phrase.NAME_ONE_OF, names=listed(changed))
        self._adapter.accept_identity(named[0])
        context.audit("trusted", detail=named[0])
        return self._say(IdentityPhrase.TRUSTED, user=code(named[0]))
