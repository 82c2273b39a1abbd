"""Adds and removes notes, within their limits."""

import time

from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.events import BOT, Thread, UserId
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.notes.phrases import NotePhrase
from sidekicks_bridge.store.notes import NoteStore, RoomNote

MAX_NOTES = 50
MAX_LENGTH = 500


class NoteBook:
    """The one way to change a room's notes. Call it inside a transaction. It raises `UserFacingError` to refuse.

    The audit log gets a note's number and not its text, which nobody could then remove.
    """

    def __init__(self, store: NoteStore, audit: AuditRecorder, mask: Masker) -> None:
        self._store = store
        self._audit = audit
        self._mask = mask

    def add(self, thread: Thread, text: str, author: UserId, author_name: str, agent: str | None = None) -> RoomNote:
        text = " ".join(text.replace(BOT, "@sidekicks").split())
        if not text:
            raise UserFacingError(NotePhrase.EMPTY)
        if len(text) > MAX_LENGTH:
            raise UserFacingError(NotePhrase.TOO_LONG, limit=MAX_LENGTH, length=len(text))
        text = self._mask(text)
        notes = self._store.all(thread)
        if same := next((note for note in notes if note.text == text), None):
            raise UserFacingError(NotePhrase.ALREADY_KEPT, number=same.number)
        if len(notes) >= MAX_NOTES:
            raise UserFacingError(NotePhrase.FULL, limit=MAX_NOTES)
        note = RoomNote(notes[-1].number + 1 if notes else 1, text, author, author_name, agent, time.time())
        self._store.add(thread, note)
        self._audit.record(author, "remembered", thread, agent or "", f"note {note.number}")
        return note

    def remove(self, thread: Thread, number: int, by: UserId, agent: str | None = None) -> RoomNote:
        note = next((note for note in self._store.all(thread) if note.number == number), None)
        if note is None:
            raise UserFacingError(NotePhrase.NO_SUCH_NOTE, number=number)
        self._store.remove(thread, number)
        self._audit.record(by, "forgot", thread, agent or "", f"note {number}")
        return note
