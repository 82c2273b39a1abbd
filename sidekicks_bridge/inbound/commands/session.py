"""The `!session` command."""

from anyio.abc import TaskGroup

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code, code_block, shorten
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.inbound.sender_context import SenderContext
from sidekicks_bridge.language import Translator, UserFacingError
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.store.store import Store
from sidekicks_bridge.supervisor.keys import worktree_name
from sidekicks_bridge.turns.workplaces import ThreadWorkplaces
from sidekicks_bridge.workspace.phrases import GitPhrase


class SessionCommand:
    """Names a thread's branch, and the command that continues it in a terminal."""

    def __init__(
        self, workplaces: ThreadWorkplaces, store: Store, relay: Relay, say: Translator, tasks: TaskGroup
    ) -> None:
        self._workplaces = workplaces
        self._threads = store.threads
        self._pull_requests = store.pull_requests
        self._relay = relay
        self._say = say
        self._tasks = tasks
        self.handlers: dict[Verb, CommandHandler] = {Verb.SESSION: self._start}

    def _start(self, context: CommandContext) -> None:
        thread, agent = context.target_thread(), context.target_agent()
        if self._threads.session(thread, agent) is None:
            raise UserFacingError(GitPhrase.NO_SESSION, agent=code(f"@{agent}"))
        self._tasks.start_soon(self._post, context.source, thread, agent)

    async def _post(self, source: SenderContext, thread: Thread, agent: str) -> None:
        try:
            workplace = await self._workplaces.find(thread, agent, source.access.agents[agent], direct=source.direct)
            branch = await self._workplaces.branch(thread, workplace)
            lines = [self._say(GitPhrase.BRANCH, branch=code(shorten(branch, 200)))] if branch else []
        except UserFacingError as error:
            lines = [error.translated(self._say)]
        for row in self._pull_requests.of_thread(thread):
            if row.pushed:
                lines.append(self._say(GitPhrase.PUSHED_AS, branch=code(row.branch)))
        command = code_block(f"sidekicks-bridge attach {worktree_name(thread)} --agent {agent}")
        self._relay.say(source.thread, "\n".join([*lines, self._say(GitPhrase.ATTACH, command=command)]))
