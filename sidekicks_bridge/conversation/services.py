"""What every part of a conversation works with."""

from dataclasses import dataclass

from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.language import Language
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.supervisor.supervisor import Supervisor


@dataclass(frozen=True, slots=True)
class Services:
    config: Config
    store: Store
    supervisor: Supervisor
    say: Language
    mask: Masker
