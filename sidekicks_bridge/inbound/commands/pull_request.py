"""The `!pr` command."""

from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.pull_requests.approval import CommandSender
from sidekicks_bridge.pull_requests.phrases import PullRequestPhrase
from sidekicks_bridge.pull_requests.submitter import PullRequestSubmitter
from sidekicks_bridge.pull_requests.titles import MAX_TITLE
from sidekicks_bridge.routing.commands import Verb


class PullRequestCommand:
    """Hands `!pr [TITLE]` to the submitter, which works outside the event's transaction."""

    def __init__(self, submitter: PullRequestSubmitter) -> None:
        self._submitter = submitter
        self.handlers: dict[Verb, CommandHandler] = {Verb.PR: self._start}

    def _start(self, context: CommandContext) -> str | None:
        command, source = context.command, context.source
        if source.outside_threads:
            raise UserFacingError(Phrase.IN_A_THREAD)
        if len(command.argument) > MAX_TITLE:
            raise UserFacingError(PullRequestPhrase.TITLE_TOO_LONG, limit=MAX_TITLE)
        named = context.target_agent()  # It refuses a sender who may not use the thread's agent.
        channels = {named: source.access.agents[named]} if command.agents else source.access.agents
        context.audit("asked for a pull request", named)
        sender = CommandSender(source.sender, source.access.role)
        return self._submitter.request(source.thread, channels, command.argument, sender)
