"""What a thread is told when an agent's confinement cannot be built."""

from enum import unique

from sidekicks_bridge.language import BasePhrase


@unique
class BoundaryPhrase(BasePhrase):
    """The texts about confinement."""

    NETWORK_OPEN = (
        "⚠️ Not run: the agent has `autonomy: confined`, but its network cannot be closed. The operator should see to "
        "this:\n{detail}",
        "⚠️ Non exécuté : l’agent a `autonomy: confined`, mais son réseau ne peut pas être fermé. L’opérateur doit y "
        "remédier :\n{detail}",
    )
