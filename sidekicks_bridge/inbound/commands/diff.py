"""The `!diff` command."""

import re

from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code_block
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.inbound.sender_context import SenderContext
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.relay.post import PostDraft
from sidekicks_bridge.relay.relay import MAX_FILE, Relay
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.turns.workplaces import ThreadWorkplaces
from sidekicks_bridge.workspace.diff import CheckoutDiff

_MAX_PATCH_SHOWN = 6000
_MAX_STAT_LINES = 40
_REDUNDANT_HEADER = re.compile(r"^diff --git .*\nindex .*\n(?=--- )", re.MULTILINE)
"""Lines that only repeat the file names below them."""


class DiffCommand:
    """Posts a thread's changes. Git runs in a task of its own, outside the event's transaction."""

    def __init__(self, workplaces: ThreadWorkplaces, relay: Relay, say: Translator, tasks: TaskGroup) -> None:
        self._workplaces = workplaces
        self._relay = relay
        self._say = say
        self._tasks = tasks
        self.handlers: dict[Verb, CommandHandler] = {Verb.DIFF: self._start}

    def _start(self, context: CommandContext) -> None:
        self._tasks.start_soon(self._post, context.source, context.target_thread(), context.target_agent())

    async def _post(self, source: SenderContext, thread: Thread, agent: str) -> None:
        try:
            workplace = await self._workplaces.find(thread, agent, source.access.agents[agent], direct=source.direct)
            diff = await self._workplaces.diff(thread, workplace, MAX_FILE, _MAX_PATCH_SHOWN)
            answer = self._describe(diff, source.thread)
        except UserFacingError as error:
            answer = error.translated(self._say)
        self._relay.say(source.thread, answer)

    def _describe(self, diff: CheckoutDiff | None, thread: Thread) -> str:
        """Return the patch if it is short. Else attach it, and return its summary."""
        if diff is None:
            return self._say(Phrase.NOT_GIT)
        if not diff.patch:
            return self._say(Phrase.NO_CHANGES)
        if len(diff.patch) <= _MAX_PATCH_SHOWN:
            return code_block(_REDUNDANT_HEADER.sub("", diff.patch), "diff")
        stat = "\n".join(diff.stat.splitlines()[-_MAX_STAT_LINES:])
        if not self._relay.upload(PostDraft(thread), "changes.diff", diff.patch.encode(errors="replace")):
            return code_block(stat)
        return f"{code_block(stat)}\n{self._say(Phrase.DIFF_CUT if diff.cut else Phrase.DIFF_ATTACHED)}"
