"""What the bridge says when a message may not be its sender's, and the texts of `!trust`."""

from enum import unique

from sidekicks_bridge.language import BasePhrase


@unique
class IdentityPhrase(BasePhrase):
    """Refusals in encrypted rooms."""

    UNSIGNED_DEVICE = (
        "🔒 Not run: this came from a session that {user} has not verified. "
        "Verify it in your client’s settings, or use a verified one, and send the message again.",
        "🔒 Non exécuté : ce message vient d’une session que {user} n’a pas vérifiée. "
        "Vérifiez-la dans les réglages de votre client, ou utilisez une session vérifiée, puis renvoyez le message.",
    )
    CHANGED_IDENTITY = (
        "🔒 Not run: the cryptographic identity of {user} has changed. "
        "An admin who has checked that they reset it themselves can write {command} here. Then send the message again.",
        "🔒 Non exécuté : l’identité cryptographique de {user} a changé. Un admin qui s’est assuré que cette personne "
        "l’a réinitialisée elle-même peut écrire {command} ici. Renvoyez ensuite le message.",
    )
    FORGEABLE_REACTION = (
        "🔒 A reaction approves nothing in an encrypted room, since a server could forge it. Write `!approve`.",
        "🔒 Une réaction n’approuve rien dans un salon chiffré, car un serveur pourrait la falsifier. "
        "Écrivez `!approve`.",
    )
    TRUSTED = (
        "The new identity of {user} is accepted.",
        "La nouvelle identité de {user} est acceptée.",
    )
    NONE_CHANGED = ("Nobody’s identity has changed.", "Aucune identité n’a changé.")
    ONLY_ENCRYPTED = (
        "`!trust` counts only in an encrypted Matrix room, where a server cannot forge it.",
        "`!trust` ne compte que dans un salon Matrix chiffré, où un serveur ne peut pas le falsifier.",
    )
