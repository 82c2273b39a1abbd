"""Checks and reads the bridge's state, which a running bridge may be using."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from sidekicks_bridge.chat.events import Event, MessageId, RoomId, UserId
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.chat.outgoing import Budget
from sidekicks_bridge.config.paths import exists
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.pacers import PacerRegistry
from sidekicks_bridge.store.backend_factory import connect
from sidekicks_bridge.store.database import open_database
from sidekicks_bridge.store.errors import NoStateError, StateError
from sidekicks_bridge.store.key_values import KeyValueStore
from sidekicks_bridge.store.migrations import HEAD, version_of
from sidekicks_bridge.store.processes import ProcessStore
from sidekicks_bridge.store.read_only import read_database
from sidekicks_bridge.store.store import Store


class ReadOnlyAdapterHost:
    """The `DoctorHost` of one platform. Before the bridge's first start there is no state, and it reads as empty."""

    def __init__(self, name: str, config: Config, mask: Masker, *, may_write: bool) -> None:
        self._may_write = may_write
        self.folder = config.state_dir / name
        self._name = name
        self._config = config
        self._mask = mask
        self._remembered: dict[str, str] = {}

    def recall(self, key: str) -> str | None:
        if key not in self._remembered:
            with suppress(StateError), read_database(self._config.database, may_be_older=True) as db:
                return KeyValueStore(db).get(self._name, key)
        return self._remembered.get(key)

    def remember(self, key: str, value: str) -> None:
        self._remembered[key] = value

    def agent_names(self) -> list[str]:
        return list(self._config.agents)

    def keep(self, key: str, value: str) -> bool:
        if self._may_write and not _is_older(self._config):  # Opening it to write would migrate it.
            with suppress(StateError, OSError):
                self._config.state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
                with open_database(self._config.database) as db:
                    values = Store(db).values
                    if values.get(self._name, key) is None:
                        values.set(self._name, key, value)
                        return True
        return False

    def pace(self, budget: Budget) -> float:
        with suppress(StateError), read_database(self._config.database, may_be_older=True) as db:
            return PacerRegistry(self._name, KeyValueStore(db)).of([budget]).pacers[budget].rate
        return budget.per_second

    def hide(self, secret: str) -> None:
        self._mask.add(secret)

    def receive(self, events: Sequence[Event], state: Mapping[str, str] | None = None) -> None:
        raise AssertionError("Events are the running bridge's to take.")

    def threads(self, room: RoomId) -> list[MessageId]:
        return []

    def stamp(self) -> str:
        """Return none: a test message says nothing about the age of the state."""
        return ""

    async def admits(self, user: UserId) -> bool:
        return False


def check_state(config: Config, report: DoctorReport) -> None:
    folder = _nearest_existing(config.state_dir)
    if not os.access(folder, os.W_OK | os.X_OK):
        report.fail(f"This account cannot write in {folder}.", "Use the bridge's account, or set another stateDir.")
    if config.bridge.env_file:
        secrets = config.files[2]
        if secrets.stat().st_mode & 0o007:
            report.warn(f"Every account may open {secrets}.", "Run chmod 600 on it.")
    try:
        with read_database(config.database, may_be_older=True):
            report.ok("The state can be read.")
    except NoStateError as error:
        report.ok(str(error))
    except StateError as error:
        report.fail(str(error), "Check stateDir and database, and the account that runs doctor.")
    if _is_older(config):
        report.note("An older version wrote the state. The next start updates it, and that version then refuses it.")


def running_agents(config: Config) -> set[str]:
    """Return the agents whose processes a bridge has started, and not yet ended."""
    with suppress(StateError), read_database(config.database, may_be_older=True) as db:
        return {agent for agent, _ in ProcessStore(db).all().values()}
    return set()


def state_belongs_to_this_account(config: Config) -> bool:
    """Return whether `doctor` may write the state. The bridge could not open files that `sudo` had created."""
    places = [config.state_dir]
    if isinstance(config.database, Path):
        places.append(config.database.parent)
    return all(
        _nearest_existing(place).stat().st_uid == os.geteuid() and (exists(place) or place.is_relative_to(Path.home()))
        for place in places
    )


def _is_older(config: Config) -> bool:
    """Return whether there is a state that this version has not migrated yet."""
    with suppress(StateError), connect(config.database, write=False) as backend, backend.translate_errors():
        version = version_of(backend)
        return bool(version and version < HEAD)
    return False


def _nearest_existing(path: Path) -> Path:
    return next(step for step in (path, *path.parents) if exists(step))
