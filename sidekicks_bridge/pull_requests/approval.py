"""Decides whether a submission may be pushed, by the rules of every other approval."""

from dataclasses import dataclass

import anyio

from sidekicks_bridge.approvals.card import CardChoice, RequestCard
from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.audit import AuditRecorder
from sidekicks_bridge.chat.events import UserId
from sidekicks_bridge.chat.markdown import code, plain
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.config.resolved import AgentConfig
from sidekicks_bridge.errors import first_of
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.pull_requests.description import stat_block
from sidekicks_bridge.pull_requests.links import link_to
from sidekicks_bridge.pull_requests.phrases import PullRequestPhrase
from sidekicks_bridge.pull_requests.submission import Submission
from sidekicks_bridge.routing.access import Role, refusal_to_answer
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.store.turns import TurnRow


@dataclass(frozen=True, slots=True)
class CommandSender:
    """The person who typed `!pr`."""

    user: UserId
    role: Role


class SubmissionApproval:
    """`!pr` is itself the approval if its sender could answer the card. In every other case the card is posted."""

    def __init__(self, config: LiveConfig, approvals: PendingApprovals, audit: AuditRecorder, say: Translator) -> None:
        self._config = config
        self._approvals = approvals
        self._audit = audit
        self._say = say

    async def is_given(self, submission: Submission, sender: CommandSender | None, superseded: anyio.Event) -> bool:
        """Agents share a checkout, so the rules of each that worked on it apply. Equal rules are applied once."""
        warnings = self._warnings(submission)
        agents = self._config.current.agents
        applied = []
        for turn in submission.turns:
            agent = agents.get(turn.agent)
            if agent is None or _rules_for(turn, agent) in applied:
                continue
            applied.append(_rules_for(turn, agent))
            if sender and not (warnings or refusal_to_answer(sender.user, sender.role, turn.askers, agent.settings)):
                self._audit.record(sender.user, "approved", turn.thread, turn.agent, record_of(submission))
            elif not await self._ask(turn, agent, self._card(submission, agent, warnings), superseded):
                return False
        return bool(applied)

    def record_automatic(self, submission: Submission) -> None:
        """Audit a fix, which the approval of its pull request covers."""
        self._approvals.record_automatic(submission.turns[0], record_of(submission))

    async def _ask(self, turn: TurnRow, agent: AgentConfig, card: RequestCard, superseded: anyio.Event) -> bool:
        outcomes = []

        async def ask() -> None:
            outcomes.append((await self._approvals.ask(turn, agent, card)).outcome)

        if not superseded.is_set():
            await first_of(ask, superseded.wait)
            self._approvals.expire(turn, was_stopped=True)
        return outcomes == ["given"]

    def _warnings(self, submission: Submission) -> list[str]:
        """Return what would be published besides the thread's own work. Whoever approves that must have seen it."""
        warnings = []
        if submission.change.inherited and submission.row.pushed is None:
            warnings.append(self._say(PullRequestPhrase.INHERITED, count=submission.change.inherited))
        if not submission.work.is_own:
            warnings.append(self._say(PullRequestPhrase.SHARED_CHECKOUT))
        if submission.restores_commits:
            warnings.append(self._say(PullRequestPhrase.BRANCH_REWRITTEN))
        return warnings

    def _card(self, submission: Submission, agent: AgentConfig, warnings: list[str]) -> RequestCard:
        say, row, change = self._say, submission.row, submission.change
        if row.number is not None:
            action = say(PullRequestPhrase.ASK_UPDATE, link=link_to(row))
        else:
            action = say(PullRequestPhrase.ASK_OPEN if submission.address else PullRequestPhrase.ASK_PUSH)
        place = {"commit": code(change.head[:10]), "branch": code(row.branch), "remote": code(row.remote)}
        details = [
            plain(submission.title),
            stat_block(change.stat),
            f"{submission.check_line} {say(PullRequestPhrase.DESTINATION, **place)}",
            *warnings,
        ]
        return RequestCard(
            title=action,
            heading=say(PullRequestPhrase.HEADING, action=action, agent=plain(agent.title)),
            details="\n\n".join(filter(None, details)),
            verb=Verb.APPROVE,
            choices={"": CardChoice(True, say(Phrase.APPROVE))},
            record=record_of(submission),
        )


def _rules_for(turn: TurnRow, agent: AgentConfig) -> tuple[object, ...]:
    """Return all that decides who may approve a turn's work. Without `approvers`, that depends on who asked for it."""
    approvers = agent.settings.approvers
    return turn.requester if approvers is None else approvers, agent.settings.four_eyes


def record_of(submission: Submission) -> str:
    return f"push {submission.change.head} to {submission.row.branch} of {submission.row.remote}"
