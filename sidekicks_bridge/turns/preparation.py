"""Gets the session, the attachments and the prompt ready for a turn that has its agent."""

from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

from sidekicks_bridge.agents.client import SessionSetup
from sidekicks_bridge.agents.session import AgentSession
from sidekicks_bridge.agents.updates import Json
from sidekicks_bridge.chat.port import ChatAdapter
from sidekicks_bridge.config.live import LiveConfig
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.rooms.channels import ChannelAgents
from sidekicks_bridge.routing.mentions import is_agent_command
from sidekicks_bridge.sessions.opening import SessionOpener
from sidekicks_bridge.sessions.tools import ToolSource
from sidekicks_bridge.store.threads import StoredSession
from sidekicks_bridge.store.turns import BACKGROUND, TurnRow
from sidekicks_bridge.supervisor.keys import files_name
from sidekicks_bridge.supervisor.supervisor import AgentLease
from sidekicks_bridge.turns.events import ProblemNoted
from sidekicks_bridge.turns.files import fetch_attachments, make_outbox
from sidekicks_bridge.turns.history import HistoryReader
from sidekicks_bridge.turns.prompt import (
    ThreadContext,
    write_briefing,
    write_new_instructions,
    write_notes,
    write_prompt,
)
from sidekicks_bridge.turns.room_reader import RoomReader
from sidekicks_bridge.turns.turn import Turn
from sidekicks_bridge.workspace.exchange import FileExchange

_RECENT_MESSAGES = 10


@dataclass(frozen=True, slots=True)
class PreparedPrompt:
    """A prompt, and the session and folders in which it is to run."""

    session: AgentSession
    stored_before: StoredSession
    """What the session has been told without this prompt."""
    stored: StoredSession
    """What to store once the prompt is sent."""
    prompt: list[Json]
    cwd: Path
    exchange: FileExchange


class PromptPreparer:
    """Opens a turn's session and writes its prompt."""

    def __init__(
        self,
        config: LiveConfig,
        sessions: SessionOpener,
        history: HistoryReader,
        room: RoomReader,
        tools: ToolSource,
        channels: ChannelAgents,
        adapter: ChatAdapter,
        mask: Masker,
    ) -> None:
        self._config = config
        self._sessions = sessions
        self._history = history
        self._room = room
        self._tools = tools
        self._channels = channels
        self._adapter = adapter
        self._mask = mask

    async def prepare(self, turn: Turn, lease: AgentLease, cwd: Path, files: Path, channel: str) -> PreparedPrompt:
        """`files` is the folder below which the thread's inbox and outbox lie."""
        row, launch = turn.row, lease.process.launch
        instructions = "" if launch.starts_with_instructions else launch.agent.settings.instructions
        servers, extra_folders = launch.agent.settings.mcp_servers, [] if files == cwd else [files]
        tools = self._tools.tools_for(turn.key, launch.agent)
        setup = SessionSetup(cwd, servers, instructions, self._memory_scope(row), extra_folders, tools)
        opened = await self._sessions.open(turn.key, lease, setup)
        if opened.replaces_lost:
            turn.emit(ProblemNoted(UserFacingError(Phrase.SESSION_LOST)))
        exchange = FileExchange(lease.process.runtime, files, files_name(row.thread, row.agent))
        outbox = await make_outbox(exchange)

        if row.origin == BACKGROUND:
            return PreparedPrompt(opened.session, opened.stored, opened.stored, [], cwd, exchange)
        if not (row.handed_by or row.origin) and is_agent_command(row.prompt):
            opened.session.ran_command = True
            command = [self._text_block(row.prompt)]
            return PreparedPrompt(opened.session, opened.stored, opened.stored, command, cwd, exchange)

        briefing = self._briefing(lease, channel, outbox, "" if lease.client.takes_system_prompt else instructions)
        news, told = await self._news(row, briefing, launch.agent.settings.instructions, opened.stored.briefing)
        context = await self._history.context_for(row, opened.stored.seen)
        if opened.stored.seen is None and launch.agent.settings.chat_tools and not opened.session.tools:
            context = await self._with_recent_messages(row, context)
        attachments = await fetch_attachments(context, self._adapter, lease.client, exchange)
        for problem in attachments.problems:
            turn.emit(ProblemNoted(problem))
        preface = "\n\n".join(filter(None, (news, turn.terminal_note)))
        text = write_prompt(row, context.masked(self._mask), preface, attachments.lines)
        stored = replace(opened.stored, seen=context.covers, briefing=told)
        prompt = [*attachments.blocks, self._text_block(text)]
        return PreparedPrompt(opened.session, opened.stored, stored, prompt, cwd, exchange)

    async def _news(self, row: TurnRow, briefing: str, instructions: str, told: str) -> tuple[str, str]:
        """Return what the session has not been told of the chat, its instructions and the notes, and their digests.

        `told` holds the digests so far. Agents keep the system prompt with which a session began, so a change of
        instructions goes into the prompt.
        """
        notes = await self._room.notes(row)
        old_briefing, old_instructions, old_notes, *_ = [*told.split(" "), "", ""]
        new_instructions = _digest(instructions) if instructions else ""
        new_notes = _digest(repr(notes)) if notes else ""
        parts = []
        if _digest(briefing) != old_briefing:
            parts.append(briefing)
        if told and new_instructions != old_instructions:
            parts.append(write_new_instructions(instructions))
        if new_notes != old_notes:
            parts.append(write_notes(notes, have_changed=bool(old_notes)))
        return "\n\n".join(parts), f"{_digest(briefing)} {new_instructions} {new_notes}"

    async def _with_recent_messages(self, row: TurnRow, context: ThreadContext) -> ThreadContext:
        """A direct message's running conversation gets none: it is the room, and `!new` has cut it."""
        if row.thread.root is None:
            return context
        page = await self._room.search(row, [], _RECENT_MESSAGES, row.entry)
        shown = {entry.message for entry in (*context.lead_up, context.replied_to) if entry}
        recent = [entry for entry in page.entries if entry.thread != row.thread and entry.message not in shown]
        return replace(context, recent=recent[::-1])

    def _briefing(self, lease: AgentLease, channel: str, outbox: Path | None, instructions: str) -> str:
        config, agent = self._config.current, lease.process.launch.agent
        others = [config.agents[name] for name in self._channels.agents(channel) if name != agent.name]
        if not config.bridge.max_handoffs:
            others = []
        has_forge = bool(config.bridge.forges)
        return write_briefing(agent, config.channels[channel], others, outbox, instructions, has_forge=has_forge)

    def _memory_scope(self, row: TurnRow) -> str:
        """Name the memory that a persona uses. Two agents, or two bridges, may serve the same persona."""
        place = f"{'direct' if row.direct else 'room'} {row.thread.platform} {row.thread.room}"
        return f"{_digest(str(self._config.current.state_dir))} {row.agent} {place}"

    def _text_block(self, text: str) -> Json:
        return {"type": "text", "text": self._mask(text)}


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]
