"""The `!remember`, `!notes` and `!forget` commands."""

import re
from datetime import UTC, datetime

from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.language import Translator, UserFacingError
from sidekicks_bridge.notes.book import NoteBook
from sidekicks_bridge.notes.phrases import NotePhrase
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.store.notes import NoteStore, RoomNote


class NoteCommands:
    """Lets any of `users` keep the notes of the room in which they write."""

    def __init__(self, book: NoteBook, store: NoteStore, say: Translator) -> None:
        self._book = book
        self._store = store
        self._say = say
        self.handlers: dict[Verb, CommandHandler] = {
            Verb.REMEMBER: self._remember,
            Verb.NOTES: self._list,
            Verb.FORGET: self._forget,
        }

    def _remember(self, context: CommandContext) -> str:
        source = context.source
        note = self._book.add(source.thread, context.command.argument, source.sender, source.sender_name)
        return self._say(NotePhrase.KEPT, number=note.number)

    def _list(self, context: CommandContext) -> str:
        notes = self._store.all(context.source.thread)
        if not notes:
            return self._say(NotePhrase.NONE)
        return "\n".join([self._say(NotePhrase.HEADING), "", *map(self._line, notes)])

    def _forget(self, context: CommandContext) -> str:
        number = re.fullmatch(r"#?([0-9]{1,9})", context.command.argument)
        if number is None:
            raise UserFacingError(NotePhrase.WHICH_NOTE)
        note = self._book.remove(context.source.thread, int(number[1]), context.source.sender)
        return self._say(NotePhrase.REMOVED, number=note.number, text=plain(note.text))

    def _line(self, note: RoomNote) -> str:
        who = plain(note.author_name)
        if note.agent:
            who = self._say(NotePhrase.AGENT_FOR, agent=plain(note.agent), who=who)
        day = datetime.fromtimestamp(note.at, UTC).date()
        return self._say(NotePhrase.LINE, number=note.number, text=plain(note.text), who=who, day=day)
