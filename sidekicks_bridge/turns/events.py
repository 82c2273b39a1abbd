"""The phases of a turn, and the events that it emits. The reply and the metrics are built from these."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from sidekicks_bridge.agents.updates import Update
from sidekicks_bridge.language import BasePhrase, UserFacingError
from sidekicks_bridge.store.evidence import CallRecord
from sidekicks_bridge.store.turns import TurnState
from sidekicks_bridge.supervisor.slots import QueuePosition
from sidekicks_bridge.workspace.turn_changes import ChangeCount


class TurnPhase(Enum):
    """Where a turn is in its life. `turn.py` lists which phase may follow which."""

    QUEUED = auto()
    """Behind another turn of its session."""
    STEERING = auto()
    """Being passed to that turn, as a message in the middle of it."""
    PREPARING = auto()
    """Its access, folder, session and prompt are being made ready."""
    WAITING = auto()
    """In the supervisor's queue, for a process or a checkout."""
    RUNNING = auto()
    ASKING = auto()
    """The agent waits for a person's answer."""
    STOPPING = auto()
    """The agent has been asked to stop."""
    CHECKING = auto()
    """The agent has answered. Its changes are counted and checked, and it may be sent back to fix them."""
    COLLECTING = auto()
    """The agent is done, and its outbox is being posted."""
    SUSPENDED = auto()
    """Left for the bridge's next start."""
    ENDED = auto()


@dataclass(frozen=True, slots=True)
class TurnOutcome:
    """How a turn ended, and what the thread is told about that."""

    state: TurnState
    note: str = ""
    quiet: bool = False
    """The people concerned already know, so nobody is notified."""
    cause: BasePhrase | None = field(default=None, compare=False)
    """For the log, where the note cannot go: it may quote the agent."""


@dataclass(frozen=True, slots=True)
class PhaseChanged:
    before: TurnPhase
    phase: TurnPhase

    @property
    def sends_prompt(self) -> bool:
        return self.before is TurnPhase.PREPARING and self.phase is TurnPhase.RUNNING


@dataclass(frozen=True, slots=True)
class QueuedInThread:
    place: int


@dataclass(frozen=True, slots=True)
class QueuedForAgent:
    position: QueuePosition


@dataclass(frozen=True, slots=True)
class SetupStarted:
    """The agent's `setup` command runs in a new checkout."""


@dataclass(frozen=True, slots=True)
class WaitingForTerminal:
    """A person has the thread open with `sidekicks-bridge attach`."""


@dataclass(frozen=True, slots=True)
class AgentUpdated:
    """The agent sent text, a tool call or the like. This may also come after the turn's end."""

    update: Update


@dataclass(frozen=True, slots=True)
class ReplyInterrupted:
    """A person's message comes below the reply, which goes on in a new message."""


@dataclass(frozen=True, slots=True)
class RequestOpened:
    """A request is about to be posted."""


@dataclass(frozen=True, slots=True)
class CallEnded:
    record: CallRecord
    ran_unasked: bool = False
    """The agent made no request for it."""


@dataclass(frozen=True, slots=True)
class ChangesCounted:
    """What the turn has changed in its checkout so far."""

    count: ChangeCount


@dataclass(frozen=True, slots=True)
class CheckStarted:
    command: str


@dataclass(frozen=True, slots=True)
class JobsLeft:
    """The agent has answered, and these many of its commands still run."""

    count: int


@dataclass(frozen=True, slots=True)
class FileProduced:
    name: str
    data: bytes


@dataclass(frozen=True, slots=True)
class ProblemNoted:
    """Something that the reply's last lines should mention, but that does not end the turn."""

    problem: UserFacingError


@dataclass(frozen=True, slots=True)
class TurnEnded:
    """Emitted inside the transaction that stores the outcome."""

    outcome: TurnOutcome


TurnEvent = (
    PhaseChanged
    | QueuedInThread
    | QueuedForAgent
    | SetupStarted
    | WaitingForTerminal
    | AgentUpdated
    | ReplyInterrupted
    | RequestOpened
    | CallEnded
    | ChangesCounted
    | CheckStarted
    | JobsLeft
    | FileProduced
    | ProblemNoted
    | TurnEnded
)
TurnListener = Callable[[TurnEvent], None]
