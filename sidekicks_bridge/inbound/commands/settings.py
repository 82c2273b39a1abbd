"""Commands that show or choose a thread's settings: `!model` and `!mode`."""

from sidekicks_bridge.agents.settings import Category
from sidekicks_bridge.chat.markdown import code, listed, shorten
from sidekicks_bridge.chat.outgoing import Button
from sidekicks_bridge.inbound.commands.context import CommandContext, CommandHandler
from sidekicks_bridge.language import Phrase, Translator, UserFacingError
from sidekicks_bridge.relay.relay import Relay
from sidekicks_bridge.routing.commands import ChatCommand, Verb
from sidekicks_bridge.sessions.capabilities import CapabilityCache
from sidekicks_bridge.store.threads import ThreadStore
from sidekicks_bridge.supervisor.supervisor import Supervisor

_MAX_BUTTONS = 15
_LONGEST_VALUE = 150


class SettingCommands:
    """Stores a thread's choice of model or mode. No mode can be chosen in which the agent may not ask."""

    def __init__(
        self, threads: ThreadStore, capabilities: CapabilityCache, supervisor: Supervisor, relay: Relay, say: Translator
    ) -> None:
        self._threads = threads
        self._capabilities = capabilities
        self._supervisor = supervisor
        self._relay = relay
        self._say = say
        self.handlers: dict[Verb, CommandHandler] = {Verb.MODEL: self._show_or_choose, Verb.MODE: self._show_or_choose}

    def _show_or_choose(self, context: CommandContext) -> str | None:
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
            answer = self._say(Phrase.SETTING_IS, agent=mention, current=code(current), values=listed(values))
            buttons = _buttons(context.command.verb, agent, values) if thread == context.source.thread else ()
            self._relay.say(context.source.thread, answer, buttons=buttons)
            return None
        value = offered.value_for(wanted)
        if not value:
            unknown = code(shorten(wanted, 80))
            raise UserFacingError(Phrase.NO_SUCH_VALUE, setting=category, value=unknown, values=listed(values))
        if value not in values:
            raise UserFacingError(Phrase.MODE_UNSAFE, mode=code(value))
        self._threads.choose(thread, agent, category, value)
        context.audit(category, agent, value)
        # For the whole thread, even after a click, whose answers are private.
        self._relay.say(context.source.thread, self._say(Phrase.SETTING_CHOSEN, agent=mention, value=code(value)))
        return None


def _buttons(verb: Verb, agent: str, values: list[str]) -> tuple[Button, ...]:
    """Return a button for each value, or none if they are too many."""
    if len(values) > _MAX_BUTTONS or not all(0 < len(value) <= _LONGEST_VALUE for value in values):
        return ()
    return tuple(Button(value, ChatCommand(verb, value, (agent,)).as_value()) for value in values)
