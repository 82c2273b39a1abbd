"""Commands that show or choose a thread's settings: `!model` and `!mode`."""

from sidekicks_bridge.agents.settings import Category
from sidekicks_bridge.chat.markdown import code, listed, shorten
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.sessions.capabilities import CapabilityCache
from sidekicks_bridge.store.threads import ThreadStore
from sidekicks_bridge.supervisor.supervisor import Supervisor


class SettingCommands:
    """Stores a thread's choice of model or mode. No mode can be chosen in which the agent may not ask."""

    def __init__(
        self, threads: ThreadStore, capabilities: CapabilityCache, supervisor: Supervisor, say: Translator
    ) -> None:
        self._threads = threads
        self._capabilities = capabilities
        self._supervisor = supervisor
        self._say = say
        self.handlers: dict[Verb, CommandHandler] = {Verb.MODEL: self._show_or_choose, Verb.MODE: self._show_or_choose}

    def _show_or_choose(self, context: CommandContext) -> str:
        thread, agent = context.target_thread(), context.target_agent()
        category: Category = "mode" if context.command.verb is Verb.MODE else "model"
        launch, mention = self._supervisor.launches[agent], code(f"@{agent}")
        offered = self._capabilities.of(agent).settings.get(category)
        if not offered:
            raise UserFacingError(Phrase.SETTING_UNKNOWN, agent=mention, setting=code(category))
        values = [value for value in offered.names if category == "model" or launch.allows_mode(value, offered.current)]
        wanted = context.command.argument
        if not wanted:
            configured = launch.home_mode if category == "mode" else launch.agent.settings.model
            current = self._threads.choices(thread, agent).get(category) or configured or offered.current
            return self._say(Phrase.SETTING_IS, agent=mention, current=code(current), values=listed(values))
        value = offered.value_for(wanted)
        if not value:
            unknown = code(shorten(wanted, 80))
            raise UserFacingError(Phrase.NO_SUCH_VALUE, setting=category, value=unknown, values=listed(values))
        if value not in values:
            raise UserFacingError(Phrase.MODE_UNSAFE, mode=code(value))
        self._threads.choose(thread, agent, category, value)
        context.audit(category, agent, value)
        return self._say(Phrase.SETTING_CHOSEN, agent=mention, value=code(value))
