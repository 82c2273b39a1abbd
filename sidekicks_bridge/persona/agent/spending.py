"""Counts tokens and cost, and enforces a role's hourly budget."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, field

from genai_prices import calc_price
from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from sidekicks_bridge.persona.agent.model_call import PersonaTurnError
from sidekicks_bridge.persona.agent.session import PersonaSession
from sidekicks_bridge.persona.agent.session_client import Json
from sidekicks_bridge.persona.agent.store import HOUR
from sidekicks_bridge.persona.definition import PersonaRole
from sidekicks_bridge.persona.endpoints import ModelEndpoint
from sidekicks_bridge.persona.providers import KEY_VARIABLES


@dataclass(slots=True)
class PersonaUsageMeter:
    """Counts the tokens and cost of one turn."""

    session: PersonaSession
    usage: RequestUsage = field(default_factory=RequestUsage)
    context_window: int = 0

    def refuse_if_spent(self, role: PersonaRole) -> None:
        """Raise `PersonaTurnError`, with the time to wait, if the role has used its hourly budget."""
        if not (role.tokens_per_hour or role.cost_per_hour):
            return
        tokens = 0
        cost = 0.0
        for at, more_tokens, more_cost in self.session.context.store.spent(role.name):
            tokens = tokens + more_tokens
            cost = cost + more_cost
            out_of_tokens = 0 < role.tokens_per_hour <= tokens
            out_of_money = 0 < role.cost_per_hour <= cost
            if out_of_tokens or out_of_money:
                budget = f"{role.tokens_per_hour} tokens" if out_of_tokens else f"{role.cost_per_hour:g} USD"
                wait = math.ceil((at + HOUR - time.time()) / 60)
                raise PersonaTurnError(f"{role.name} has used its hourly budget of {budget}. Try again in {wait} min.")

    def charge(self, role: PersonaRole, endpoint: ModelEndpoint, response: ModelResponse) -> None:
        session = self.session
        usage = response.usage
        cost = _price(endpoint, response)
        self.usage.input_tokens += usage.input_tokens
        self.usage.output_tokens += usage.output_tokens
        if role is session.lead_role:
            session.context_tokens = usage.total_tokens
            self.context_window = endpoint.model.context_window
        if cost is not None:
            session.cost = (session.cost or 0) + cost
        session.context.store.spend(role.name, usage.total_tokens, cost or 0)
        session.save()

    async def report(self) -> None:
        """Send ACP's `usage_update`. A context size of 0 means that it is not known."""
        session = self.session
        cost = {} if session.cost is None else {"cost": {"amount": round(session.cost, 10), "currency": "USD"}}
        await session.client.update("usage_update", used=session.context_tokens, size=self.context_window, **cost)

    def total(self) -> Json:
        usage = self.usage
        return {
            "totalTokens": usage.total_tokens,
            "inputTokens": usage.input_tokens,
            "outputTokens": usage.output_tokens,
        }


def _price(endpoint: ModelEndpoint, response: ModelResponse) -> float | None:
    """Return the cost by the registry's prices, else, for a built-in provider, by pydantic-ai's list."""
    info = endpoint.model
    usage = response.usage
    if info.input_cost_per_m is not None or info.output_cost_per_m is not None:
        # Routers list a negative price for "it depends".
        input_price = max(0, info.input_cost_per_m or 0)
        output_price = max(0, info.output_cost_per_m or 0)
        return (usage.input_tokens * input_price + usage.output_tokens * output_price) / 1e6
    if endpoint.provider in KEY_VARIABLES:
        with suppress(LookupError, ValueError):
            return float(calc_price(usage, info.id, provider_id=endpoint.provider).total_price)
    return None
