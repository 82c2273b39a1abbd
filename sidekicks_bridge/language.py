"""All that the bridge says in chat, as Markdown, in English and French. Callers escape the values."""

from dataclasses import dataclass
from enum import Enum, unique


@unique
class Say(Enum):
    # Progress
    WAIT_SLOT = (
        "⏳ Waiting for another agent to make room: number {place} in line.",
        "⏳ En attente qu’un autre agent libère sa place : numéro {place} dans la file.",
    )
    WAIT_BUSY = (
        "⏳ Busy in other threads: number {place} in line.",
        "⏳ Occupé dans d’autres fils : numéro {place} dans la file.",
    )
    WAIT_CHECKOUT = (
        "⏳ Another turn is using the git checkout: number {place} in line.",
        "⏳ Un autre tour utilise le dépôt git : numéro {place} dans la file.",
    )
    WAIT_BACKOFF = (
        "⏳ The agent keeps failing and starts again after a pause: number {place} in line.",
        "⏳ L’agent échoue à répétition et redémarre après une pause : numéro {place} dans la file.",
    )
    WORKING = ("Working…", "En cours…")
    CONTINUED = ("Continued below.", "Suite ci-dessous.")
    ONE_TOOL = ("🔧 1 tool call", "🔧 1 appel d’outil")
    TOOLS = ("🔧 {count} tool calls", "🔧 {count} appels d’outils")
    TOOLS_FAILED = ("{calls}, {count} failed", "{calls}, {count} en échec")
    UNSHOWN = ("({kind} not shown)", "({kind} non affiché)")
    FINISHED = ("**{agent}** has finished: see above.", "**{agent}** a terminé : voir ci-dessus.")

    # How a turn ends
    EMPTY = ("The agent ended its turn without a reply.", "L’agent a terminé son tour sans répondre.")
    REFUSAL = ("⚠️ The agent refused to go on.", "⚠️ L’agent a refusé de continuer.")
    MAX_TOKENS = (
        "⚠️ The reply was cut: the model reached its token limit.",
        "⚠️ La réponse a été coupée : le modèle a atteint sa limite de jetons.",
    )
    MAX_REQUESTS = (
        "⚠️ The turn was cut: the agent reached its limit of model requests.",
        "⚠️ Le tour a été coupé : l’agent a atteint sa limite de requêtes au modèle.",
    )
    OTHER_REASON = ("⚠️ The agent ended its turn with {reason}.", "⚠️ L’agent a terminé son tour avec {reason}.")
    CANCELLED = ("⏹️ The agent cancelled its turn.", "⏹️ L’agent a annulé son tour.")
    STOPPED = ("⏹️ Stopped by {who}.", "⏹️ Arrêté par {who}.")
    WITHDRAWN = ("⏹️ Not run: the message was deleted.", "⏹️ Non exécuté : le message a été supprimé.")
    UNANSWERED = (
        "⏹️ Stopped: nobody answered the request. `!retry` runs the turn again.",
        "⏹️ Arrêté : personne n’a répondu à la demande. `!retry` relance le tour.",
    )
    INTERRUPTED = (
        "⚠️ Interrupted: the bridge stopped during this turn. `!retry` runs it again.",
        "⚠️ Interrompu : la passerelle s’est arrêtée pendant ce tour. `!retry` le relance.",
    )
    SILENT = (
        "⚠️ Stopped: the agent was silent for {time}. `!retry` runs the turn again.",
        "⚠️ Arrêté : l’agent est resté muet pendant {time}. `!retry` relance le tour.",
    )
    TOO_LONG = ("⚠️ Stopped: the reply went past 1 MB.", "⚠️ Arrêté : la réponse a dépassé 1 Mo.")
    IGNORED_CANCEL = (
        "The agent did not stop when asked, and will be restarted.",
        "L’agent ne s’est pas arrêté à la demande et sera redémarré.",
    )
    SESSION_LOST = (
        "ℹ️ The earlier session could not be reopened. This is a new one, given the thread’s history.",
        "ℹ️ La session précédente n’a pas pu être rouverte. En voici une nouvelle, avec l’historique du fil.",
    )

    # Failures
    AGENT_ERROR = ("⚠️ The agent reported an error:\n{detail}", "⚠️ L’agent a signalé une erreur :\n{detail}")
    AUTH_REQUIRED = (
        "⚠️ The agent is not signed in. The operator must sign it in on the bridge’s machine, under the bridge’s "
        "account, or give it an API key with `passEnv` in `bridge.yaml`. The agent says:\n{detail}",
        "⚠️ L’agent n’est pas connecté. L’opérateur doit le connecter sur la machine de la passerelle, sous le compte "
        "de celle-ci, ou lui donner une clé d’API avec `passEnv` dans `bridge.yaml`. L’agent indique :\n{detail}",
    )
    EXITED = (
        "⚠️ The agent’s process ended with status {status}. `!retry` runs the turn again.\n{stderr}",
        "⚠️ Le processus de l’agent s’est terminé avec le code {status}. `!retry` relance le tour.\n{stderr}",
    )
    KILLED = (
        "⚠️ The agent’s process was ended by signal {signal}. `!retry` runs the turn again.\n{stderr}",
        "⚠️ Le processus de l’agent a été arrêté par le signal {signal}. `!retry` relance le tour.\n{stderr}",
    )
    HUNG_UP = (
        "⚠️ The agent closed its connection. `!retry` runs the turn again.\n{stderr}",
        "⚠️ L’agent a fermé sa connexion. `!retry` relance le tour.\n{stderr}",
    )
    LINE_TOO_LONG = (
        "⚠️ The agent sent a message of more than 64 MB, and was stopped.",
        "⚠️ L’agent a envoyé un message de plus de 64 Mo et a été arrêté.",
    )
    NO_START = (
        "⚠️ {command} could not be started: {detail}. The operator should check `command` and `workspace` in "
        "`sidekicks.yaml`.",
        "⚠️ Impossible de lancer {command} : {detail}. L’opérateur doit vérifier `command` et `workspace` dans "
        "`sidekicks.yaml`.",
    )
    NO_ANSWER = (
        "⚠️ The agent did not answer {method} within {time}. `!retry` runs the turn again.",
        "⚠️ L’agent n’a pas répondu à {method} en {time}. `!retry` relance le tour.",
    )
    BAD_ANSWER = (
        "⚠️ The agent’s answer to {method} does not follow ACP version 1.",
        "⚠️ La réponse de l’agent à {method} ne respecte pas ACP version 1.",
    )
    RUNTIME = (
        "⚠️ This agent’s runtime is {runtime}, and the bridge supports only `local`. It was not started.",
        "⚠️ Le runtime de cet agent est {runtime} et la passerelle ne gère que `local`. Il n’a pas été lancé.",
    )
    NEVER_ASKS = (
        "⚠️ Not run: {product} never asks before it acts. The operator can allow that with "
        "`bypassPermissions: true` for this agent in `bridge.yaml`.",
        "⚠️ Non exécuté : {product} ne demande jamais avant d’agir. L’opérateur peut l’autoriser avec "
        "`bypassPermissions: true` pour cet agent dans `bridge.yaml`.",
    )
    NO_ASKING_MODE = (
        "⚠️ Not run: the agent could not be put in mode {mode}, in which it asks before it acts.",
        "⚠️ Non exécuté : l’agent n’a pas pu passer en mode {mode}, où il demande avant d’agir.",
    )
    SESSION_REUSED = (
        "⚠️ Not run: the agent gave this thread the session id of another thread, which would mix the two.",
        "⚠️ Non exécuté : l’agent a donné à ce fil l’identifiant de session d’un autre, ce qui les mélangerait.",
    )
    NO_LONGER_ALLOWED = (
        "⚠️ Not run: this agent is no longer available to the sender here.",
        "⚠️ Non exécuté : cet agent n’est plus accessible ici à l’auteur du message.",
    )
    INTERNAL = (
        "⚠️ The bridge failed on this message. Its log has the details.",
        "⚠️ La passerelle a échoué sur ce message. Les détails sont dans son journal.",
    )

    # Approvals
    ASKS = ("🔐 **{agent}** asks for permission: {title}", "🔐 **{agent}** demande une autorisation : {title}")
    HOW_TO_ANSWER = ("Answer with {choices}", "Répondez par {choices}")
    APPROVE = ("Approve", "Approuver")
    DENY = ("Deny", "Refuser")
    STOP = ("Stop", "Arrêter")
    APPROVED = ("✅ Approved by {who}.", "✅ Approuvé par {who}.")
    DENIED = ("🚫 Denied by {who}.", "🚫 Refusé par {who}.")
    TIMED_OUT = ("🚫 Rejected: no answer within {time}.", "🚫 Rejeté : aucune réponse en {time}.")
    EXPIRED = ("This request has expired.", "Cette demande a expiré.")
    TOO_BIG_TO_SHOW = (
        "🚫 A request for permission was rejected: it is too large to show (over 1 MB).",
        "🚫 Une demande d’autorisation a été rejetée : trop volumineuse pour être affichée (plus de 1 Mo).",
    )
    NO_REQUEST = ("No such request is waiting for an answer.", "Aucune demande de ce genre n’attend de réponse.")
    WHICH_REQUEST = (
        "Several requests are open. Say which: {choices}",
        "Plusieurs demandes sont ouvertes. Précisez laquelle : {choices}",
    )
    ANSWER_USAGE = (
        "That was not taken as an answer. Write one of: {choices}",
        "Ce n’est pas compris comme une réponse. Écrivez au choix : {choices}",
    )
    NOT_YOURS = ("Only {who} or an admin may answer this request.", "Seuls {who} et les admins peuvent y répondre.")
    ADMINS_ONLY = ("Only an admin may approve this request.", "Seul un admin peut approuver cette demande.")

    # Commands and routing
    NOT_INVITED = ("{agents}: not invited here. Try `!agents`.", "{agents} : non invité ici. Essayez `!agents`.")
    NO_AGENTS = ("No agent is available to you here.", "Aucun agent ne vous est accessible ici.")
    TOO_OLD = (
        "Not run: this message is more than {time} old. `!retry` runs it now.",
        "Non exécuté : ce message date de plus de {time}. `!retry` le lance maintenant.",
    )
    UNREADABLE = (
        "I could not decrypt this message: its key did not reach me. If it was for an agent, please send it again.",
        "Je n’ai pas pu déchiffrer ce message : sa clé ne m’est pas parvenue. S’il visait un agent, renvoyez-le.",
    )
    NOT_A_USER = ("You are not among those who may use these agents.", "Vous n’avez pas accès à ces agents.")
    THREAD_FULL = (
        "Not run: {limit} turns are already waiting in this thread. Send it again once they are done.",
        "Non exécuté : {limit} tours attendent déjà dans ce fil. Renvoyez-le quand ils seront terminés.",
    )
    BRIDGE_FULL = (
        "Not run: {limit} turns are already waiting in all. Send it again later.",
        "Non exécuté : {limit} tours attendent déjà en tout. Renvoyez-le plus tard.",
    )
    TOO_FAST = (
        "Not run: you have sent {limit} messages to agents within a minute. Send it again shortly.",
        "Non exécuté : vous avez envoyé {limit} messages aux agents en une minute. Renvoyez-le dans un instant.",
    )
    AGENTS = ("Agents here:", "Agents présents :")
    STATE_STOPPED = ("starts when mentioned", "démarre quand on le mentionne")
    STATE_IDLE = ("ready", "prêt")
    STATE_BUSY = ("working", "au travail")
    NOTHING_RUNNING = ("Nothing is running here.", "Rien n’est en cours ici.")
    WHICH_THREAD = (
        "You have turns in several threads. Type the command in the thread that you mean.",
        "Vous avez des tours dans plusieurs fils. Tapez la commande dans le fil concerné.",
    )
    IN_A_THREAD = ("Type this command in the thread that you mean.", "Tapez cette commande dans le fil concerné.")
    STILL_RUNNING = ("A turn is still open here. `!stop` ends it.", "Un tour est en cours ici. `!stop` y met fin.")
    NOTHING_TO_RETRY = ("There is no turn to run again here.", "Il n’y a aucun tour à relancer ici.")
    NEW_SESSION = (
        "The next message here starts a new session.",
        "Le prochain message ici ouvre une nouvelle session.",
    )
    HELP = (
        "Mention an agent, as in `@{agent} hello`, and it answers in a thread.\n\n"
        "- `!agents` lists the agents here\n"
        "- `!approve` and `!deny` answer an agent’s request\n"
        "- `!stop` stops the thread’s turns\n"
        "- `!retry` runs the thread’s last turn again\n"
        "- `!new` starts afresh in this thread",
        "Mentionnez un agent, par exemple `@{agent} bonjour`, et il répond dans un fil.\n\n"
        "- `!agents` liste les agents présents\n"
        "- `!approve` et `!deny` répondent à la demande d’un agent\n"
        "- `!stop` arrête les tours du fil\n"
        "- `!retry` relance le dernier tour du fil\n"
        "- `!new` repart de zéro dans ce fil",
    )


@dataclass(frozen=True, slots=True)
class Language:
    code: str

    def __call__(self, phrase: Say, /, **values: object) -> str:
        english, french = phrase.value
        template: str = french if self.code == "fr" else english
        return template.format(**values).strip()


class Explained(Exception):
    """A failure that the thread is told about, in its own language."""

    def __init__(self, phrase: Say, /, **values: object) -> None:
        super().__init__(Language("en")(phrase, **values))
        self.phrase = phrase
        self.values = values

    def told_in(self, say: Language) -> str:
        return say(self.phrase, **self.values)


def duration(seconds: float) -> str:
    """A length of time, in units that both languages share."""
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= size and seconds % size == 0:
            return f"{seconds / size:g} {unit}"
    return f"{seconds:g} s"
