"""A call to the Web API, and how it is refused."""

import json
import time
from dataclasses import dataclass, field


class Refusal(Exception):
    def __init__(self, error, why=None, retry_after=None, **more):
        super().__init__(error)
        self.error = error
        self.retry_after = retry_after
        self.body = {"ok": False, "error": error, **more}
        if why:
            self.body["response_metadata"] = {"messages": [f"[ERROR] {why}"]}


@dataclass
class Call:
    method: str
    params: dict
    time: float = field(default_factory=time.time)
    outcome: str = "pending"
    """`ok`, Slack's error, or the injected fault."""
    injected: bool = False
    answer: dict | None = None
    warnings: list = field(default_factory=list)

    def required(self, name):
        if not self.params.get(name):
            raise Refusal("invalid_arguments", f"missing required field: {name}")
        return self.params[name]

    def flag(self, name, default=False):
        return str(self.params.get(name, default)).lower() in ("1", "true")

    def structure(self, name, kind, error):
        """A list or an object, which a form carries as JSON text."""
        value = self.params.get(name)
        try:
            value = json.loads(value) if isinstance(value, str) else value
        except ValueError:
            raise Refusal(error) from None
        if value is not None and not isinstance(value, kind):
            raise Refusal(error)
        return value
