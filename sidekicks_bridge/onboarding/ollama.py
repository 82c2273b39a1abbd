"""Talks to a local Ollama.

Run as `python -m ... URL MODEL`, it unloads a model. `init` writes that command into configurations as an `afterStop`,
so this module must keep its name.
"""

import json
import sys
from http.client import HTTPException
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

_MAX_RESPONSE_BYTES = 1 << 22


def list_models(url: str) -> dict[str, bool] | None:
    """Return, for each model, whether it can chat and runs locally. Return None if no Ollama answers."""
    try:
        listed = _call(f"{url}/api/tags", timeout=2)["models"] or []
        return {model["name"]: not model.get("remote_host") and "embed" not in model["name"] for model in listed}
    except (OSError, HTTPException, ValueError, LookupError, TypeError, AttributeError):
        return None


def _call(url: str, body: object = None, *, timeout: float) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = Request(url, data, {"Content-Type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=timeout) as answer:
        return json.loads(answer.read(_MAX_RESPONSE_BYTES))


if __name__ == "__main__":
    try:
        _call(f"{sys.argv[1]}/api/generate", {"model": sys.argv[2], "keep_alive": 0, "stream": False}, timeout=20)
    except (OSError, HTTPException, ValueError) as error:
        sys.exit(f"Ollama did not unload {sys.argv[2]}: {error}")
