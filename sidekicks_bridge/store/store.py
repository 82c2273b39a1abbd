"""The queries, by subject, on one database."""

from sidekicks_bridge.store.audit import Audit
from sidekicks_bridge.store.database import Database
from sidekicks_bridge.store.inbox import Inbox
from sidekicks_bridge.store.key_values import Facts
from sidekicks_bridge.store.posts import Posts
from sidekicks_bridge.store.processes import Processes
from sidekicks_bridge.store.restore_detection import Seals
from sidekicks_bridge.store.threads import Threads
from sidekicks_bridge.store.transcript import Transcript
from sidekicks_bridge.store.turns import Turns
from sidekicks_bridge.store.usage import Usage


class Store:
    def __init__(self, db: Database) -> None:
        self.transaction = db.transaction
        self.audit = Audit(db)
        self.values = Facts(db)
        self.inbox = Inbox(db)
        self.posts = Posts(db)
        self.processes = Processes(db)
        self.seals = Seals(db)
        self.threads = Threads(db)
        self.transcript = Transcript(db)
        self.turns = Turns(db)
        self.usage = Usage(db)
