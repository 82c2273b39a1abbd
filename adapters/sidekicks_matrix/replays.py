"""Notices an encrypted message that the server delivers again as a new one, also after a restart."""

from sidekicks_bridge.chat.port import Host
from sidekicks_matrix.api import Json
from sidekicks_matrix.crypto.room_keys import position_of

_INDEXES_A_VALUE = 256


class ReplayCheck:
    """Checks one batch of events. Each session has a stored set of the indexes that were delivered, as bits."""

    def __init__(self, host: Host) -> None:
        self.state: dict[str, str] = {}
        """To be stored in one transaction with the batch."""
        self._host = host

    def is_new(self, event: Json) -> bool:
        session, index = position_of(event)
        block, bit = divmod(index, _INDEXES_A_VALUE)
        key = f"delivered {event['sender']} {session} {block}"
        delivered = int(self.state.get(key) or self._host.recall(key) or "0", 16)
        self.state[key] = f"{delivered | 1 << bit:x}"
        return not delivered >> bit & 1
