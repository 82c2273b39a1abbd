"""Approvals that cover later requests for the same command or host."""

from hashlib import sha256

from sidekicks_bridge.approvals.card import GrantScope
from sidekicks_bridge.chat.events import UserId
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.store.grants import GrantStore, StoredGrant
from sidekicks_bridge.store.turns import TurnRow


class GrantBook:
    """Keeps grants across restarts. A grant counts only while the settings on who may approve are unchanged."""

    def __init__(self, config: LiveConfig, store: GrantStore) -> None:
        self._config = config
        self._store = store

    def add(self, turn: TurnRow, agent: AgentConfig, subject: str, scope: GrantScope, person: UserId) -> None:
        thread = None if scope is GrantScope.ALWAYS else turn.thread
        only_turn = turn.id if scope is GrantScope.TURN else None
        terms = self.terms(turn, agent) if thread else self._lasting_terms(agent)
        self._store.add(StoredGrant(agent.name, subject, thread, only_turn, person, terms))

    def covers(self, turn: TurnRow | None, agent: AgentConfig, subject: str, *, use_up: bool = False) -> bool:
        """Return whether a grant allows the subject now. With `use_up`, one for this turn allows it only once."""
        for grant in self._store.matching(agent.name, subject, turn.thread if turn else None):
            if self._is_valid(grant, turn, agent):
                if use_up and grant.turn:
                    self._store.remove(grant)
                return True
        return False

    def terms(self, turn: TurnRow, agent: AgentConfig) -> str:
        """Return a digest of the settings that decide who may approve for this turn."""
        settings, platform = self._config.settings_of(agent), self._config.platform(turn.thread.platform)
        return digest(platform.users, platform.admins, settings.users, settings.approvers, settings.four_eyes)

    def _is_valid(self, grant: StoredGrant, turn: TurnRow | None, agent: AgentConfig) -> bool:
        if grant.thread is None or turn is None:
            return grant.terms == self._lasting_terms(agent)
        is_own_approval = self._config.settings_of(agent).four_eyes and grant.person in turn.askers
        return grant.turn in (None, turn.id) and grant.terms == self.terms(turn, agent) and not is_own_approval

    def _lasting_terms(self, agent: AgentConfig) -> str:
        """A host that an admin allowed for good counts as an addition to `hosts`, until that list is edited."""
        return digest(self._config.settings_of(agent).hosts)


def digest(*facts: object) -> str:
    return sha256(repr(facts).encode(errors="backslashreplace")).hexdigest()
