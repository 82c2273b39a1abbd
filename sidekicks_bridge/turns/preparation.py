"""Gets a session and a prompt ready for a turn that has its agent."""

from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from sidekicks_bridge.agents.client import SessionSetup
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.agents.updates import Json
from sidekicks_bridge.conversation.services import Services
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.rooms.connection import PlatformConnection
from sidekicks_bridge.routing.mentions import is_agent_command
from sidekicks_bridge.sessions.modes import apply_settings
from sidekicks_bridge.sessions.opening import open_session
from sidekicks_bridge.store.threads import StoredSession
from sidekicks_bridge.store.turns import TurnRow
from sidekicks_bridge.supervisor.supervisor import AgentLease
from sidekicks_bridge.turns.checkouts import key_of
from sidekicks_bridge.turns.files import pass_in
from sidekicks_bridge.turns.history import gather
from sidekicks_bridge.turns.prompt import write_briefing, write_prompt
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.exchange import FileExchange


@dataclass(frozen=True, slots=True)
class PreparedPrompt:
    session: AgentSession
    stored: StoredSession
    """What to store once the prompt is sent."""
    prompt: list[Json]
    exchange: FileExchange
    notes: list[UserFacingError]


async def prepare(
    turn: TurnRow, lease: AgentLease, cwd: Path, channel: str, chat: PlatformConnection, services: Services
) -> PreparedPrompt:
    launch, runtime, config = lease.process.launch, lease.process.runtime, services.config
    settings = launch.agent.settings
    place = f"direct {turn.thread.platform} {turn.thread.room}" if turn.direct else f"channel {channel}"
    scope = f"{_digest(str(config.state_dir))} {turn.agent} {place}"  # Two agents or bridges may serve one persona.
    instructions = "" if launch.starts_with_instructions else settings.instructions
    opened = await open_session(turn, lease, SessionSetup(cwd, settings.mcp_servers, instructions, scope), services)
    session, stored = opened.session, opened.stored
    services.supervisor.hold(lease, session.id)
    await apply_settings(session, launch, services.store.threads.choices(turn.thread, turn.agent))
    notes = [UserFacingError(Phrase.SESSION_LOST)] if opened.replaces_lost else []
    exchange, outbox = FileExchange(runtime, cwd, key_of(turn.thread, turn.agent)), None
    with suppress(WorkspaceError):  # In a folder that cannot be written to, there is no outbox.
        await runtime.do(exchange.prepare)
        outbox = exchange.outbox

    if not turn.handed_by and is_agent_command(turn.prompt):
        session.ran_command = True
        return PreparedPrompt(session, stored, [_text(services.mask(turn.prompt))], exchange, notes)

    others = [config.agents[name] for name in services.channels.agents(channel) if name != turn.agent]
    instructions = "" if lease.client.takes_system_prompt else instructions
    briefing = write_briefing(
        launch.agent, config.channels[channel], others if config.bridge.max_handoffs else [], outbox, instructions
    )
    digest = _digest(briefing)
    context = await gather(turn, stored.seen, chat, services.store)
    passed = await pass_in(context, chat, lease.client, exchange)
    text = write_prompt(turn, context, "" if digest == stored.briefing else briefing, passed.lines)
    stored = replace(stored, seen=context.covers, briefing=digest)
    return PreparedPrompt(
        session, stored, [*passed.blocks, _text(services.mask(text))], exchange, notes + passed.failures
    )


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
