"""What the bridge says about what a turn ran, its check, and work in the background."""

from enum import unique

from sidekicks_bridge.language import BasePhrase


@unique
class WorkPhrase(BasePhrase):
    """The parts of a reply's last line, and the texts of `!log`."""

    FILES_CHANGED = (
        "{count} file{s} changed, +{added} −{removed}",
        "{count} fichier{s} modifié{s}, +{added} −{removed}",
    )
    COMMANDS = ("{count} command{s}", "{count} commande{s}")
    TOOL_CALLS = ("{count} tool call{s}", "{count} appel{s} d’outil")
    SOME_FAILED = ("{calls}, {count} failed", "{calls}, {count} en échec")
    LAST_FAILED = ("{calls}, the last {command} failed", "{calls}, le dernier {command} a échoué")
    LAST_PASSED = ("{calls}, the last {command} passed", "{calls}, le dernier {command} a réussi")
    OTHERS_FAILED = ("{line}, and {count} other{s}", "{line}, ainsi que {count} autre{s}")
    JOBS = ("{count} job{s} in the background", "{count} tâche{s} en arrière-plan")

    CHECKING = ("Checking with {command}…", "Vérification avec {command}…")
    CHECK_PASSED = ("✅ the check {command} passed", "✅ la vérification {command} a réussi")
    CHECK_FAILED = ("❌ the check {command} failed: see `!log`", "❌ la vérification {command} a échoué : voir `!log`")
    FIX_ATTEMPTS = ("{line} ({count} attempt{s} to fix it)", "{line} ({count} tentative{s} de correction)")

    FINISHED = ("**{agent}** has finished: {gist}", "**{agent}** a terminé : {gist}")
    SEE_ABOVE = ("see above.", "voir ci-dessus.")
    JOBS_PAST_LIMIT = (
        "⏹️ The background work of **{agent}** was ended: it went on for more than {time}.",
        "⏹️ Le travail de **{agent}** en arrière-plan a été arrêté : il a duré plus de {time}.",
    )
    JOBS_ENDED = (
        "⏹️ The background work of **{agent}** was ended, with its session or process. Ask again to redo it.",
        "⏹️ Le travail de **{agent}** en arrière-plan a pris fin avec sa session ou son processus. Redemandez-le.",
    )
    JOBS_STOPPED = (
        "⏹️ The background work of **{agent}** was stopped.",
        "⏹️ Le travail de **{agent}** en arrière-plan a été arrêté.",
    )

    NOTHING_LOGGED = ("No agent has run anything in this thread.", "Aucun agent n’a rien exécuté dans ce fil.")
    LOG_HEADING = ("What **{agent}** last ran here:", "Ce que **{agent}** a exécuté en dernier ici :")
    LOG_OTHERS = ("{count} other call{s}, in the file", "{count} autre{s} appel{s}, dans le fichier")
    LOG_STATUS = ("status {status}", "code {status}")
    LOG_CHECK = ("the bridge’s check", "vérification de la passerelle")
    LOG_DENIED = ("denied", "refusé")
    LOG_BACKGROUND = ("in the background", "en arrière-plan")
    LOG_UNFINISHED = ("did not finish", "inachevé")
    LOG_USAGE = ("Write `!log`, or `!log all` for the whole thread.", "Écrivez `!log`, ou `!log all` pour tout le fil.")
