"""Posts, finds, fills and deletes one message, as a reply would, and tries Slack's own controls on it."""

from dataclasses import replace
from functools import partial
from itertools import count, takewhile
from uuid import uuid4

import anyio

from sidekicks_bridge.chat.events import MessageId, RoomId, Thread
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.chat.outgoing import Author, Button, Content
from sidekicks_bridge.chat.port import ChatAdapter, Refused
from sidekicks_slack.api import SlackApi
from sidekicks_slack.onboarding.controls import try_controls

_MESSAGE = Content(
    "A test by `sidekicks-bridge doctor`, deleted in a moment.\n\n| Markdown | is shown |\n|---|---|\n| as | this |",
    author=Author("Doctor", "🩺"),
    buttons=(Button("A button", "doctor"),),
)
_RULES = "Check who may post, edit and delete, in the channel's and the workspace's settings."
_UNEXPECTED = "The bridge relies on this. Report it, with these lines."


async def try_live(adapter: ChatAdapter, api: SlackApi, room: RoomId, report: DoctorReport) -> None:
    thread, key = Thread("slack", room, None), uuid4().hex

    async def find(message: MessageId) -> None:
        if await adapter.find(thread, key) != message:
            raise Refused("It was not found by its metadata, so a post whose answer is lost would be doubled.")
        report.ok("The message was found again by its metadata.")

    async def fill(message: MessageId) -> None:
        longer = (replace(_MESSAGE, text=f"{_MESSAGE.text}\n\n{'filler ' * words}") for words in count(0, 20))
        *_, full = takewhile(lambda content: adapter.fullness(room, content) <= 1, longer)
        await adapter.edit(thread, message, full, key)
        report.ok(f"The message was edited to {len(full.text):,} characters, the size of a full reply.")

    async def delete(message: MessageId) -> None:
        await api.write("chat.delete", {"channel": room, "ts": message})
        report.ok("The message was deleted.")

    if message := await report.step("Posting", partial(adapter.send, thread, _MESSAGE, key), _RULES):
        try:
            report.ok("A message was posted, with a title, a table and a button.")
            await report.step("Finding the message", partial(find, message), _UNEXPECTED)
            await report.step("Editing", partial(fill, message), _RULES)
            await try_controls(api, Thread("slack", room, message), report)
        finally:
            with anyio.CancelScope(shield=True):
                await report.step("Deleting", partial(delete, message), f"Delete the message by hand. {_RULES}")
