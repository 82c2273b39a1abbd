"""What the bridge says about notes."""

from enum import unique

from sidekicks_bridge.language import BasePhrase


@unique
class NotePhrase(BasePhrase):
    """The texts of `!remember`, `!notes` and `!forget`, and of the same through an agent."""

    KEPT = (
        "📝 Kept as note {number}, for every agent in this room. `!forget {number}` removes it.",
        "📝 Retenu comme note {number}, pour tous les agents de ce salon. `!forget {number}` la supprime.",
    )
    KEPT_BY_AGENT = (
        "📝 **{agent}** added note {number}: {text}\n\n`!forget {number}` removes it.",
        "📝 **{agent}** a ajouté la note {number} : {text}\n\n`!forget {number}` la supprime.",
    )
    REMOVED = ("🗑️ Note {number} is removed: {text}", "🗑️ La note {number} est supprimée : {text}")
    REMOVED_BY_AGENT = (
        "🗑️ **{agent}** removed note {number}: {text}",
        "🗑️ **{agent}** a supprimé la note {number} : {text}",
    )
    HEADING = ("This room’s notes:", "Les notes de ce salon :")
    LINE = ("- **{number}.** {text} ({who}, {day})", "- **{number}.** {text} ({who}, {day})")
    AGENT_FOR = ("{agent} for {who}", "{agent} pour {who}")
    NONE = (
        "This room has no notes. Add one with `!remember TEXT`.",
        "Ce salon n’a aucune note. Ajoutez-en une avec `!remember TEXTE`.",
    )
    EMPTY = (
        "Say what to keep, as in `!remember never deploy on Fridays`.",
        "Indiquez quoi retenir, par exemple `!remember pas de déploiement le vendredi`.",
    )
    TOO_LONG = (
        "Not kept: a note has at most {limit} characters, and this has {length}.",
        "Non retenu : une note compte au plus {limit} caractères, et celle-ci en a {length}.",
    )
    FULL = (
        "Not kept: this room has {limit} notes, which is the limit. Remove one with `!forget N`.",
        "Non retenu : ce salon a {limit} notes, ce qui est la limite. Supprimez-en une avec `!forget N`.",
    )
    ALREADY_KEPT = ("That is already note {number}.", "C’est déjà la note {number}.")
    NO_SUCH_NOTE = (
        "This room has no note {number}. `!notes` lists them.",
        "Ce salon n’a pas de note {number}. `!notes` en donne la liste.",
    )
    WHICH_NOTE = (
        "Give a note’s number, as in `!forget 2`. `!notes` lists them.",
        "Indiquez le numéro d’une note, par exemple `!forget 2`. `!notes` en donne la liste.",
    )
