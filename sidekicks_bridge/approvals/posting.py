"""Posts a request's card in its thread, and pings those who may answer it."""

from contextlib import suppress
from functools import partial

from sidekicks_bridge.approvals.questions import QuestionCard
from sidekicks_bridge.approvals.request import OpenRequest
from sidekicks_bridge.chat.events import UserId
from sidekicks_bridge.chat.markdown import plain, quoted
from sidekicks_bridge.chat.outgoing import Button
from sidekicks_bridge.chat.port import ChatAdapter
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.language import Phrase, Translator
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.phrases import ControlPhrase
from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.relay.split import with_fence_closed
from sidekicks_bridge.rooms.access import AccessControl
from sidekicks_bridge.rooms.lookups import LookupFailed, look_up
from sidekicks_bridge.routing.access import refusal_to_answer
from sidekicks_bridge.routing.commands import ChatCommand, Verb
from sidekicks_bridge.store.turns import TurnRow

POST_OWNER = "request"
STILL_THERE_FOR = 60.0
"""For how many seconds after an answer that person is taken to be watching the thread, and needs no ping."""
_LONGEST_QUOTE = 600
_MAX_SHOWN_WHOLE = 4000
_SHOWN_OF_LONGER = 1500
_MAX_NOTIFIED = 10


class CardPoster:
    """Shows requests in the chat."""

    def __init__(
        self,
        config: LiveConfig,
        adapter: ChatAdapter,
        access: AccessControl,
        relay: Relay,
        say: Translator,
        mask: Masker,
    ) -> None:
        self._config = config
        self._adapter = adapter
        self._access = access
        self._relay = relay
        self._say = say
        self._mask = mask

    async def post(self, request: OpenRequest, watching: UserId | None) -> bool:
        """Post the card, unless the request is settled meanwhile. Return False if it cannot be shown whole.

        Nobody is pinged if `watching`, who has just answered another request, can answer this one.
        """
        approvers = await self._approvers_in_room(request)
        details = await self._details(request)
        card, turn, say = request.card, request.turn, self._say
        if details is None or request.decided.is_set():
            return details is not None
        request.pings &= watching not in approvers
        notify = approvers if request.pings else ()
        draft = PostDraft(
            turn.thread, POST_OWNER, notify=notify, buttons=self._buttons(request), urgent=True, turn=turn.id
        )
        request.post = self._relay.open(draft)
        request.post.append("\n\n".join(filter(None, (self._narration(turn), card.heading, details))))
        needs_command = card.verb is Verb.APPROVE and self._adapter.is_authenticated(turn.thread.room)
        short_answers = [] if needs_command else request.short_answers()
        lines = [say(Phrase.HOW_TO_ANSWER, choices=" · ".join([*short_answers, request.hints()]))]
        if card.needs != "anyone":
            lines.append(say(Phrase.ADMINS_ONLY))
        if not approvers:
            lines.append(say(Phrase.NOBODY_HERE))
        request.post.set_footer("\n\n".join(lines))
        return True

    async def ping(self, request: OpenRequest) -> None:
        """Call those who may answer to a card that pinged nobody."""
        request.pings = True
        line = self._say(Phrase.STILL_OPEN, title=request.card.title, choices=request.hints())
        approvers = await self._approvers_in_room(request)
        request.reminder = self._relay.open(PostDraft(request.turn.thread, notify=approvers, turn=request.turn.id))
        request.reminder.close(line)

    def _narration(self, turn: TurnRow) -> str:
        """Quote, as one line of plain text, the end of what the agent has said and the thread has not been shown."""
        text = self._relay.quote_held_text(turn.thread, turn.id)
        if len(text) > _LONGEST_QUOTE:
            text = f"…{text[-_LONGEST_QUOTE:]}"
        return quoted(plain(text))

    async def _approvers_in_room(self, request: OpenRequest) -> tuple[UserId, ...]:
        """Return those who may answer and are in the room. Admins are left out when the requester can answer."""
        turn, settings = request.turn, self._config.settings_of(request.agent)
        admins = self._config.platform(turn.thread.platform).admins
        present = []
        for user in map(UserId, dict.fromkeys([turn.requester, *(settings.approvers or ()), *admins])):
            with suppress(LookupFailed):  # They can still answer, and only get no ping.
                role = await self._access.role(user)
                may_answer = not refusal_to_answer(user, role, turn.askers, settings, request.card.needs)
                if may_answer and await self._is_in_room(user, turn):
                    present.append(user)
            if present == [turn.requester] and settings.approvers is None:
                break
        return tuple(present[:_MAX_NOTIFIED])

    async def _is_in_room(self, user: UserId, turn: TurnRow) -> bool:
        if turn.direct and user == turn.requester:
            return True
        return await look_up(self._adapter, partial(self._adapter.is_member, turn.thread.room, user))

    async def _details(self, request: OpenRequest) -> str | None:
        """Return what the card shows of the details. Those that do not fit are attached first; None if that fails."""
        details = self._mask(request.card.details)
        if len(details) <= _MAX_SHOWN_WHOLE or request.decided.is_set():
            return details
        draft = PostDraft(request.turn.thread, turn=request.turn.id)
        upload = self._relay.upload(draft, "request.md", details.encode(errors="replace"))
        if upload:
            await self._relay.until(lambda: upload.finished or draft.is_set_aside)
        if draft.message is None:
            return None
        return f"{with_fence_closed(details[:_SHOWN_OF_LONGER])}\n\n{self._say(Phrase.REST_ATTACHED)}"

    def _buttons(self, request: OpenRequest) -> tuple[Button, ...]:
        def value(verb: Verb, words: str = "") -> str:
            return ChatCommand(verb, words, token=request.token).as_value()

        card = request.card
        choices = [
            Button(choice.label, value(card.verb, words), "plain" if words else "go")
            for words, choice in card.choices.items()
            if choice.label
        ]
        if isinstance(card, QuestionCard) and card.form:
            choices.append(Button(self._say(ControlPhrase.OPEN_FORM), value(card.verb), "go", card.form))
        return (*choices, Button(self._say(Phrase.DENY), value(Verb.DENY), "stop"))
