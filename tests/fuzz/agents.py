"""What an agent writes to its stdout."""

import asyncio
import json

from hypothesis import strategies as st

from sidekicks_bridge.agents.transport import MAX_LINE, PipeTransport
from sidekicks_bridge.agents.updates import read_permission_request, read_update
from tests.fuzz.target import Target

NOISE = ["{", "}", "[", '"', ":", ",", '{"id"', '{"method"', '{"id":1}', '{"a":', "\\ud83d", "log ", "\n", "\ufeff"]
FIELDS = [
    *("sessionUpdate", "content", "type", "text", "resource", "uri", "data", "mimeType", "entries", "status", "cost"),
    *("amount", "currency", "toolCall", "options", "optionId", "locations", "path", "rawInput", "title"),
]
WORDS = ["agent_message_chunk", "tool_call", "plan", "usage_update", "text", "diff", "USD", "\ud83d", "é\u2028\n", ""]
JSON = st.recursive(
    st.sampled_from([None, True, 1, -1.5, 10**400, *WORDS]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=4),
    max_leaves=10,
)
KINDS = {
    "update": lambda number, value: {"method": "session/update", "params": {"n": number, "update": value}},
    "request": lambda number, value: {"id": number, "method": "ask", "params": {"toolCall": value, "options": value}},
    "result": lambda number, value: {"id": number, "result": value},
    "error": lambda number, value: {"id": number, "error": value or "failed"},
    "both": lambda number, value: {"id": number, "result": None, "error": {"data": value}},
}
BEFORE = st.lists(st.sampled_from(NOISE), max_size=6).map("".join)
LINE = st.tuples(BEFORE, st.sampled_from(list(KINDS)), JSON, st.booleans(), st.sampled_from(["\n", "\r\n"]))
LOOP = asyncio.new_event_loop()


async def heard(data):
    reader, messages = asyncio.StreamReader(MAX_LINE), []
    reader.feed_data(data)
    reader.feed_eof()
    transport = PipeTransport(reader, None, lambda params: messages.append({"id": params["n"], **params}))
    while message := await transport.receive():
        messages.append(message)
    return messages


def check(lines):
    data = ""
    for number, (noise, kind, value, version_first, end) in enumerate(lines):
        message, version = KINDS[kind](number, value), {"jsonrpc": "2.0"}
        data += noise + json.dumps(version | message if version_first else message | version) + end
    messages = LOOP.run_until_complete(heard(data.encode()))
    assert [message["id"] for message in messages] == list(range(len(lines))), "each once and in order"
    for message, (_, kind, *_) in zip(messages, lines, strict=True):
        assert ("result" in message) == (kind == "result"), "the SDK looks for an error only where there is no result"
        read_update(message.get("update"))
        repr(read_permission_request(message.get("params", {}))).encode()


def run(text):
    LOOP.run_until_complete(heard(text.encode()))


TARGETS = [Target("transport", st.lists(LINE, max_size=4), check, NOISE, run)]
