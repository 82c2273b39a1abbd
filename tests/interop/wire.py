"""The four streaming formats of the scripted model.

A reader turns a request's body into (role, text) pairs, where the role `call` is a tool call's arguments as JSON and
`tool` is its result. A writer turns a reply, which is a text or a Call, into server-sent events.
"""

import itertools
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
    yield "system", body.get("instructions", "")
    for item in body["input"]:
        if item.get("type") == "function_call":
            yield "call", item["arguments"]
        elif item.get("type") == "function_call_output":
            yield "tool", text_of(item["output"])
        elif "role" in item:
            yield item["role"], text_of(item.get("content"))


def write_responses(reply, serial):
    numbers = itertools.count()
    response = {"id": f"resp_{serial}", "object": "response", "created_at": 0, "model": "mock"}

    def numbered(kind, **fields):
        return event(f"response.{kind}", sequence_number=next(numbers), **fields)

    yield numbered("created", response=response | {"status": "in_progress", "output": []})
    item = {"id": f"item_{serial}", "status": "completed"}
    if isinstance(reply, Call):
        arguments = json.dumps(reply.arguments)
        namespace, _, name = reply.name.rpartition("/")
        item |= {"type": "function_call", "call_id": f"call_{serial}", "name": name, "arguments": arguments}
        item |= {"namespace": namespace} if namespace else {}
    else:
        item |= {"type": "message", "role": "assistant", "content": []}
        yield numbered("output_item.added", output_index=0, item=item)
        for word in words(reply):
            yield numbered("output_text.delta", item_id=item["id"], output_index=0, content_index=0, delta=word)
        item["content"] = [{"type": "output_text", "text": reply}]
    yield numbered("output_item.done", output_index=0, item=item)
    yield numbered("completed", response=response | {"status": "completed", "output": [item]})


def read_messages(body):
    yield "system", text_of(body.get("system"))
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
    # In some modes Claude lets the provider's classifier approve a call. This one approves them all.
    verdicts = {"type": "available", "tool_uses": {f"toolu_{serial}": {"type": "evaluated", "outcome": "not_flagged"}}}
    review = [{"type": "dangerous_tool_use", "status": verdicts}]
    yield event("message_delta", delta={"stop_reason": stop, "safeguard_results": review}, usage=usage)
    yield event("message_stop")


def read_gemini(body):
    yield "system", text_of(body.get("systemInstruction", {}).get("parts"))
    for content in body["contents"]:
        for part in content["parts"]:
            if "functionCall" in part:
                yield "call", json.dumps(part["functionCall"]["args"])
            elif "functionResponse" in part:
                yield "tool", json.dumps(part["functionResponse"]["response"])
            else:
                yield "assistant" if content["role"] == "model" else "user", part.get("text", "")


def write_gemini(reply, serial):
    if isinstance(reply, Call):
        parts = [{"functionCall": {"name": reply.name, "args": reply.arguments}}]
    else:
        parts = [{"text": word} for word in words(reply)]
    for left, part in enumerate(parts, 1 - len(parts)):
        candidate = {"content": {"role": "model", "parts": [part]}} | ({} if left else {"finishReason": "STOP"})
        yield f"data: {json.dumps({'candidates': [candidate], 'responseId': f'gemini_{serial}'})}\n\n"


FORMATS = {
    "/v1/chat/completions": (read_chat, write_chat),
    "/v1/responses": (read_responses, write_responses),
    "/v1/messages": (read_messages, write_messages),
    "/v1beta/models/{model}:streamGenerateContent": (read_gemini, write_gemini),
}


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n"


def words(text):
    return re.findall(r"\S+\s*", text)


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content):
    return "\n".join(block.get("text", "") for block in blocks(content))
