"""Counts tokens and cost, and holds them against a role's hourly budget."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field

from genai_prices import calc_price
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from sidekicks_bridge.persona.agent.link import Json
from sidekicks_bridge.persona.agent.request import Failure
from sidekicks_bridge.persona.agent.session import Session
from sidekicks_bridge.persona.agent.state import HOUR
from sidekicks_bridge.persona.definition import Role
from sidekicks_bridge.persona.endpoints import Endpoint
from sidekicks_bridge.persona.providers import KEY_VARIABLES


@dataclass(slots=True)
class Meter:
    """Of one turn."""

    session: Session
    usage: RequestUsage = field(default_factory=RequestUsage)
    window: int = 0

    def refuse_if_spent(self, role: Role) -> None:
        if not (role.tokens_per_hour or role.cost_per_hour):
            return
        tokens, cost = 0, 0.0
        for at, more_tokens, more_cost in self.session.shared.state.spent(role.name):
            tokens, cost = tokens + more_tokens, cost + more_cost
            if tokens >= role.tokens_per_hour > 0 or cost >= role.cost_per_hour > 0:
                by_tokens = tokens >= role.tokens_per_hour > 0
                budget = f"{role.tokens_per_hour} tokens" if by_tokens else f"{role.cost_per_hour:g} USD"
                wait = math.ceil((at + HOUR - time.time()) / 60)
                raise Failure(f"{role.name} has used its hourly budget of {budget}. Try again in {wait} min.")

    def charge(self, role: Role, endpoint: Endpoint, response: ModelResponse) -> None:
        session, usage, cost = self.session, response.usage, _price(endpoint, response)
        self.usage.input_tokens += usage.input_tokens
        self.usage.output_tokens += usage.output_tokens
        if role is session.lead:
            session.context, self.window = usage.total_tokens, endpoint.model.context_window
        if cost is not None:
            session.cost = (session.cost or 0) + cost
        session.shared.state.spend(role.name, usage.total_tokens, cost or 0)
        session.save()

    async def report(self) -> None:
        """A size of 0 is one that is not known."""
        session = self.session
        cost = {} if session.cost is None else {"cost": {"amount": round(session.cost, 10), "currency": "USD"}}
        await session.link.update("usage_update", used=session.context, size=self.window, **cost)

    def total(self) -> Json:
        usage = self.usage
        return {
            "totalTokens": usage.total_tokens,
            "inputTokens": usage.input_tokens,
            "outputTokens": usage.output_tokens,
        }


def _price(endpoint: Endpoint, response: ModelResponse) -> float | None:
    """By the registry; else, for a built-in provider, by the list that comes with pydantic-ai."""
    facts, usage = endpoint.model, response.usage
    if facts.input_cost_per_m is not None or facts.output_cost_per_m is not None:
        # Routers list a negative price for "it depends".
        prices = (max(0, price or 0) for price in (facts.input_cost_per_m, facts.output_cost_per_m))
        return (usage.input_tokens * next(prices) + usage.output_tokens * next(prices)) / 1e6
    if endpoint.provider in KEY_VARIABLES:
        with suppress(LookupError, ValueError):
            return float(calc_price(usage, facts.id, provider_id=endpoint.provider).total_price)
    return None
