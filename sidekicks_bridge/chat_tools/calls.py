"""Carries out a tool call for the turn that runs in the calling session."""

from collections.abc import Mapping
from weakref import WeakKeyDictionary

from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.chat_tools.definitions import Forget, ReadChat, Remember, Schedule, SearchChat, ToolArguments
from sidekicks_bridge.chat_tools.reading import ChatReading
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.language import Translator
from sidekicks_bridge.notes.book import NoteBook
from sidekicks_bridge.notes.phrases import NotePhrase
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.rooms.access import AccessControl
from sidekicks_bridge.routines.proposals import RoutineProposer
from sidekicks_bridge.sessions.keys import SessionKey
from sidekicks_bridge.store.notes import RoomNote
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.events import TurnPhase
from sidekicks_bridge.turns.prompt_run import PromptRun
from sidekicks_bridge.turns.turn import Turn

_MAX_CHANGES = 10
"""In one turn. Each is a message in the thread."""


class ToolRefused(Exception):
    """A tool call is not carried out. The text is for the model."""


class ChatTools:
    """The tools on one platform. No argument names a room or a person: both are the turn's."""

    def __init__(
        self,
        config: LiveConfig,
        store: Store,
        runs: Mapping[Turn, PromptRun],
        access: AccessControl,
        reading: ChatReading,
        notes: NoteBook,
        routines: RoutineProposer,
        relay: Relay,
        say: Translator,
    ) -> None:
        self._config = config
        self._store = store
        self._runs = runs
        self._access = access
        self._reading = reading
        self._notes = notes
        self._routines = routines
        self._relay = relay
        self._say = say
        self._changes: WeakKeyDictionary[Turn, int] = WeakKeyDictionary()

    async def call(self, key: SessionKey, arguments: ToolArguments) -> str:
        """Return the result. Raise `ToolRefused`, `UserFacingError` or `ChatError`."""
        turn = next((turn for turn in self._runs if turn.key == key), None)
        turn = await self._authorised(turn)
        match arguments:
            case ReadChat():
                result = await self._reading.read(turn.row, arguments.link, arguments.before)
            case SearchChat():
                result = await self._reading.search(turn.row, arguments.query, arguments.before)
            case _:
                return self._change(turn, arguments)
        await self._authorised(turn)  # Reading may have waited for the platform.
        return result

    async def _authorised(self, turn: Turn | None) -> Turn:
        """Return the turn if it runs, and its requester still reaches its agent in its room."""
        if turn:
            row = turn.row
            access = await self._access.in_room(row.requester, row.thread.room, direct=row.direct)
            if row.agent not in access.agents:
                raise ToolRefused("The person who asked no longer has access to you in this room.")
            if not self._config.current.agents[row.agent].settings.chat_tools:
                raise ToolRefused("The operator has turned these tools off.")
        if turn is None or turn.phase not in (TurnPhase.RUNNING, TurnPhase.ASKING):
            raise ToolRefused("These tools work only while you are answering a message.")
        return turn

    def _change(self, turn: Turn, arguments: ToolArguments) -> str:
        row, made = turn.row, self._changes.get(turn, 0)
        if made >= _MAX_CHANGES:
            raise ToolRefused(f"One turn may make {_MAX_CHANGES} changes to notes and routines, and this one has.")
        with self._store.transaction():
            match arguments:
                case Remember():
                    note = self._notes.add(row.thread, arguments.text, row.requester, row.requester_name, row.agent)
                    self._show(row, NotePhrase.KEPT_BY_AGENT, note)
                    result = f"Kept as note {note.number}."
                case Forget():
                    note = self._notes.remove(row.thread, arguments.number, row.requester, row.agent)
                    self._show(row, NotePhrase.REMOVED_BY_AGENT, note)
                    result = f"Note {note.number} is removed."
                case Schedule():
                    result = self._routines.propose(row, arguments.when, arguments.prompt, arguments.time_zone or "")
        self._changes[turn] = made + 1
        return result

    def _show(self, row: TurnRow, phrase: NotePhrase, note: RoomNote) -> None:
        agent = plain(self._config.current.agents[row.agent].title)
        self._relay.say(row.thread, self._say(phrase, agent=agent, number=note.number, text=plain(note.text)))
