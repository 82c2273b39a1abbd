"""The queries, by subject, on one database."""

from functools import partial

from sidekicks_bridge.store.audit import AuditLog
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.evidence import EvidenceStore
from sidekicks_bridge.store.grants import GrantStore
from sidekicks_bridge.store.inbox import EventInbox
from sidekicks_bridge.store.key_values import KeyValueStore
from sidekicks_bridge.store.notes import NoteStore
from sidekicks_bridge.store.posts import PostStore
from sidekicks_bridge.store.processes import ProcessStore
from sidekicks_bridge.store.pull_requests import PullRequestStore
from sidekicks_bridge.store.restore_detection import RestoreDetector
from sidekicks_bridge.store.restore_markers import RestoreMarkers
from sidekicks_bridge.store.routines import RoutineStore
from sidekicks_bridge.store.search import SearchIndex
from sidekicks_bridge.store.threads import ThreadStore
from sidekicks_bridge.store.transcript import TranscriptStore
from sidekicks_bridge.store.triggers import TriggerStore
from sidekicks_bridge.store.turns import TurnStore
from sidekicks_bridge.store.usage import UsageStore


class Store:
    """All the stores of one database, and the transaction that they share."""

    def __init__(self, db: Database) -> None:
        self.transaction = db.transaction
        self.audit = AuditLog(db)
        self.evidence = EvidenceStore(db)
        self.grants = GrantStore(db)
        self.values = KeyValueStore(db)
        self.inbox = EventInbox(db)
        self.notes = NoteStore(db)
        self.posts = PostStore(db)
        self.processes = ProcessStore(db)
        self.pull_requests = PullRequestStore(db)
        self.routines = RoutineStore(db)
        self.seals = RestoreDetector(db)
        self.search = SearchIndex(db)
        self.stamps_of = partial(RestoreMarkers, db)
        self.threads = ThreadStore(db)
        self.transcript = TranscriptStore(db)
        self.triggers = TriggerStore(db)
        self.turns = TurnStore(db)
        self.usage = UsageStore(db)
