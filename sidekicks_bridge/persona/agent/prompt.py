"""Handles `session/prompt`: runs a slash command, or the plugins' hooks and a turn."""

from base64 import b64decode
from collections.abc import Sequence

import anyio
from pydantic_ai.messages import BinaryContent, ModelResponse, TextPart, UserContent

from sidekicks_bridge.chat.markdown import well_formed
from sidekicks_bridge.persona import prerequisites
from sidekicks_bridge.persona.agent import hooks
from sidekicks_bridge.persona.agent.commands import CommandPrompt, commands_of
from sidekicks_bridge.persona.agent.instructions import missing_prerequisites
from sidekicks_bridge.persona.agent.session_client import Json
from sidekicks_bridge.persona.agent.turn import PersonaTurn


def read_blocks(blocks: Sequence[Json]) -> list[UserContent]:
    """Convert ACP's content blocks for the model. Raise `ValueError` if one cannot be decoded."""
    content: list[UserContent] = []
    for block in blocks:
        match block:
            case {"type": "text", "text": str(text)}:
                content.append(well_formed(text))
            case {"type": "resource", "resource": {"uri": uri, "text": str(text)}}:
                content.append(well_formed(f"The content of {uri}:\n{text}"))
            case {"data": str(data), "mimeType": str(mime)} | {
                "resource": {"blob": str(data), "mimeType": str(mime)}
            } if mime.startswith("image/"):
                content.append(BinaryContent(b64decode(data), media_type=mime))
            case {"type": "resource_link", "uri": str(uri)}:
                content.append(well_formed(f"A file is attached: {uri}"))
            case _:
                content.append(f"(An attachment is left out: {block.get('type')!r} cannot be read.)")
    if not content:
        raise ValueError("The prompt is empty")
    return content


async def handle_prompt(turn: PersonaTurn, content: list[UserContent]) -> str:
    """Answer a prompt, and return ACP's stop reason."""
    session = turn.session
    first = content[0]
    command = None
    if isinstance(first, str) and first.startswith("/"):
        name, *words = first.split(maxsplit=1)
        command = commands_of(session).get(name[1:])
    if command:
        outcome = await command.run(session, "".join(words).strip())
        if not isinstance(outcome, CommandPrompt):
            session.history.add_prompt(content)
            session.history.add(ModelResponse([TextPart(outcome)]))
            await session.client.say(outcome)
            return "end_turn"
        content = [outcome.text, *content[1:]]
    try:
        await _warn_of_missing_prerequisites(turn, content)
        turn.recalled = await hooks.ingest(session, "\n".join(item for item in content if isinstance(item, str)))
    except anyio.get_cancelled_exc_class():
        session.history.add_prompt(content)  # It is kept, as when the cancel comes later.
        raise
    session.history.add_prompt(content)
    stop = await turn.run(session.lead_role, session.history)
    await hooks.after_turn(session)
    return stop


async def _warn_of_missing_prerequisites(turn: PersonaTurn, content: list[UserContent]) -> None:
    session = turn.session
    context = turn.session.context
    for server in session.mcp_connections:
        await server.first_attempt_done.wait()
    first = (await session.endpoints_for(session.lead_role))[0]
    turn.missing = missing_prerequisites(session)
    for warning in (*prerequisites.unmet_needs(context.setup, first), *turn.missing):
        if (session.scope, warning) not in context.warned:
            context.warned.add((session.scope, warning))
            await turn.note("⚠️ " + warning.replace("\n", "  \n"))
    if first.model.lacks("vision") and any(isinstance(item, BinaryContent) for item in content):
        await turn.note(f"⚠️ The image is left out: {first.model.id} cannot see images.")
