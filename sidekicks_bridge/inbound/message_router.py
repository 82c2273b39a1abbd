"""Works out which thread a message belongs to, and whom it is for, from the stored state alone."""

from collections.abc import Callable

from sidekicks_bridge.chat.events import Click, Message, Moved, Reaction, Thread, Unreadable, UserId
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.inbound.sender_context import SenderContext
from sidekicks_bridge.rooms.access import UserAccess
from sidekicks_bridge.rooms.bindings import RoomBindings
from sidekicks_bridge.routing.access import Role
from sidekicks_bridge.routing.commands import ChatCommand
from sidekicks_bridge.routing.mentions import parse_mentions
from sidekicks_bridge.routing.near_misses import is_name_of, near_misses
from sidekicks_bridge.routing.route import AgentRequest, RoutingContext, route
from sidekicks_bridge.store.inbox import InboxEvent
from sidekicks_bridge.store.posts import SentMessage
from sidekicks_bridge.store.store import Store


class MessageRouter:
    """Applies the pure rules of `routing` to a thread's stored state. It never calls the platform."""

    def __init__(self, platform: str, config: LiveConfig, store: Store, bindings: RoomBindings) -> None:
        self._platform = platform
        self._config = config
        self._store = store
        self._bindings = bindings

    def thread_of(self, event: Message | Click | Reaction | Unreadable, *, direct: bool) -> Thread:
        """A reply, click or reaction to one of the bridge's messages belongs to that message's thread."""
        if isinstance(event, Click | Reaction):
            origin = self._store.posts.origin(event.room, event.id)
            root = event.root if isinstance(event, Click) else None
            return origin.thread if origin else Thread(self._platform, event.room, root)
        if event.root:
            return Thread(self._platform, event.room, event.root)
        if isinstance(event, Message) and (origin := self._replied_to(event)):
            return origin.thread
        is_group = isinstance(event, Message) and event.group
        return Thread(self._platform, event.room, None if direct and not is_group else event.id)

    def command_in(self, message: Message) -> ChatCommand | None:
        intent = route(message, RoutingContext(agents=self._config.current.agents, invited=()))
        return intent if isinstance(intent, ChatCommand) else None

    def is_chatter(self, message: Message, *, direct: bool) -> bool:
        """Return whether the message is talk among people, whoever its sender turns out to be."""
        return message.from_bot or self.route(message, UserAccess(Role.USER), direct=direct) is None

    def names_an_agent(self, message: Message) -> bool:
        """Return whether the message mentions an agent or the bot, and is no command."""
        address = parse_mentions(message.text, self._config.current.agents)
        return bool(address.agents or address.bot) and self.command_in(message) is None

    def misspelt_agents(self, message: Message, name_of: Callable[[UserId, str], str]) -> list[str]:
        """Return the agents that the `@name` which opens the message may be a slip for, unless it is a person's name.

        `name_of` is given a person's id and stored name, and returns the name that is known without a call.
        """
        if message.from_bot or message.mentions_others or not message.text.lstrip().startswith("@"):
            return []
        agents = self._config.current.agents
        name = parse_mentions(message.text, agents).other
        similar = near_misses(name, agents) if name else []
        if not similar:
            return []
        settings = self._config.platform(self._platform)
        listed = [(UserId(user), "") for user in (*settings.users, *settings.admins)]
        people = [*listed, *self._store.transcript.recent_people(message.room)]
        names = (known for user, stored in people for known in (user, name_of(user, stored)))
        return [] if is_name_of(name, names) else similar

    def route(self, message: Message, access: UserAccess, *, direct: bool) -> ChatCommand | AgentRequest | None:
        config = self._config.current
        origin = self._replied_to(message)
        state = self._store.threads.state(self.thread_of(message, direct=direct))
        invited = {name: config.agents[name].settings for name in access.agents if name in config.agents}
        context = RoutingContext(
            agents=config.agents,
            invited=list(invited),
            direct=direct and not message.group,
            strict=config.bridge.follow_up == "mention",
            thread_agent=(origin and origin.agent) or message.agent or state.agent,
            partner=state.partner,
            replies_to_bot=origin is not None,
            aliases={name: settings.aliases for name, settings in invited.items()},
            weak_aliases={name: settings.weak_aliases for name, settings in invited.items()},
        )
        return route(message, context)

    def source_of(self, message: Message, received: InboxEvent, access: UserAccess, direct: bool) -> SenderContext:
        thread = self.thread_of(message, direct=direct)
        origin = self._replied_to(message)
        return SenderContext(
            sender=message.sender,
            sender_name=message.sender_name,
            at=received.at - message.age,
            sent=received.arrived - message.age,
            thread=thread,
            access=access,
            channel=self._bindings.known_channel(message.room),
            direct=direct,
            outside_threads=thread.root == message.id,
            card=message.reply_to if origin and not origin.agent else None,
        )

    def keep_as_context(self, raw: Message, role: Role | None, *, direct: bool) -> None:
        """Store chatter as the adapter gave it. Its sender and its names are looked up if it ever enters a prompt.

        Of a stranger, only a message that may begin a thread is kept. `role` is None if it is not known.
        """
        thread = self.thread_of(raw, direct=direct)
        if role is not Role.STRANGER or thread.root == raw.id:
            self._store.transcript.add_message(thread, raw, allowed=bool(role), raw=True, unaddressed=not raw.from_bot)
        state = self._store.threads.state(thread)
        if state.partner not in (None, raw.sender):
            self._store.threads.set_partner(thread, state.agent, None)

    def follow_move(self, event: Moved) -> None:
        """Give a room's binding, notes and routines to its replacement, unless that has a binding of its own."""
        if self._bindings.known_channel(event.room) and not self._bindings.known_channel(event.to):
            self._store.notes.move(event.room, event.to)
            self._store.routines.move(self._platform, event.room, event.to)
        self._bindings.move(event.room, event.to)

    def _replied_to(self, message: Message) -> SentMessage | None:
        return self._store.posts.origin(message.room, message.reply_to) if message.reply_to else None
