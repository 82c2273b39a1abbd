"""What a test does as people in a chat, whatever the platform."""

from dataclasses import dataclass
from uuid import uuid4

from tests.support.waiting import LIMIT, until


@dataclass
class Said:
    """One of the bot's messages, as it reads now."""

    id: str
    author: str
    text: str
    notified: list
    versions: list
    """When each appeared, and its text."""


class Team:
    """A room with `ana` and `bob`, who are users, `boss`, an admin, and `eve`, who is neither."""

    platform = room = None

    def replies(self, thread, room=None):
        raise NotImplementedError

    async def say(self, text, thread=None, by="ana", room=None):
        raise NotImplementedError

    def author(self, icon, title):
        """How an agent's replies name it."""
        return f"{icon} {title}"

    def texts(self, thread, room=None):
        return [said.text for said in self.replies(thread, room)]

    async def reply(self, thread, words, room=None, limit=LIMIT):
        """The first of the bot's messages in the thread with these words."""

        def found():
            return next((said for said in self.replies(thread, room) if words in said.text), None)

        return await until(found, lambda: f"{words!r} in {[t[-500:] for t in self.texts(thread, room)]}", limit)

    async def ask(self, text, words, thread=None, by="ana", room=None):
        """Say something, wait for words in reply, and give the thread."""
        sent = await self.say(text, thread, by, room)
        await self.reply(thread or sent, words, room)
        return thread or sent

    async def settle(self, agent="coder"):
        """Return once the bridge has dealt with all that was said before."""
        word = uuid4().hex
        await self.ask(f"@{agent} {word}", f"echo: {word}", by="boss")
