"""Says why an encrypted message is not acted on."""

from sidekicks_bridge.chat.events import Unreadable
from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.rooms.identity_phrases import IdentityPhrase


def explain_unreadable(event: Unreadable, say: Translator) -> str:
    match event.reason:
        case "key":
            return say(Phrase.UNREADABLE)
        case "device":
            return say(IdentityPhrase.UNSIGNED_DEVICE, user=code(event.sender))
        case "identity":
            return say(IdentityPhrase.CHANGED_IDENTITY, user=code(event.sender), command=code(f"!trust {event.sender}"))
