"""Prometheus counters and histograms. A label is a configured name or a fixed word, never a person or text."""

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)
_MAX_CURRENCIES = 8

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()


def _counter(name: str, about: str, *labels: str) -> Counter:
    return Counter(name, about, labels, namespace="sidekicks", registry=REGISTRY)


def _seconds(name: str, about: str) -> Histogram:
    return Histogram(name, about, ["agent"], "sidekicks", unit="seconds", registry=REGISTRY, buckets=_SECONDS)


TURNS = _counter("turns", "Turns that have ended.", "platform", "agent", "outcome")
APPROVALS = _counter("approvals", "Requests and questions put to people, once settled.", "agent", "outcome")
RATE_LIMITED = _counter("rate_limited", "Calls that a chat platform answered with 429.", "platform")
RELOADS = _counter("reloads", "Attempts to reload the configuration.", "outcome")
QUEUE_WAIT = _seconds("queue_wait", "From a turn's acceptance to its prompt.")
FIRST_WORDS = _seconds("first_words", "From a turn's acceptance until the chat has taken the first words of its reply.")
TURN_DURATION = _seconds("turn_duration", "From a turn's prompt to its end.")

_COST = _counter("cost", "Cost as agents report it.", "agent", "currency")
_currencies: set[str] = set()


def count_cost(agent: str, amount: float, currency: str) -> None:
    """Count a cost. An agent names the currency, so only the first few that look like a code become labels."""
    code = currency.strip().upper()
    if len(code) == 3 and code.isascii() and code.isalpha() and len(_currencies) < _MAX_CURRENCIES:
        _currencies.add(code)
    _COST.labels(agent, code if code in _currencies else "other").inc(amount)
