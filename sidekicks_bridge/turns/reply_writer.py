"""An agent's side of a thread for one turn: its reply, and the files that it sends."""

from collections.abc import Callable

from sidekicks_bridge.agents.updates import MediaChunk, Update
from sidekicks_bridge.chat.markdown import code, shorten
from sidekicks_bridge.chat.outgoing import Author, Button
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Phrase
from sidekicks_bridge.relay.post import Post, PostDraft
from sidekicks_bridge.relay.reply import ReplyBuilder
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.routing.commands import ChatCommand, Verb
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.turns.files import decoded

_MAX_MEDIA = 20


def owner_of(row: TurnRow) -> str:
    return f"turn {row.id}"


class ReplyWriter:
    def __init__(
        self,
        row: TurnRow,
        chat: PlatformConnection,
        services: Services,
        post: Post | None,
        on_words: Callable[[], None],
    ) -> None:
        agent = services.config.agents.get(row.agent)
        self.author = Author(agent.title, agent.icon) if agent else Author(row.agent)
        self._row = row
        self._on_words = on_words
        self._stop = Button(services.say(Phrase.STOP), ChatCommand(Verb.STOP, token=str(row.id)).as_value())
        self._relay = chat.relay
        self._say = services.say
        self._media = 0
        self.reply = ReplyBuilder(post, self._open_post, services.say, services.mask, chat.adapter.features)

    def show(self, update: Update | None) -> None:
        if isinstance(update, MediaChunk) and self._media < _MAX_MEDIA and (file := decoded(update)):
            self._media += 1
            self.reply.pause()
            self.upload(*file)
        else:
            self.reply.update(update)

    def upload(self, name: str, data: bytes) -> None:
        draft = self._draft()
        draft.if_refused = self._say(Phrase.UPLOAD_REFUSED, name=code(shorten(name, 100)))
        self._relay.upload(draft, name, data)
        self.reply.has_files = True

    def _open_post(self) -> Post:
        post = self._relay.open(self._draft())
        post.on_words = self._on_words
        return post

    def _draft(self) -> PostDraft:
        row = self._row
        return PostDraft(row.thread, owner_of(row), row.agent, self.author, buttons=(self._stop,), turn=row.id)
