"""The `triggers` section of `bridge.yaml`."""

from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from sidekicks_bridge.config.duration import PositiveDuration
from sidekicks_bridge.config.fields import Count, ShortText, Text, Token, matching, one_or_many
from sidekicks_bridge.config.model import ConfigModel
from sidekicks_bridge.config.status import long_enough

WebhookName = Annotated[str, matching(r"[A-Za-z0-9_-]{1,64}", "cannot be part of a URL. Use letters, digits, - and _")]


class TriggerSettings(ConfigModel):
    """Starts a turn on a message or a webhook, with its owner's rights."""

    room: Text
    """A room exactly as it is listed in a platform's rooms, or a channel that has one room."""
    sender: Text | None = Field(default=None, alias="from")
    """The id of the account whose messages in the room start a turn."""
    webhook: WebhookName | None = None
    """The NAME in POST /hooks/NAME, on the server of status.listen."""
    secret: Annotated[Token, AfterValidator(long_enough)] | None = None
    """The webhook's Bearer token, or the key of its X-Hub-Signature-256."""
    match: Annotated[list[Text], one_or_many] = Field(default=[])
    """Texts of which the message or the webhook's body must contain one, in the same case. Default: any event."""
    agent: Text
    """The agent that gets the prompt."""
    prompt: ShortText
    """What the agent is asked. It gets the event as a quotation."""
    owner: Text
    """The id, on the room's platform, of the person in whose name it runs."""
    max_turns: Count = 3
    """How many turns it starts within `per`. Further events are only counted."""
    per: PositiveDuration = Field(default="10m", validate_default=True)
    """The length of time to which maxTurns applies."""
    max_turns_per_day: Count = 20
    """How many turns it starts within 24 hours."""

    def matches(self, text: str) -> bool:
        return not self.match or any(words in text for words in self.match)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.sender is None) == (self.webhook is None):
            raise ValueError("needs either from or webhook. Give exactly one")
        if self.webhook and not self.secret:
            raise ValueError("has a webhook that anyone could call. Add secret: `openssl rand -hex 16` makes one")
        if self.secret and not self.webhook:
            raise ValueError("has a secret, which only a webhook uses. Remove it")
        return self


@dataclass(frozen=True, slots=True)
class ResolvedTrigger:
    """A trigger, with the platform and the room in which it runs."""

    key: str
    """A digest of the room, the source, `match` and the agent. Its stored events outlast a change of anything else."""
    platform: str
    room: str
    """The room as it is listed in the platform's `rooms`."""
    settings: TriggerSettings
