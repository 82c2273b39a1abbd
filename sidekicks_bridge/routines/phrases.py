"""What the bridge says about reminders and routines."""

from enum import unique

from sidekicks_bridge.language import BasePhrase


@unique
class RoutinePhrase(BasePhrase):
    """The texts of `!schedule`, `!schedules` and `!unschedule`, and of the runs."""

    USAGE = (
        "Write when, and then what to ask. For example:\n"
        "- `!schedule in 2 hours remind me to merge`\n"
        "- `!schedule tomorrow at 9:30 check the build`\n"
        "- `!schedule every weekday at 9 Europe/Paris summarise this channel`\n"
        "- `!schedule 0 9 1 * * write the monthly report`",
        "Écrivez quand, puis la demande. Par exemple :\n"
        "- `!schedule dans 2 heures rappelle-moi de fusionner`\n"
        "- `!schedule demain à 9h30 vérifie le build`\n"
        "- `!schedule chaque jour ouvré à 9h Europe/Paris résume ce canal`\n"
        "- `!schedule 0 9 1 * * rédige le rapport mensuel`",
    )
    NOT_A_TIME = (
        "{when} is not understood as a time. Write it like `in 2 hours`, `tomorrow at 9:30`, `2031-03-01 14:00`, "
        "`every weekday at 9` or `0 9 1 * *`.",
        "{when} n’est pas compris comme un horaire. Écrivez par exemple `dans 2 heures`, `demain à 9h30`, "
        "`2031-03-01 14:00`, `chaque jour ouvré à 9h` ou `0 9 1 * *`.",
    )
    UNKNOWN_ZONE = (
        "{zone} is not a known time zone. Write one such as `Europe/Paris`.",
        "{zone} n’est pas un fuseau horaire connu. Écrivez par exemple `Europe/Paris`.",
    )
    IN_THE_PAST = ("{time} has already passed.", "{time} est déjà passé.")
    TOO_FAR = ("A reminder can be at most {limit} days ahead.", "Un rappel se fixe au plus {limit} jours à l’avance.")
    UNEVEN = (
        "That interval does not divide an hour or a day evenly. Choose one that does, or write a cron line.",
        "Cet intervalle ne divise pas exactement une heure ou un jour. Choisissez-en un autre, ou une ligne cron.",
    )
    TOO_OFTEN = (
        "That is too often: runs must be at least {time} apart.",
        "C’est trop fréquent : il faut au moins {time} entre deux exécutions.",
    )
    NO_PROMPT = ("Say what the agent is to be asked.", "Indiquez ce qu’il faut demander à l’agent.")
    PROMPT_TOO_LONG = (
        "The prompt is longer than {limit} characters. Shorten it.",
        "La demande dépasse {limit} caractères. Raccourcissez-la.",
    )
    ROOM_FULL = (
        "This room has reached its limit of {limit} reminders and routines. `!unschedule` removes one.",
        "Ce salon a atteint sa limite de {limit} rappels et routines. `!unschedule` en retire un.",
    )
    PERSON_FULL = (
        "{who} has reached the limit of {limit} reminders and routines. `!unschedule` removes one.",
        "{who} a atteint la limite de {limit} rappels et routines. `!unschedule` en retire un.",
    )
    REPEATED = (
        "The same is already set in this room, or waits to be confirmed.",
        "Le même existe déjà dans ce salon, ou attend une confirmation.",
    )

    REMINDER = ("Reminder {number}", "Rappel {number}")
    ROUTINE = ("Routine {number}", "Routine {number}")
    ASK_REMINDER = ("⏰ Set this reminder?", "⏰ Créer ce rappel ?")
    ASK_ROUTINE = ("⏰ Set this routine?", "⏰ Créer cette routine ?")
    PROPOSAL = (
        "{agent} will be asked this, with the rights and the budget of {who}:\n{prompt}\n\n{runs}",
        "{agent} recevra ceci, avec les droits et le budget de {who} :\n{prompt}\n\n{runs}",
    )
    ONCE = ("Once, on {times}", "Une fois, le {times}")
    NEXT_RUNS = ("{cron}, next on {times}", "{cron}, prochainement le {times}")
    WEEKDAYS = ("Mon Tue Wed Thu Fri Sat Sun", "lun. mar. mer. jeu. ven. sam. dim.")
    REMINDER_SET = (
        "⏰ Reminder {number} is set. {runs}. `!unschedule {number}` removes it.",
        "⏰ Le rappel {number} est créé. {runs}. `!unschedule {number}` le retire.",
    )
    ROUTINE_SET = (
        "⏰ Routine {number} is set: {runs}. `!unschedule {number}` removes it.",
        "⏰ La routine {number} est créée : {runs}. `!unschedule {number}` la retire.",
    )

    NONE_HERE = (
        "Nothing is scheduled in this room. `!schedule` adds a reminder or a routine.",
        "Rien n’est planifié dans ce salon. `!schedule` ajoute un rappel ou une routine.",
    )
    LISTED = (
        "- **{name}** · {agent} for {who} · {runs}: {prompt}",
        "- **{name}** · {agent} pour {who} · {runs} : {prompt}",
    )
    IS_PAUSED = ("paused", "en pause")
    NO_SUCH_NUMBER = (
        "Give a number that `!schedules` lists in this room.",
        "Donnez un numéro que `!schedules` affiche dans ce salon.",
    )
    NOT_THE_OWNER = ("Only {who} or an admin can change that one.", "Seuls {who} ou un admin peuvent le modifier.")
    REMOVED = ("{name} is removed.", "{name} : suppression effectuée.")
    NOT_PAUSED = ("{name} is not paused.", "{name} n’est pas en pause.")
    RESUMED = ("{name} goes on: {runs}.", "{name} reprend : {runs}.")

    DUE = ("⏰ Reminder for {who}:\n{prompt}", "⏰ Rappel pour {who} :\n{prompt}")
    PAUSED_NO_ACCESS = (
        "⏸️ {name} is paused: {who} no longer reaches {agent} here. `!schedule resume {number}` starts it again.",
        "⏸️ {name} est en pause : {who} n’a plus accès à {agent} ici. `!schedule resume {number}` relance.",
    )
    PAUSED_FAILING = (
        "⏸️ {name} is paused: its last {count} runs failed. `!schedule resume {number}` starts it again.",
        "⏸️ {name} est en pause : ses {count} dernières exécutions ont échoué. `!schedule resume {number}` relance.",
    )
    PAUSED_RESTORED = (
        "⏸️ {name} is paused: the state was restored, and it may have run already. `!schedule resume {number}` runs it.",
        "⏸️ {name} est en pause : l’état a été restauré, et il a peut-être déjà eu lieu. "
        "`!schedule resume {number}` le lance.",
    )
