"""The labels of a platform's own controls. They are plain text, not Markdown."""

from enum import unique

from sidekicks_bridge.language import BasePhrase


@unique
class ControlPhrase(BasePhrase):
    """The texts of buttons, forms and the status line."""

    STATUS = ("is working…", "travaille…")
    LOG = ("Log", "Journal")
    DIFF = ("Diff", "Modifications")
    PULL_REQUEST = ("Pull request", "Demande de fusion")
    OPEN_FORM = ("Answer…", "Répondre…")
    SUBMIT = ("Send", "Envoyer")
    CANCEL = ("Cancel", "Annuler")
    YES = ("Yes", "Oui")
    NO = ("No", "Non")
