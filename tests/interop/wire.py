"""The three streaming formats of the scripted model.

A reader turns a request's body into (role, text) pairs, where the role `call` is a tool call's arguments as JSON and
`tool` is its result. A writer turns a reply, which is a text or a Call, into server-sent events.
"""

import json
import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    name: str
    arguments: dict


def read_chat(body):
    for message in body["messages"]:
        yield message["role"], text_of(message.get("content"))
        for call in message.get("tool_calls") or []:
            yield "call", call["function"]["arguments"]


def write_chat(reply, serial):
    def chunk(delta, finish=None):
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        head = {"id": f"chat_{serial}", "object": "chat.completion.chunk", "created": 0, "model": "mock"}
        return f"data: {json.dumps(head | {'choices': choices})}\n\n"

    yield chunk({"role": "assistant"})
    if isinstance(reply, Call):
        function = {"name": reply.name, "arguments": json.dumps(reply.arguments)}
        yield chunk({"tool_calls": [{"index": 0, "id": f"call_{serial}", "type": "function", "function": function}]})
        yield chunk({}, "tool_calls")
    else:
        yield from (chunk({"content": word}) for word in words(reply))
        yield chunk({}, "stop")
    yield "data: [DONE]\n\n"


def read_responses(body):
    for item in body["input"]:
        if item.get("type") == "function_call":
            yield "call", item["arguments"]
        elif item.get("type") == "function_call_output":
            yield "tool", text_of(item["output"])
        elif "role" in item:
            yield item["role"], text_of(item.get("content"))


def write_responses(reply, serial):
    yield event("response.created", response={"id": f"resp_{serial}"})
    if isinstance(reply, Call):
        arguments = json.dumps(reply.arguments)
        item = {"type": "function_call", "call_id": f"call_{serial}", "name": reply.name, "arguments": arguments}
    else:
        item = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": []}
        yield event("response.output_item.added", output_index=0, item=item)
        for word in words(reply):
            yield event("response.output_text.delta", item_id=item["id"], output_index=0, content_index=0, delta=word)
        item["content"] = [{"type": "output_text", "text": reply}]
    yield event("response.output_item.done", output_index=0, item=item)
    yield event("response.completed", response={"id": f"resp_{serial}"})


def read_messages(body):
    for message in body["messages"]:
        for block in blocks(message["content"]):
            if block["type"] == "tool_use":
                yield "call", json.dumps(block["input"])
            elif block["type"] == "tool_result":
                yield "tool", text_of(block.get("content"))
            else:
                yield message["role"], block.get("text", "")


def write_messages(reply, serial):
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{serial}", "name": reply.name, "input": {}}
        deltas, stop = [{"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}], "tool_use"
    else:
        block = {"type": "text", "text": ""}
        deltas, stop = [{"type": "text_delta", "text": word} for word in words(reply)], "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    yield event("message_start", message=message | {"usage": usage})
    yield event("content_block_start", index=0, content_block=block)
    yield from (event("content_block_delta", index=0, delta=delta) for delta in deltas)
    yield event("content_block_stop", index=0)
    yield event("message_delta", delta={"stop_reason": stop}, usage=usage)
    yield event("message_stop")


FORMATS = {
    "/v1/chat/completions": (read_chat, write_chat),
    "/v1/responses": (read_responses, write_responses),
    "/v1/messages": (read_messages, write_messages),
}


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n"


def words(text):
    return re.findall(r"\S+\s*", text)


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content):
    return "\n".join(block.get("text", "") for block in blocks(content))
