"""Who may give which answer to a card, and what an answer chooses."""

from sidekicks_bridge.approvals.card import CardChoice, RequestCard
from sidekicks_bridge.approvals.request import RequestAnswer
from sidekicks_bridge.chat.events import UserId
from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.config.bridge import AgentSettings
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.routing.access import Needs, Role, refusal_to_answer
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.store.turns import TurnRow


def refusal_of(
    verb: Verb, sender: UserId, role: Role, turn: TurnRow, settings: AgentSettings, needs: Needs
) -> Phrase | None:
    """Return why this person may not give that answer. An approver may deny what only an admin may approve."""
    if verb is Verb.DENY and not refusal_to_answer(sender, role, turn.askers, settings, "anyone"):
        return None
    return refusal_to_answer(sender, role, turn.askers, settings, needs)


def choose(
    card: RequestCard, turn: TurnRow, settings: AgentSettings, answer: RequestAnswer, words: str, hints: str
) -> CardChoice | None:
    """Return the answer's choice, or None for a denial. Raise with what to tell its sender if it is not accepted."""
    verb = answer.command.verb

    def check(needs: Needs) -> None:
        if refusal := refusal_of(verb, answer.sender, answer.role, turn, settings, needs):
            raise UserFacingError(refusal, who=plain(turn.requester_name))

    check(card.needs)
    if verb is Verb.DENY:
        return None
    if verb is card.verb:
        if choice := card.choice_for(words):
            if choice.admins_only:
                check("admin")
            return choice
        if card.read and words:
            return card.read(words)
    raise UserFacingError(Phrase.ANSWER_USAGE, choices=hints)
