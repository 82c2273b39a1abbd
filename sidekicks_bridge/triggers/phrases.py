"""What the bridge says about triggers."""

from enum import unique

from sidekicks_bridge.language import BasePhrase


@unique
class TriggerPhrase(BasePhrase):
    """The texts of triggers. None quotes an event, which could make another bot, or a trigger, answer."""

    WEBHOOK = ("⚡ Webhook {source}, for {agent}:\n{prompt}", "⚡ Webhook {source}, pour {agent} :\n{prompt}")
    OVER_LIMIT = (
        "⚡ {count} more event{s} from {source} started no turn: the trigger of {agent} is at its limit until "
        "{time} UTC.",
        "⚡ {count} autre{s} événement{s} de {source} sans suite : le déclencheur de {agent} est à sa limite jusqu’à "
        "{time} UTC.",
    )
    NO_ACCESS = (
        "⚡ An event from {source} started no turn: the trigger’s owner does not reach {agent} here.",
        "⚡ Un événement de {source} est sans suite : le propriétaire du déclencheur n’a pas accès à {agent} ici.",
    )
    RESTORED = (
        "⚡ An event from {source} started no turn: the state was restored, and it may have had one already.",
        "⚡ Un événement de {source} est resté sans suite : l’état a été restauré, et il a peut-être déjà été traité.",
    )
