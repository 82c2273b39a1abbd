"""What the bridge says in chat, as Markdown, in English and French. Callers escape the values."""

from collections.abc import Callable
from enum import Enum, unique


class BasePhrase(Enum):
    """A text of the bridge's own, as a template in English and one in French. A package may have its own subclass."""


@unique
class Phrase(BasePhrase):
    """The texts about turns, requests and commands."""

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
    WAIT_RESTART = (
        "⏳ The bridge is stopping. This runs once it is back; `!stop` cancels it.",
        "⏳ La passerelle s’arrête. Ceci sera lancé à son retour ; `!stop` l’annule.",
    )
    WORKING = ("Working…", "En cours…")
    CONTINUED = ("Continued below.", "Suite ci-dessous.")
    UNSHOWN = ("({kind} not shown)", "({kind} non affiché)")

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
    READDRESSED = (
        "⏹️ Not run: the message no longer addresses this agent. Send it anew for the one that you mean.",
        "⏹️ Non exécuté : le message ne s’adresse plus à cet agent. Renvoyez-le à celui que vous visez.",
    )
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
    CONTEXT_FULL = (
        "⚠️ This thread no longer fits the model’s context. `!new` starts a new session here.",
        "⚠️ Ce fil ne tient plus dans le contexte du modèle. `!new` ouvre ici une nouvelle session.",
    )
    CONTEXT_FULL_COMPACT = (
        "⚠️ This thread no longer fits the model’s context. {command} shortens it, and `!new` starts a new session.",
        "⚠️ Ce fil ne tient plus dans le contexte du modèle. {command} le résume, et `!new` ouvre une nouvelle session.",
    )
    AUTH_REQUIRED = (
        "⚠️ The agent is not signed in. The operator must sign it in with `sidekicks-bridge login`, or give it an API "
        "key with `passEnv` in `bridge.yaml`. `!retry` then runs the turn again. The agent says:\n{detail}",
        "⚠️ L’agent n’est pas connecté. L’opérateur doit le connecter avec `sidekicks-bridge login`, ou lui donner une "
        "clé d’API avec `passEnv` dans `bridge.yaml`. `!retry` relance ensuite le tour. L’agent indique :\n{detail}",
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
        "⚠️ This agent runs in {place}, which cannot be used now. `!retry` runs the turn again.\n{detail}",
        "⚠️ Cet agent s’exécute dans {place}, inutilisable pour l’instant. `!retry` relance le tour.\n{detail}",
    )
    NOT_CONFINED = (
        "⚠️ Not run: the agent cannot be confined on the bridge’s machine. The operator should see to this:\n{detail}",
        "⚠️ Non exécuté : l’agent ne peut pas être confiné sur la machine de la passerelle. L’opérateur doit y "
        "remédier :\n{detail}",
    )
    OPEN_ROOMS_ONLY = (
        "⚠️ Not run: this agent cannot be confined in {place}, so other rooms could read what it does here. It serves "
        "only rooms that are open to all, or its only room. The operator can change that:\n{detail}",
        "⚠️ Non exécuté : cet agent ne peut pas être confiné dans {place}, et d’autres salons pourraient lire ce qu’il "
        "fait ici. Il ne sert que les salons ouverts à tous, ou son unique salon. L’opérateur peut y remédier :"
        "\n{detail}",
    )
    NO_HOME = (
        "⚠️ Not run: the agent’s settings for this room could not be prepared:\n{detail}",
        "⚠️ Non exécuté : les réglages de l’agent pour ce salon n’ont pas pu être préparés :\n{detail}",
    )
    VARIABLES_LOST = (
        "⚠️ Not run: {product} asks before it acts only if it gets {names}, and its command does not hand that on. "
        "The operator should name the place with `runtime`, `remote` or `runAs`, and have a `hostLauncher` pass "
        "`$SIDEKICKS_EXEC_FLAGS`.",
        "⚠️ Non exécuté : {product} ne demande avant d’agir que s’il reçoit {names}, et sa commande ne le transmet "
        "pas. L’opérateur doit indiquer le lieu avec `runtime`, `remote` ou `runAs`, et un `hostLauncher` doit passer "
        "`$SIDEKICKS_EXEC_FLAGS`.",
    )
    BYPASS_REFUSED = (
        "⚠️ Not run: with {setting}, {product} would act without asking. The operator can remove that, or allow it with "
        "`bypassPermissions: true` for this agent in `bridge.yaml`.",
        "⚠️ Non exécuté : avec {setting}, {product} agirait sans demander. L’opérateur peut le retirer, ou l’autoriser "
        "avec `bypassPermissions: true` pour cet agent dans `bridge.yaml`.",
    )
    RESTORED = (
        "⚠️ The bridge’s state was restored, so it cannot tell how far it had got here, and runs nothing again. "
        "`!retry` runs the last request.",
        "⚠️ L’état de la passerelle a été restauré : elle ignore où elle en était ici, et ne relance rien. "
        "`!retry` lance la dernière demande.",
    )
    RESTORED_UNREADABLE = (
        "⚠️ The bridge’s state was restored, and it cannot decrypt some of the latest messages here. "
        "If one for an agent has no answer, please send it again.",
        "⚠️ L’état de la passerelle a été restauré, et elle ne peut pas déchiffrer certains messages récents. "
        "Si l’un d’eux visait un agent et reste sans réponse, renvoyez-le.",
    )
    IGNORES_FOLDER = (
        "⚠️ Not run: {product} works only in the folder where it starts. The operator should remove `isolation` and "
        "`workspaces` for it.",
        "⚠️ Non exécuté : {product} ne travaille que dans le dossier où il démarre. L’opérateur doit retirer "
        "`isolation` et `workspaces` pour cet agent.",
    )
    NO_ACP = (
        "⚠️ Not run: {product} has no known ACP mode, so the bridge cannot talk to it.",
        "⚠️ Non exécuté : {product} n’a pas de mode ACP connu, la passerelle ne peut donc pas lui parler.",
    )
    NEEDS_ADAPTER = (
        "⚠️ Not run: {product} serves ACP only through an adapter. Install that ({install}), and set the agent’s "
        "command to {command}.",
        "⚠️ Non exécuté : {product} ne parle ACP qu’à travers un adaptateur. Installez-le ({install}), puis donnez à "
        "l’agent la commande {command}.",
    )
    NEVER_ASKS = (
        "⚠️ Not run: {product} never asks before it acts. The operator can allow that with "
        "`bypassPermissions: true` for this agent in `bridge.yaml`.",
        "⚠️ Non exécuté : {product} ne demande jamais avant d’agir. L’opérateur peut l’autoriser avec "
        "`bypassPermissions: true` pour cet agent dans `bridge.yaml`.",
    )
    SETTINGS_UNREADABLE = (
        "⚠️ Not run: the agent’s own settings for {path} could not be read, so it may act without asking.",
        "⚠️ Non exécuté : les réglages propres à l’agent pour {path} n’ont pas pu être lus, et il pourrait agir sans "
        "demander.",
    )
    UNTRIED_VERSION = (
        "⚠️ Not run: {product} {version} has not been tried with the bridge, so it may act without asking. The operator "
        "can install version {tried}, or allow this one with `bypassPermissions: true` in `bridge.yaml`.",
        "⚠️ Non exécuté : {product} {version} n’a pas été essayé avec la passerelle et pourrait agir sans demander. "
        "L’opérateur peut installer la version {tried}, ou autoriser celle-ci avec `bypassPermissions: true` dans "
        "`bridge.yaml`.",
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
    ACCESS_LOST = (
        "🚫 {who} can no longer use **{agent}** here. This turn goes on, but all that it asks for is cancelled.",
        "🚫 {who} n’a plus accès à **{agent}** ici. Ce tour continue, mais toutes ses demandes sont annulées.",
    )
    TOO_BIG_TO_SHOW = (
        "🚫 A request for permission was rejected: it is too large to show (over 25 MB).",
        "🚫 Une demande d’autorisation a été rejetée : trop volumineuse pour être affichée (plus de 25 Mo).",
    )
    NOT_SHOWN_WHOLE = (
        "🚫 A request for permission was rejected: it is too long for a message, and could not be attached.",
        "🚫 Une demande d’autorisation a été rejetée : trop longue pour un message, elle n’a pas pu être jointe.",
    )
    REST_ATTACHED = (
        "This is only the beginning: the whole is attached above.",
        "Ce n’est que le début : le tout est joint ci-dessus.",
    )
    APPROVE_TURN = ("Approve for this turn", "Approuver pour ce tour")
    APPROVED_TURN = (
        "✅ Approved by {who}, with all of its kind until the turn ends.",
        "✅ Approuvé par {who}, ainsi que tout appel du même genre jusqu’à la fin du tour.",
    )
    APPROVED_AS = ("✅ Approved by {who}: {choice}", "✅ Approuvé par {who} : {choice}")
    NOBODY_HERE = (
        "⚠️ Nobody who may answer this is in the room.",
        "⚠️ Aucune personne habilitée à répondre n’est dans le salon.",
    )
    NOT_APPROVER = ("You are not among this agent’s approvers.", "Vous n’êtes pas habilité à approuver pour cet agent.")
    FOUR_EYES = (
        "Someone other than the requester must answer this.",
        "Quelqu’un d’autre que le demandeur doit répondre.",
    )
    QUESTION = ("❓ **{agent}** asks:", "❓ **{agent}** demande :")
    OPTIONAL = ("optional", "facultatif")
    ANSWERED = ("✅ Answered by {who}: {choice}", "✅ Réponse de {who} : {choice}")
    BAD_FORM = (
        "That does not answer the question:\n{detail}",
        "Cela ne répond pas à la question :\n{detail}",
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
    LOOKUP_FAILED = (
        "Not run: the chat server kept failing when asked about this message. Please send it again.",
        "Non exécuté : le serveur a échoué à chaque demande concernant ce message. Merci de le renvoyer.",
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
    DID_YOU_MEAN = (
        "Did you mean {agent}? Edit your message, or send it again.",
        "Vouliez-vous dire {agent} ? Modifiez votre message, ou renvoyez-le.",
    )
    STILL_OPEN = (
        "The request {title} is still open. Answer with {choices}",
        "La demande {title} attend toujours. Répondez par {choices}",
    )
    TOO_MANY_REQUESTS = (
        "🚫 {limit} requests are already open in this thread. Further ones are rejected until some are answered.",
        "🚫 {limit} demandes attendent déjà dans ce fil. Les suivantes sont rejetées tant qu’il en reste autant.",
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
        "- `!agents`, `!status`, `!usage`: who is here, what is running, what has been spent\n"
        "- `!approve`, `!approve thread`, `!approve turn`, `!deny REASON`, `!answer`: answer an agent’s request\n"
        "- `!stop`, `!retry`, `!new`: stop, run the last turn again, start afresh\n"
        "- `!model`, `!mode`: show or choose, for this thread\n"
        "- `!diff`, `!log`: the thread’s changes, and what its last turn ran\n"
        "- `!pr`, `!pr TITLE`: push the thread’s work, and open or update its pull request\n"
        "- `!session`: its branch, and how to go on in a terminal\n"
        "- `!remember TEXT`, `!notes`, `!forget N`: what every agent in this room keeps in mind\n"
        "- `!schedule WHEN PROMPT`, `!schedules`, `!unschedule N`: the room’s reminders and routines\n"
        "- `!help {agent}`: that agent’s own commands",
        "Mentionnez un agent, par exemple `@{agent} bonjour`, et il répond dans un fil.\n\n"
        "- `!agents`, `!status`, `!usage` : qui est là, ce qui est en cours, ce qui a été dépensé\n"
        "- `!approve`, `!approve thread`, `!approve turn`, `!deny RAISON`, `!answer` : répondre à une demande\n"
        "- `!stop`, `!retry`, `!new` : arrêter, relancer le dernier tour, repartir de zéro\n"
        "- `!model`, `!mode` : voir ou choisir, pour ce fil\n"
        "- `!diff`, `!log` : les modifications du fil, et ce que son dernier tour a exécuté\n"
        "- `!pr`, `!pr TITRE` : pousser le travail du fil, et ouvrir ou mettre à jour sa pull request\n"
        "- `!session` : sa branche, et comment continuer dans un terminal\n"
        "- `!remember TEXTE`, `!notes`, `!forget N` : ce que tous les agents de ce salon retiennent\n"
        "- `!schedule QUAND DEMANDE`, `!schedules`, `!unschedule N` : les rappels et routines du salon\n"
        "- `!help {agent}` : les commandes propres à cet agent",
    )
    HELP_ADMINS = (
        "- `!approve always`, `!invite`, `!kick`, `!bind`, `!unbind`, `!reload`, `!trust`: for admins",
        "- `!approve always`, `!invite`, `!kick`, `!bind`, `!unbind`, `!reload`, `!trust` : pour les admins",
    )
    OWN_COMMANDS = ("Commands of {agent}:", "Commandes de {agent} :")
    NO_OWN_COMMANDS = (
        "{agent} has named no commands so far. Any can be sent as {example}.",
        "{agent} n’a encore annoncé aucune commande. On peut en envoyer une avec {example}.",
    )
    NOT_YOUR_AGENT = ("{agents}: not open to you.", "{agents} : ne vous est pas accessible.")
    WHICH_AGENT = (
        "Type this in an agent’s thread, or name one, as in {example}.",
        "Tapez ceci dans le fil d’un agent, ou nommez-en un, par exemple {example}.",
    )
    STATUS = (
        "{running} of at most {limit} agents running; {count} turn{s} open in all.",
        "Agents actifs : {running} sur {limit} au plus ; {count} tour{s} en cours ou en attente en tout.",
    )
    STATUS_RUNNING = ("- {agent} is working for {who}", "- {agent} travaille pour {who}")
    STATUS_ASKING = ("- {agent} waits for an answer, for {who}", "- {agent} attend une réponse, pour {who}")
    STATUS_QUEUED = ("- {agent} has a turn waiting for {who}", "- {agent} a un tour en attente pour {who}")
    SETTING_IS = (
        "{agent} has {current} here. It offers: {values}",
        "{agent} utilise {current} ici. Il propose : {values}",
    )
    SETTING_CHOSEN = (
        "{agent} will use {value} in this thread, from its next turn.",
        "{agent} utilisera {value} dans ce fil, dès son prochain tour.",
    )
    SETTING_UNKNOWN = (
        "{agent} has offered no choice of {setting} so far.",
        "{agent} n’a encore proposé aucun choix de {setting}.",
    )
    MODE_UNSAFE = (
        "⚠️ Mode {mode} is refused: the agent may not ask before it acts in it.",
        "⚠️ Le mode {mode} est refusé : l’agent pourrait y agir sans demander.",
    )
    NO_SUCH_VALUE = (
        "⚠️ The agent offers no {setting} {value}. It offers: {values}",
        "⚠️ L’agent ne propose pas {value} pour {setting}. Il propose : {values}",
    )
    NO_CHANGES = ("No changes.", "Aucune modification.")
    NOT_GIT = ("The agent’s folder is not in a git checkout.", "Le dossier de l’agent n’est pas dans un dépôt git.")
    DIFF_ATTACHED = ("The patch is attached.", "Le patch est en pièce jointe.")
    DIFF_CUT = ("Only the first 25 MB of the patch are attached.", "Seuls les 25 premiers Mo du patch sont joints.")

    # Admins
    FOR_ADMINS = ("Only an admin may do that.", "Seul un admin peut le faire.")
    NOT_BOUND = ("This room is not bound to a channel.", "Ce salon n’est lié à aucun canal.")
    NAME_ONE_OF = ("Name one of: {names}", "Indiquez un nom parmi : {names}")
    INVITED = ("{agents}: invited to {channel}.", "{agents} : invité dans {channel}.")
    KICKED = ("{agents}: no longer in {channel}.", "{agents} : retiré de {channel}.")
    BOUND = ("This room now reaches the agents of {channel}.", "Ce salon est maintenant lié aux agents de {channel}.")
    UNBOUND = ("This room no longer reaches any agent.", "Ce salon n’est plus lié à aucun agent.")
    RELOADED = ("The configuration is reloaded.", "La configuration est rechargée.")
    NOT_RELOADED = (
        "The configuration is not reloaded, and stays as it was:\n{detail}",
        "La configuration n’est pas rechargée et reste inchangée :\n{detail}",
    )

    # Budgets
    TODAY = ("today", "aujourd’hui")
    THIS_MONTH = ("this month", "ce mois-ci")
    TURN_COUNT = ("{count} turn{s}", "{count} tour{s}")
    YOU = ("You", "Vous")
    SPENT = ("- {who}, {period}: {amount}", "- {who}, {period} : {amount}")
    BUDGET = ("- Budget of {who}, {period}: {used} of {limit}", "- Budget de {who}, {period} : {used} sur {limit}")
    OVER_BUDGET = (
        "⛔ Not run: the budget of {who} for {period} is spent ({limit}). It resets on {reset} UTC.",
        "⛔ Non exécuté : le budget de {who} est épuisé {period} ({limit}). Il repart le {reset} UTC.",
    )

    # Files and folders
    FILE_TOO_LARGE = (
        "⚠️ {name} is over 25 MB, and was not passed on.",
        "⚠️ {name} dépasse 25 Mo et n’a pas été transmis.",
    )
    FILE_FAILED = ("⚠️ {name} could not be passed on: {detail}", "⚠️ {name} n’a pas pu être transmis : {detail}")
    FILE_NOT_PLAIN = (
        "⚠️ {name} was not passed on: it is a link, or not an ordinary file.",
        "⚠️ {name} n’a pas été transmis : c’est un lien, ou ce n’est pas un fichier ordinaire.",
    )
    FILE_TOO_MANY = (
        "⚠️ Too many files: {name} and those after it were not passed on.",
        "⚠️ Trop de fichiers : {name} et les suivants n’ont pas été transmis.",
    )
    PART_REFUSED = ("⚠️ The chat refused a part of this message.", "⚠️ Le serveur a refusé une partie de ce message.")
    UPLOAD_REFUSED = ("⚠️ The chat refused the file {name}.", "⚠️ Le serveur a refusé le fichier {name}.")
    NO_ROOM_FOR_FILE = (
        "⚠️ {name} was not posted: the bridge’s disk has no room for it.",
        "⚠️ {name} n’a pas été publié : le disque de la passerelle n’a plus assez de place.",
    )
    FILE_SET_ASIDE = (
        "⚠️ The chat server keeps failing on the file {name}. It is set aside, and will be posted if it goes through.",
        "⚠️ Le serveur échoue sans cesse sur le fichier {name}. Il est mis de côté, et sera publié dès que possible.",
    )
    MESSAGE_SET_ASIDE = (
        "⚠️ The chat server keeps failing on a message here. It is set aside, and may come later, or as a file.",
        "⚠️ Le serveur échoue sans cesse sur un message de ce fil. Il est mis de côté, et pourra arriver plus tard, ou "
        "en pièce jointe.",
    )
    REST_IN_FILE = ("The rest of this reply is attached.", "La suite de cette réponse est en pièce jointe.")
    PREPARING = ("Preparing this thread’s checkout…", "Préparation de la copie de travail de ce fil…")
    WORKSPACE = (
        "⚠️ The thread’s folder could not be used:\n{detail}",
        "⚠️ Le dossier du fil n’a pas pu être utilisé :\n{detail}",
    )
    NO_MCP = (
        "⚠️ Not run: the agent cannot use MCP server {name}, which is over {transport}.",
        "⚠️ Non exécuté : l’agent ne peut pas utiliser le serveur MCP {name}, qui passe par {transport}.",
    )

    # Several agents, and schedules
    WAIT_THREAD = ("⏳ Queued: number {place} in this thread.", "⏳ En attente : numéro {place} dans ce fil.")
    STEERED = ("↪️ Passed on to the running turn.", "↪️ Transmis au tour en cours.")
    MAYBE_STEERED = (
        "⚠️ The agent did not confirm that it got this message. `!retry` sends it again.",
        "⚠️ L’agent n’a pas confirmé avoir reçu ce message. `!retry` le renvoie.",
    )
    HANDOFF_LIMIT = (
        "Not handed over to {agent}: the limit of {limit} handovers is reached.",
        "Pas de relais à {agent} : la limite de {limit} relais est atteinte.",
    )
    SCHEDULED = ("⏰ Scheduled for {agent}:\n{prompt}", "⏰ Planifié pour {agent} :\n{prompt}")


class Translator:
    """Fills in a phrase in one language."""

    def __init__(self, language: str | Callable[[], str]) -> None:
        """`language` is `en` or `fr`, or a function that gives the one in force."""
        self._language = language

    @property
    def code(self) -> str:
        return self._language if isinstance(self._language, str) else self._language()

    def __call__(self, phrase: BasePhrase, /, **values: object) -> str:
        """Return the phrase with its values. `{s}` is the plural's ending, as the value `count` needs it."""
        english, french = phrase.value
        is_french = self.code == "fr"
        template: str = french if is_french else english
        is_singular = values.get("count") in ((0, 1) if is_french else (1,))
        return template.format(s="" if is_singular else "s", **values).strip()


class UserFacingError(Exception):
    """A failure that the thread is told about, in its own language."""

    def __init__(self, phrase: BasePhrase, /, **values: object) -> None:
        super().__init__(Translator("en")(phrase, **values))
        self.phrase = phrase
        self.values = values

    def translated(self, say: Translator) -> str:
        return say(self.phrase, **self.values)


def duration(seconds: float) -> str:
    """Format a length of time, in units that both languages share."""
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds >= size and seconds % size == 0:
            return f"{seconds / size:g} {unit}"
    return f"{seconds:g} s"
