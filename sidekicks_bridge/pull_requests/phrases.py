"""What the bridge says about pull requests: in chat, and in a pull request's description."""

from enum import unique

from sidekicks_bridge.language import BasePhrase


@unique
class PullRequestPhrase(BasePhrase):
    """The texts of `!pr` and of the watcher."""

    # Asking
    NOTHING = (
        "This thread has no change to make a pull request of.",
        "Ce fil n’a aucune modification dont faire une pull request.",
    )
    TITLE_TOO_LONG = ("A title may have {limit} characters.", "Un titre peut avoir {limit} caractères.")
    AFTER_TURN = ("⏳ `!pr` goes on when the agent has finished.", "⏳ `!pr` reprendra quand l’agent aura terminé.")
    TURN_UNFINISHED = (
        "Nothing was pushed, since the agent did not finish its turn. `!pr` pushes the work as it is.",
        "Rien n’a été poussé, car l’agent n’a pas terminé son tour. `!pr` pousse le travail en l’état.",
    )
    INTERRUPTED = (
        "⚠️ The bridge stopped during `!pr`. No work is lost: send `!pr` again.",
        "⚠️ La passerelle s’est arrêtée pendant `!pr`. Rien n’est perdu : renvoyez `!pr`.",
    )
    WORK_IS_KEPT = (
        "The work is kept in the thread’s checkout, and `!pr` tries again.",
        "Le travail reste dans la copie du fil, et `!pr` réessaie.",
    )
    ASK_OPEN = ("Open a pull request", "Ouvrir une pull request")
    ASK_UPDATE = ("Update pull request {link}", "Mettre à jour la pull request {link}")
    ASK_PUSH = ("Push a branch", "Pousser une branche")
    HEADING = ("🔀 **{action}** with the work of **{agent}**?", "🔀 **{action}** avec le travail de **{agent}** ?")
    DESTINATION = (
        "Commit {commit} goes to {branch} in {remote}.",
        "Le commit {commit} va vers {branch} dans {remote}.",
    )
    INHERITED = (
        "⚠️ It also publishes {count} commit{s} that the workspace had before this thread.",
        "⚠️ Cela publie aussi {count} commit{s} que l’espace de travail avait avant ce fil.",
    )
    SHARED_CHECKOUT = (
        "⚠️ Other threads work in this checkout too, and their commits go with it.",
        "⚠️ D’autres fils travaillent aussi dans cette copie, et leurs commits partent avec.",
    )
    BRANCH_REWRITTEN = (
        "⚠️ Someone has taken commits off the branch, by a force push or by deleting it. This can put them back.",
        "⚠️ Quelqu’un a retiré des commits de la branche, par un push forcé ou en la supprimant. Cela peut les y "
        "remettre.",
    )

    # Results
    OPENED = ("🔀 Opened pull request {link}: {title}", "🔀 Pull request {link} ouverte : {title}")
    UPDATED = ("🔀 Pushed {commit} to pull request {link}.", "🔀 {commit} poussé vers la pull request {link}.")
    AS_DRAFT = ("It is a draft, since {command} fails.", "C’est un brouillon, car {command} échoue.")
    PUSHED = (
        "🔀 Pushed to the branch {branch} of {remote}. No forge is configured for it, so open the pull request there.",
        "🔀 Poussé vers la branche {branch} de {remote}. Aucune forge n’est configurée pour ce dépôt : ouvrez-y la "
        "pull request.",
    )
    PUSHED_ONLY = (
        "The branch {branch} is pushed, and `!pr` tries the rest again.",
        "La branche {branch} est poussée, et `!pr` réessaie le reste.",
    )
    ALREADY_ENDED = (
        "Nothing was pushed: pull request {link} is no longer open. `!pr` opens a new one for any later work.",
        "Rien n’a été poussé : la pull request {link} n’est plus ouverte. `!pr` en ouvre une autre pour la suite.",
    )

    # Watching
    GREEN = ("✅ The checks of {link} have passed.", "✅ Les vérifications de {link} ont réussi.")
    CI_FAILED = ("❌ CI failed on {link}: {jobs}.", "❌ La CI a échoué sur {link} : {jobs}.")
    REVIEWED = ("💬 {who} reviewed {link}:\n{quote}", "💬 {who} a relu {link} :\n{quote}")
    FIXING = (
        "**{agent}** takes this up: attempt {attempt} of {limit}.",
        "**{agent}** s’en occupe : tentative {attempt} sur {limit}.",
    )
    NO_ATTEMPTS_LEFT = (
        "No agent is woken, since `maxFixAttempts` is {limit}. Ask one yourself, then send `!pr`.",
        "Aucun agent n’est relancé, car `maxFixAttempts` vaut {limit}. Demandez-le vous-même, puis envoyez `!pr`.",
    )
    UNKNOWN_REVIEWER = (
        "ℹ️ {who} reviewed {link}. The bridge’s token may not ask whether they have write access, so no agent is woken.",
        "ℹ️ {who} a relu {link}. Le jeton de la passerelle ne peut pas vérifier son accès en écriture : aucun agent "
        "n’est relancé.",
    )
    FIX_FAILS_CHECK = (
        "The fix is not pushed, since {command} fails. `!pr` pushes it all the same, as a draft.",
        "Le correctif n’est pas poussé, car {command} échoue. `!pr` le pousse quand même, en brouillon.",
    )
    FIX_IS_EMPTY = (
        "The agent changed nothing, so {link} stays as it is.",
        "L’agent n’a rien modifié : {link} reste en l’état.",
    )
    CONFLICTS = (
        "⚠️ {link} conflicts with {base}. Resolve that on the forge, or in the branch {branch}.",
        "⚠️ {link} est en conflit avec {base}. Résolvez-le sur la forge, ou dans la branche {branch}.",
    )
    NOT_WATCHED = (
        "Until that is fixed, nothing that happens to {link} is seen here.",
        "D’ici là, rien de ce qui arrive à {link} n’est vu ici.",
    )
    MERGED = ("🎉 Pull request {link} was merged.", "🎉 La pull request {link} a été fusionnée.")
    CLOSED = ("Pull request {link} was closed without a merge.", "La pull request {link} a été fermée sans fusion.")
    CLEANED = ("🧹 The thread’s checkout is cleaned up.", "🧹 La copie de travail du fil est nettoyée.")
    KEPT = (
        "The thread’s checkout is kept, since it has work that was never pushed.",
        "La copie de travail du fil est conservée, car elle contient du travail jamais poussé.",
    )

    # Commits and descriptions
    SOME_CHANGES = ("Apply the changes of {agent}", "Appliquer les modifications de {agent}")
    CHANGE_FILE = ("Change {path}", "Modifier {path}")
    CHANGE_FILES = ("Change {path} and {count} more file{s}", "Modifier {path} et {count} autre{s} fichier{s}")
    FIX_CI = ("Fix the failed CI", "Corriger l’échec de la CI")
    FIX_REVIEW = ("Address the review", "Prendre en compte la relecture")
    CHECK_PASSED = ("✅ {command} passed.", "✅ {command} a réussi.")
    CHECK_FAILED = ("❌ {command} failed.", "❌ {command} a échoué.")
    CHECK_OUTDATED = (
        "⚠️ {command} passed on an earlier version, and has not run on this one.",
        "⚠️ {command} a réussi sur une version antérieure, et n’a pas été lancé sur celle-ci.",
    )
    NOT_CHECKED = ("No check was run.", "Aucune vérification n’a été lancée.")
    CREDIT = (
        "Requested by {who}, and written by the agent {agent}.",
        "Demandé par {who}, et écrit par l’agent {agent}.",
    )
    THREAD_LINK = ("[See the thread]({url}).", "[Voir le fil]({url}).")
