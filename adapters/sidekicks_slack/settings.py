"""The `slack` section of `bridge.yaml`."""

from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from sidekicks_bridge.config.fields import Token, matching, one_or_many
from sidekicks_bridge.config.platforms import PlatformSettings

MEMBERS = "members"
_USER = "[UW][A-Z0-9]+"
_WHERE = "Copy the member ID from their profile"


def _not_starting(prefix: str, fault: str) -> AfterValidator:
    def validate(token: SecretStr) -> SecretStr:
        if token.get_secret_value().startswith(prefix):
            raise ValueError(fault)
        return token

    return AfterValidator(validate)


BotToken = Annotated[
    Token, _not_starting("xapp-", "is an app-level token. Give the bot token, which starts with xoxb-")
]
AppToken = Annotated[Token, _not_starting("xox", "is not an app-level token. Give the one that starts with xapp-")]
ApiUrl = Annotated[
    str,
    matching(r"https?://[^\s/?#@]+(?:/[^\s?#]*)?", "is not a plain http(s) URL. Write it like https://slack.com/api/"),
    AfterValidator(lambda url: url.rstrip("/") + "/"),
]
UserId = Annotated[str, matching(_USER, f"is not a Slack user id, such as U012AB3CD. {_WHERE}")]
UserPattern = Annotated[str, matching(f"{_USER}|{MEMBERS}", f"is not `members` or an id such as U012AB3CD. {_WHERE}")]
Room = Annotated[
    str, matching(r"[CG][A-Z0-9]+|#\S+", 'is not a channel. Write its id, such as C0123456789, or "#name"')
]
Rooms = Annotated[list[Room], one_or_many]


class SlackSettings(PlatformSettings):
    """The Slack app, who may use it, and where."""

    bot_token: BotToken
    """The app's bot token, xoxb-…"""
    app_token: AppToken
    """An app-level token with the scope connections:write, xapp-…"""
    api_url: ApiUrl = "https://slack.com/api/"
    """The Web API."""
    users: list[UserPattern] = Field(default=[])
    """Who may talk to agents: ids, or `members` for full members, without guests and outsiders. Empty means nobody."""
    admins: list[UserId] = Field(default=[])
    """The ids of those who manage the bridge. They are users too."""
    rooms: dict[str, Rooms] = Field(default={})
    """For each channel, a Slack channel's id or #name, or a list of them."""
    posts_per_second: float = Field(default=1, gt=0, le=1000)
    """New messages in one channel. The default is Slack's documented limit."""
    edits_per_minute: int = Field(default=50, ge=10, le=60_000)
    """Edits in the whole workspace. The default is Slack's documented limit."""
