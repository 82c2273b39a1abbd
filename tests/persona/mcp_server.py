"""A small MCP server on stdio that starts quickly. While the file `sick` exists, it fails to list its tools."""

import json
import os
import sys
from pathlib import Path


def result(method, params):
    if method == "initialize":
        info = {"name": "small", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list" and not Path("sick").exists():
        return {"tools": [{"name": "facts", "description": "Tells facts.", "inputSchema": {"type": "object"}}]}
    if method == "tools/call":
        facts = {"pid": os.getpid(), "argv": sys.argv[1:], "env": sorted(os.environ), "given": params.get("arguments")}
        return {"content": [{"type": "text", "text": json.dumps(facts)}], "isError": "fail" in facts["given"]}
    return None


if __name__ == "__main__":
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            found = result(request["method"], request.get("params"))
            outcome = {"result": found} if found else {"error": {"code": -32601, "message": "no"}}
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **outcome}), flush=True)
