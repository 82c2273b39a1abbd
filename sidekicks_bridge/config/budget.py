"""The `budgets` of `bridge.yaml`: limits on turns or on reported cost."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from sidekicks_bridge.config.fields import Count, Text, matching
from sidekicks_bridge.config.model import ConfigModel

EACH = "*"

Scope = Literal["person", "channel", "agent"]
Period = Literal["day", "month"]

_SCOPES: tuple[Scope, ...] = ("person", "channel", "agent")


class BudgetSettings(ConfigModel):
    """What one person, channel or agent may use in a day or a month. With "*", each one has this much."""

    person: Text = ""
    """A user's id, or "*"."""
    channel: Text = ""
    """A channel's name, or "*"."""
    agent: Text = ""
    """An agent's name, or "*"."""
    turns: Count | None = None
    """The maximum number of turns."""
    cost: Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)] | None = None
    """The maximum cost, as agents report it."""
    currency: Annotated[str, matching("[A-Z]{3}", "is not a currency's code. Write three capitals: USD")] = "USD"
    """The currency of cost."""
    per: Period
    """A calendar day or month, in UTC."""

    @model_validator(mode="after")
    def _caps_one_subject(self) -> Self:
        if sum(bool(getattr(self, scope)) for scope in _SCOPES) != 1:
            raise ValueError("needs exactly one of person, channel and agent. Write a budget for each")
        if self.turns is None and self.cost is None:
            raise ValueError("caps nothing. Add turns or cost")
        if self.cost is None and "currency" in self.model_fields_set:
            raise ValueError("has a currency but no cost. Add cost, or remove currency")
        return self

    @property
    def scope(self) -> Scope:
        return next(scope for scope in _SCOPES if getattr(self, scope))

    @property
    def name(self) -> str:
        return self.person or self.channel or self.agent
