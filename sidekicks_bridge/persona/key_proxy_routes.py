"""Lets the bridge hold a confined persona's API keys."""

import json
from collections.abc import Mapping

ROUTES = "SIDEKICKS_AGENT_ROUTES"
"""The variable with a JSON object: for a model's URL, the bridge's URL that stands for it."""


def routed(url: str, environ: Mapping[str, str]) -> str:
    """Return where requests for this model's URL are sent."""
    return str(json.loads(environ.get(ROUTES) or "{}").get(url, url))
