"""What the bridge says in chat about fetching, committing and pushing."""

from enum import unique

from sidekicks_bridge.language import BasePhrase


@unique
class GitPhrase(BasePhrase):
    """The texts about a thread's checkout and its remote."""

    # A thread's start
    NOT_FETCHED = (
        "ℹ️ The default branch could not be fetched, so this thread starts from the last copy.\n{reason}",
        "ℹ️ Impossible de récupérer la branche par défaut : ce fil part de la dernière copie.\n{reason}",
    )
    NOT_STORED = ("⚠️ Git failed in the workspace:\n{detail}", "⚠️ Git a échoué dans l’espace de travail :\n{detail}")
    TOO_SLOW = ("The remote took more than {time}.", "Le dépôt distant a mis plus de {time}.")
    DIVERGED = (
        "ℹ️ This thread starts from the remote’s {branch}. The workspace’s own has commits that were never pushed, "
        "and they are not included.",
        "ℹ️ Ce fil part de la branche distante {branch}. Celle de l’espace de travail a des commits jamais poussés, "
        "qui ne sont pas inclus.",
    )
    OTHER_CHECKOUT = (
        "ℹ️ This agent works in another checkout than **{other}** did, and does not see the changes there.",
        "ℹ️ Cet agent travaille dans une autre copie de travail que **{other}**, et n’en voit pas les modifications.",
    )

    # Taking over in a terminal
    BRANCH = ("This thread works on the branch {branch}.", "Ce fil travaille sur la branche {branch}.")
    PUSHED_AS = ("It is pushed as {branch}.", "Elle est poussée sous le nom {branch}.")
    ATTACH = (
        "To go on in a terminal, run this where the bridge runs, as its account. The thread waits meanwhile.\n"
        "{command}",
        "Pour continuer dans un terminal, lancez ceci là où tourne la passerelle, sous son compte. Le fil attend "
        "pendant ce temps.\n{command}",
    )
    NO_SESSION = ("{agent} has no session in this thread yet.", "{agent} n’a pas encore de session dans ce fil.")
    IN_TERMINAL = (
        "⏳ This thread is open in a terminal, with `sidekicks-bridge attach`. It goes on when that is closed.",
        "⏳ Ce fil est ouvert dans un terminal, avec `sidekicks-bridge attach`. Il reprendra à sa fermeture.",
    )
    CLOSE_TERMINAL = (
        "⚠️ This thread is open in a terminal, with `sidekicks-bridge attach`. Close that first.",
        "⚠️ Ce fil est ouvert dans un terminal, avec `sidekicks-bridge attach`. Fermez-le d’abord.",
    )

    # The remote
    NO_REMOTE = (
        "⚠️ The workspace has no remote called `origin`. The operator can add one with `git remote add`.",
        "⚠️ L’espace de travail n’a pas de dépôt distant `origin`. L’opérateur peut en ajouter un avec "
        "`git remote add`.",
    )
    REMOTE_CHANGED = (
        "⚠️ The workspace’s remote is now {url}, and an agent may have changed it. If the operator did, deleting "
        "{record} accepts it.",
        "⚠️ Le dépôt distant de l’espace de travail est maintenant {url}, et un agent a pu le changer. Si c’est "
        "l’opérateur, supprimer {record} l’accepte.",
    )
    BAD_CREDENTIALS = (
        "⚠️ {url} did not accept the bridge’s login. The operator should check the forge’s `token` in `bridge.yaml` "
        "or, without one, the git credentials of the bridge’s account.\n{detail}",
        "⚠️ {url} n’a pas accepté l’identification de la passerelle. L’opérateur doit vérifier le `token` de la forge "
        "dans `bridge.yaml` ou, à défaut, les identifiants git du compte de la passerelle.\n{detail}",
    )
    NO_RIGHT = (
        "⚠️ The bridge’s login lacks the right to do this in {url}, or that repository does not exist. The operator "
        "should give it write access.\n{detail}",
        "⚠️ Le compte de la passerelle n’a pas ce droit sur {url}, ou ce dépôt n’existe pas. L’opérateur doit lui "
        "donner l’accès en écriture.\n{detail}",
    )
    PROTECTED = (
        "⚠️ A rule of {url} protects that branch. Its admin can let the bridge’s login push there.\n{detail}",
        "⚠️ Une règle de {url} protège cette branche. Son administrateur peut autoriser la passerelle à y pousser.\n"
        "{detail}",
    )
    REFUSED = ("⚠️ {url} refused the push:\n{detail}", "⚠️ {url} a refusé l’envoi :\n{detail}")
    UNREACHABLE = ("⚠️ {url} could not be reached:\n{detail}", "⚠️ {url} est injoignable :\n{detail}")

    # Work that is not pushed
    BAD_BRANCH = ("⚠️ The bridge does not push to {branch}.", "⚠️ La passerelle ne pousse pas vers {branch}.")
    BRANCH_TAKEN = (
        "⚠️ The remote already has a branch {branch} with other commits. Nothing was pushed.",
        "⚠️ Le dépôt distant a déjà une branche {branch} avec d’autres commits. Rien n’a été poussé.",
    )
    CONFLICT = (
        "⚠️ Someone else’s commits on the branch conflict with this thread’s in {paths}. Nothing was overwritten. "
        "Ask the agent to run {command} and resolve that.",
        "⚠️ Les commits de quelqu’un d’autre sur la branche sont en conflit avec ceux de ce fil dans {paths}. Rien n’a "
        "été écrasé. Demandez à l’agent de lancer {command} et de résoudre le conflit.",
    )
    NOT_MERGED = (
        "⚠️ Someone else has pushed to the branch, and the checkout cannot take their commits as it is. Nothing was "
        "overwritten. Ask the agent to commit its work and run {command}.",
        "⚠️ Quelqu’un d’autre a poussé sur la branche, et la copie de travail ne peut pas recevoir ses commits en "
        "l’état. Rien n’a été écrasé. Demandez à l’agent de valider son travail et de lancer {command}.",
    )
    OUTDATED = (
        "⚠️ Both the branch and the checkout have changed meanwhile. Nothing was pushed: send `!pr` again.",
        "⚠️ La branche et la copie de travail ont changé entre-temps. Rien n’a été poussé : renvoyez `!pr`.",
    )
    SECRET = (
        "⚠️ Nothing was pushed: a known secret is in {paths}. Ask the agent to remove it from every commit.",
        "⚠️ Rien n’a été poussé : un secret connu figure dans {paths}. Demandez à l’agent de le retirer de chaque "
        "commit.",
    )
    NOT_COMMITTED = (
        "⚠️ This agent works in the workspace itself, where uncommitted work may be anyone’s, so the bridge commits "
        "nothing. Ask the agent to commit, or have the operator set `isolation: worktree`.",
        "⚠️ Cet agent travaille dans l’espace de travail même, où le travail non validé peut être celui de n’importe "
        "qui : la passerelle n’y valide rien. Demandez à l’agent de le faire, ou à l’opérateur de définir "
        "`isolation: worktree`.",
    )
    FILTERED = (
        "⚠️ The bridge does not run the repository’s own git filter for {paths}. Ask the agent to commit.",
        "⚠️ La passerelle n’exécute pas le filtre git propre au dépôt pour {paths}. Demandez à l’agent de valider.",
    )
    UNFINISHED = (
        "⚠️ The checkout is in the middle of a merge, a rebase or the like. Ask the agent to finish it.",
        "⚠️ La copie de travail est au milieu d’une fusion, d’un rebasage ou autre. Demandez à l’agent de terminer.",
    )
    LFS = (
        "⚠️ Nothing was pushed: the bridge cannot upload git-lfs files, such as {paths}. `!session` shows the branch.",
        "⚠️ Rien n’a été poussé : la passerelle n’envoie pas les fichiers git-lfs, comme {paths}. `!session` indique "
        "la branche.",
    )
    TOO_LARGE = (
        "⚠️ The commits hold more than {size} MB, so the operator has to fetch or push them with git.",
        "⚠️ Les commits dépassent {size} Mo : l’opérateur doit les récupérer ou les pousser avec git.",
    )
