"""The least MCP server on stdio. Its one tool, `touch`, makes the file that is named on the command line.

With a second name there, it answers only once that file exists.
"""

import json
import sys
import time
from pathlib import Path


def answer(method, params):
    if method == "initialize":
        info = {"name": "files", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": [{"name": "touch", "inputSchema": {"type": "object", "properties": {}}}]}
    if method == "tools/call":
        Path(sys.argv[1]).touch()
        while not all(Path(gate).exists() for gate in sys.argv[2:]):
            time.sleep(0.05)
        return {"content": [{"type": "text", "text": "done"}]}
    return {} if method == "ping" else None


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = answer(message["method"], message.get("params"))
            body = {"error": {"code": -32601, "message": "Method not found"}} if result is None else {"result": result}
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **body}), flush=True)
