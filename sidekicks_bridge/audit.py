"""Writes the audit trail of the running bridge."""

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.store.audit import AuditLog

_MAX_DETAIL = 2000


class AuditRecorder:
    """Adds entries to the audit log, with secrets masked, since an entry can never be removed."""

    def __init__(self, log: AuditLog, mask: Masker) -> None:
        self._log = log
        self._mask = mask

    def record(self, person: str, action: str, thread: Thread | None, agent: str = "", detail: str = "") -> None:
        self._log.add(person, action, agent=agent, thread=thread, detail=self._mask(detail)[:_MAX_DETAIL])
