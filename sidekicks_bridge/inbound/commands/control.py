"""Commands that act on a thread's turns: the answers to requests, `!stop`, `!retry` and `!new`."""

from collections.abc import Iterable
from dataclasses import replace

from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.approvals.request import RequestAnswer
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import listed, plain
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.turns.events import TurnOutcome
from sidekicks_bridge.turns.queue import TurnQueue


class TurnCommands:
    """Answers, stops, repeats and resets a thread's turns."""

    def __init__(
        self, store: Store, turns: TurnQueue, approvals: PendingApprovals, supervisor: Supervisor, say: Translator
    ) -> None:
        self._store = store
        self._turns = turns
        self._approvals = approvals
        self._supervisor = supervisor
        self._say = say
        self.handlers: dict[Verb, CommandHandler] = {
            Verb.APPROVE: self._answer,
            Verb.DENY: self._answer,
            Verb.ANSWER: self._answer,
            Verb.STOP: self._stop,
            Verb.RETRY: self._retry,
            Verb.NEW: self._new,
        }

    def _answer(self, context: CommandContext) -> str | None:
        source = context.source
        answer = RequestAnswer(
            context.command, source.sender, source.sender_name, source.access.role, source.sent, source.card
        )
        return self._approvals.answer(context.target_thread(), answer, self._turns.continue_after)

    def _stop(self, context: CommandContext) -> None:
        command, source = context.command, context.source
        thread = context.target_thread()

        def is_meant(turn_id: int | None, agent: str | None) -> bool:
            return command.token in ("", str(turn_id)) and (not command.agents or agent in command.agents)

        turns = [turn for turn in self._turns.open_in(thread) if is_meant(turn.row.id, turn.row.agent)]
        _refuse_if_closed(context, {turn.row.agent for turn in turns if turn.row.requester != source.sender})
        was_posting = self._turns.stop_posting(
            thread, lambda draft: is_meant(draft.turn, draft.agent) and draft.agent not in source.access.closed
        )
        agents = {agent for agent in source.access.agents if is_meant(None, agent)}
        prompted = {turn.row.agent for turn in turns if not turn.is_before_agent}
        had_jobs = self._turns.stop_background_work(thread, agents - prompted)
        self._approvals.cancel_host_requests(thread, agents | {turn.row.agent for turn in turns})
        if not (turns or was_posting or had_jobs):
            raise UserFacingError(Phrase.NOTHING_RUNNING)
        for agent in had_jobs:
            context.audit("stopped", agent)
        outcome = TurnOutcome("cancelled", self._say(Phrase.STOPPED, who=plain(source.sender_name)), quiet=True)
        for turn in turns:
            if not turn.stop_request:
                context.audit("stopped", turn.row.agent)
                self._turns.stop(turn, outcome)

    def _retry(self, context: CommandContext) -> None:
        """Run a turn again. Whoever asks for that becomes its requester."""
        source = context.source
        agents = context.command.agents or source.access.agents.keys()
        last = self._store.turns.to_retry(self._idle_thread(context), agents)
        if last is None:
            raise UserFacingError(Phrase.NOTHING_TO_RETRY)
        self._store.threads.set_partner(last.thread, last.agent, source.sender)
        context.audit("asked", last.agent, "retry")
        again = replace(
            last,
            author=last.author or last.requester,
            requester=source.sender,
            requester_name=source.sender_name,
            chain=None,
            state="queued",
        )
        self._turns.add(again)

    def _new(self, context: CommandContext) -> str:
        threads, source = self._store.threads, context.source
        _refuse_if_closed(context, (agent for agent in source.access.closed if threads.session(source.thread, agent)))
        for agent, room, session in threads.start_afresh(self._idle_thread(context), self._store.transcript.end()):
            self._supervisor.close_session(agent, room, session)
        self._approvals.cancel_host_requests(source.thread, source.access.agents)
        self._store.grants.clear_thread(source.thread)
        context.audit("new session")
        return self._say(Phrase.NEW_SESSION)

    def _idle_thread(self, context: CommandContext) -> Thread:
        if context.source.outside_threads:
            raise UserFacingError(Phrase.IN_A_THREAD)
        if self._turns.open_in(context.source.thread):
            raise UserFacingError(Phrase.STILL_RUNNING)
        return context.source.thread


def _refuse_if_closed(context: CommandContext, agents: Iterable[str]) -> None:
    if closed := [f"@{agent}" for agent in agents if agent in context.source.access.closed]:
        raise UserFacingError(Phrase.NOT_YOUR_AGENT, agents=listed(closed))
