"""Replays a session's messages to a client that loads it."""

from base64 import b64encode
from uuid import uuid4

from pydantic_ai.messages import BinaryContent, ModelResponse

from sidekicks_bridge.persona.agent.history import contents, is_prompt
from sidekicks_bridge.persona.agent.session import PersonaSession


async def replay(session: PersonaSession) -> None:
    client = session.client
    for message in session.stored_messages():
        name = uuid4().hex
        if isinstance(message, ModelResponse):
            if message.text:
                await client.say(message.text, messageId=name)
            for call in message.tool_calls:
                shown = {"toolCallId": uuid4().hex, "title": call.tool_name, "rawInput": call.args_as_dict()}
                await client.update("tool_call", **shown, status="completed")
        if not is_prompt(message):
            continue
        for item in contents(message):
            if isinstance(item, BinaryContent):
                image = {"type": "image", "data": b64encode(item.data).decode(), "mimeType": item.media_type}
                await client.update("user_message_chunk", content=image, messageId=name)
            else:
                await client.say(str(item), "user_message_chunk", messageId=name)
