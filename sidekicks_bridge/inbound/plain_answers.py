"""Recognises a message such as "yes" or "staging" as the answer to its thread's one open request."""

from dataclasses import dataclass, replace

from sidekicks_bridge.approvals.pending import PendingApprovals
from sidekicks_bridge.approvals.request import OpenRequest
from sidekicks_bridge.chat.events import Message, Thread
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.routing.commands import ChatCommand
from sidekicks_bridge.routing.mentions import parse_mentions
from sidekicks_bridge.store.transcript import TranscriptStore
from sidekicks_bridge.turns.queue import TurnQueue

_LONGEST = 200


@dataclass(frozen=True, slots=True)
class AnswerCandidate:
    """The request that a message may answer, as things stood when the message arrived."""

    request: OpenRequest
    previous_message_at: float
    """When the thread's message before it arrived, by `steady_time`."""


class PlainAnswerReader:
    """Follows what is written below open requests. It never calls the platform."""

    def __init__(
        self,
        config: LiveConfig,
        transcript: TranscriptStore,
        turns: TurnQueue,
        approvals: PendingApprovals,
    ) -> None:
        self._config = config
        self._transcript = transcript
        self._turns = turns
        self._approvals = approvals

    def note_message(self, thread: Thread, arrived: float) -> AnswerCandidate | None:
        """Record a message, whoever wrote it. Call this in the order of arrival, before any lookup."""
        requests = self._approvals.open_in(thread)
        candidate = None
        if len(requests) == 1 and requests[0].last_message_at < requests[0].shown_at:
            candidate = AnswerCandidate(requests[0], requests[0].last_message_at)
        for request in requests:
            request.last_message_at = arrived
        return candidate

    def command_for(self, candidate: AnswerCandidate, message: Message, sent: float) -> ChatCommand | None:
        """Return the answer that the message is, if it directly follows the request and is meant for no one else."""
        request = candidate.request
        if message.from_bot or message.files or message.mentions_others or len(message.text) > _LONGEST:
            return None
        follows_directly = candidate.previous_message_at < request.shown_at <= sent
        if not follows_directly or message.reply_to not in (None, request.message, request.turn.thread.root):
            return None
        address = parse_mentions(message.text, self._config.current.agents)
        if address.other or set(address.agents) - {request.turn.agent} or self._another_agent_wrote(request):
            return None
        command = request.card.plain_answer(address.prompt.strip())
        return command and replace(command, token=request.token)

    def _another_agent_wrote(self, request: OpenRequest) -> bool:
        """Return whether a message below the card may be another agent's. The asker's own progress line is common."""
        if request.post is None or not request.post.draft.has_post_below:
            return False
        turn = request.turn
        working = {other.row.agent for other in self._turns.open_in(turn.thread)}
        finished = {entry.agent for entry in self._transcript.since(turn.thread, turn.entry, limit=50)}
        return bool((working | finished) - {turn.agent, None})
