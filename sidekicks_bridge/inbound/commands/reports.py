"""Commands that only report: `!help`, `!agents` and `!status`."""

from sidekicks_bridge.chat.markdown import code, listed, plain, shorten
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.sessions.capabilities import CapabilityCache
from sidekicks_bridge.supervisor.supervisor import Supervisor
from sidekicks_bridge.turns.events import TurnPhase
from sidekicks_bridge.turns.queue import TurnQueue

_AGENT_STATES = {None: Phrase.STATE_STOPPED, False: Phrase.STATE_IDLE, True: Phrase.STATE_BUSY}
_TURN_STATES = {
    TurnPhase.ASKING: Phrase.STATUS_ASKING,
    **dict.fromkeys((TurnPhase.RUNNING, TurnPhase.STOPPING, TurnPhase.COLLECTING), Phrase.STATUS_RUNNING),
}
_MAX_TURNS_LISTED = 30
_MAX_COMMANDS_LISTED = 200


class ReportCommands:
    """Tells people which commands and agents there are, and what is running."""

    def __init__(
        self,
        config: LiveConfig,
        turns: TurnQueue,
        capabilities: CapabilityCache,
        supervisor: Supervisor,
        say: Translator,
        mask: Masker,
    ) -> None:
        self._config = config
        self._turns = turns
        self._capabilities = capabilities
        self._supervisor = supervisor
        self._say = say
        self._mask = mask
        self.handlers: dict[Verb, CommandHandler] = {
            Verb.HELP: self._help,
            Verb.AGENTS: self._agents,
            Verb.STATUS: self._status,
        }

    def _help(self, context: CommandContext) -> str:
        access = context.source.access
        agent = context.command.argument.lower().removeprefix("@") or next(iter(context.command.agents), "")
        if agent and agent not in access.agents:
            raise UserFacingError(Phrase.NAME_ONE_OF, names=listed(access.agents))
        if agent:
            return self._commands_of(agent)
        text = self._say(Phrase.HELP, agent=next(iter(access.agents), "agent"))
        return f"{text}\n{self._say(Phrase.HELP_ADMINS)}" if access.role is Role.ADMIN else text

    def _commands_of(self, agent: str) -> str:
        commands = self._capabilities.of(agent).commands
        if not commands:
            return self._say(Phrase.NO_OWN_COMMANDS, agent=code(f"@{agent}"), example=code(f"!{agent}:…"))
        lines = [
            f"- {code(f'!{agent}:{name}')} {plain(shorten(self._mask(about), 100))}" for name, about in commands.items()
        ]
        return "\n".join([self._say(Phrase.OWN_COMMANDS, agent=code(f"@{agent}")), "", *lines[:_MAX_COMMANDS_LISTED]])

    def _agents(self, context: CommandContext) -> str:
        if not context.source.access.agents:
            raise UserFacingError(Phrase.NO_AGENTS)
        lines = [self._say(Phrase.AGENTS), ""]
        for name in context.source.access.agents:
            agent = self._config.current.agents[name]
            about = ": ".join(filter(None, (f"{agent.icon} {agent.title}", agent.description)))
            lines.append(f"- `@{name}` {plain(about)} ({self._say(_AGENT_STATES[self._supervisor.busy(name)])})")
        return "\n".join(lines)

    def _status(self, context: CommandContext) -> str:
        """List the thread's turns or, outside a thread, the room's. Of other rooms it gives only a count."""
        config, thread = self._config.current, context.source.thread
        everywhere = list(self._turns)
        turns = self._turns.open_in(thread)
        if context.source.outside_threads:
            turns = [turn for turn in everywhere if turn.row.thread.room == thread.room]
        lines = [
            self._say(
                _TURN_STATES.get(turn.phase, Phrase.STATUS_QUEUED),
                agent=code(f"@{turn.row.agent}"),
                who=plain(turn.row.requester_name),
            )
            for turn in turns[:_MAX_TURNS_LISTED]
        ]
        running = sum(self._supervisor.busy(agent) is not None for agent in config.agents)
        limit = config.sidekicks.limits.max_running_agents
        summary = self._say(Phrase.STATUS, running=running, limit=limit, count=len(everywhere))
        return "\n".join([*(lines or [self._say(Phrase.NOTHING_RUNNING)]), "", summary])
