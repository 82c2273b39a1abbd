"""Commands that act on a thread's turns and sessions."""

from collections.abc import Collection
from dataclasses import replace

from sidekicks_bridge.agents.settings import Category
from sidekicks_bridge.approvals.pending import RequestAnswer
from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.chat.markdown import code, listed, plain, shorten
from sidekicks_bridge.inbound.commands.context import CommandContext
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.routing.commands import Verb
from sidekicks_bridge.turns.prompt_run import TurnOutcome


def answer(scene: CommandContext) -> None:
    heard = scene.heard
    given = RequestAnswer(scene.command, heard.sender, heard.sender_name, heard.access.role, heard.at, heard.card)
    scene.turns.desk.answer(scene.target(), given)


def stop(scene: CommandContext) -> None:
    command, turns = scene.command, scene.turns.open_in(scene.target())
    if command.token:
        turns = [turn for turn in turns if str(turn.row.id) == command.token]
    if command.agents:
        turns = [turn for turn in turns if turn.row.agent in command.agents]
    if not turns:
        raise UserFacingError(Phrase.NOTHING_RUNNING)
    _refuse_closed(scene, {turn.row.agent for turn in turns if turn.row.requester != scene.heard.sender})
    for turn in turns:
        scene.audit("stopped", turn.row.agent)
        turn.stop(
            TurnOutcome("cancelled", scene.services.say(Phrase.STOPPED, who=plain(scene.heard.sender_name)), quiet=True)
        )


def retry(scene: CommandContext) -> None:
    """Whoever asks for it again becomes its requester."""
    store, heard = scene.services.store, scene.heard
    last = store.turns.to_retry(_idle_thread(scene), scene.command.agents or heard.access.agents.keys())
    if last is None:
        raise UserFacingError(Phrase.NOTHING_TO_RETRY)
    last.author = last.author or last.requester
    store.threads.set_partner(last.thread, last.agent, heard.sender)
    scene.audit("asked", last.agent, "retry")
    scene.turns.add(replace(last, requester=heard.sender, requester_name=heard.sender_name, chain=None, state="queued"))


def new(scene: CommandContext) -> str:
    store = scene.services.store
    _refuse_closed(
        scene, [agent for agent in scene.heard.access.closed if store.threads.session(scene.heard.thread, agent)]
    )
    for agent, session in store.threads.start_afresh(_idle_thread(scene), store.transcript.end()):
        scene.services.supervisor.close_session(agent, session)
    scene.audit("new session")
    return scene.services.say(Phrase.NEW_SESSION)


def choose(scene: CommandContext) -> str:
    """`!model` and `!mode`. No mode can be chosen in which the agent may not ask."""
    services, thread, agent, wanted = scene.services, scene.target(), scene.agent(), scene.command.argument
    category: Category = "mode" if scene.command.verb is Verb.MODE else "model"
    launch, name = services.supervisor.launches[agent], code(f"@{agent}")
    if not (offered := services.offers.of(agent).settings.get(category)):
        raise UserFacingError(Phrase.SETTING_UNKNOWN, agent=name, setting=code(category))
    values = [value for value in offered.names if category == "model" or launch.allows_mode(value, offered.current)]
    if not wanted:
        configured = launch.home_mode if category == "mode" else launch.agent.settings.model
        current = services.store.threads.choices(thread, agent).get(category) or configured or offered.current
        return services.say(Phrase.SETTING_IS, agent=name, current=code(current), values=listed(values))
    if not (value := offered.value_for(wanted)):
        raise UserFacingError(
            Phrase.NO_SUCH_VALUE, setting=category, value=code(shorten(wanted, 80)), values=listed(values)
        )
    if value not in values:
        raise UserFacingError(Phrase.MODE_UNSAFE, mode=code(value))
    services.store.threads.choose(thread, agent, category, value)
    scene.audit(category, agent, value)
    return services.say(Phrase.SETTING_CHOSEN, agent=name, value=code(value))


def _refuse_closed(scene: CommandContext, agents: Collection[str]) -> None:
    if closed := [f"@{agent}" for agent in agents if agent in scene.heard.access.closed]:
        raise UserFacingError(Phrase.NOT_YOUR_AGENT, agents=listed(closed))


def _idle_thread(scene: CommandContext) -> Thread:
    if scene.heard.outside_threads:
        raise UserFacingError(Phrase.IN_A_THREAD)
    if scene.turns.open_in(scene.heard.thread):
        raise UserFacingError(Phrase.STILL_RUNNING)
    return scene.heard.thread
