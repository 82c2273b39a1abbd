"""The `matrix` section of `bridge.yaml`."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from sidekicks_bridge.config.fields import Secret, Token, matching, one_or_many
from sidekicks_bridge.config.platforms import PlatformSettings

_SERVER = r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?"
_USER = rf"@(?!\*:)[^:\s]+:{_SERVER}"


Homeserver = Annotated[
    str,
    matching(
        rf"https?://{_SERVER}(?:/[^\s?#]*)?", "is not a plain http(s) URL. Write it like https://matrix.example.org"
    ),
    AfterValidator(lambda url: url.partition("/_matrix")[0].rstrip("/")),
]
UserId = Annotated[str, matching(_USER, 'is not one user\'s id. Write it like "@ana:example.org"')]
UserPattern = Annotated[
    str, matching(rf"{_USER}|\*:{_SERVER}", 'is not a user id or a server. Write "@ana:example.org" or "*:example.org"')
]
# Since room version 12 an id has no server part.
Room = Annotated[
    str, matching(rf"#[^:\s]+:{_SERVER}|!\S+", 'is not a room alias or id. Write "#dev:example.org" or "!id"')
]
Rooms = Annotated[list[Room], one_or_many]


class MatrixSettings(PlatformSettings):
    """The bot's Matrix account, who may use it, and where."""

    homeserver: Homeserver
    """The URL of the server's client API."""
    user: UserId
    """The bot's own id."""
    access_token: Token | None = None
    """The bot's token."""
    password: Secret | None = None
    """In place of a token. It is used once, then the device is kept."""
    users: list[UserPattern] = Field(default=[])
    """Who may talk to agents: ids, or *:server for everyone on a server. Empty means nobody."""
    admins: list[UserId] = Field(default=[])
    """The ids of those who manage the bridge. They are users too."""
    rooms: dict[str, Rooms] = Field(default={})
    """For each channel, a room's alias or id, or a list of them."""
    messages_per_second: float = Field(default=0.2, gt=0, le=1000)
    """The rate limit that the bridge assumes until it has learned the real one. The default is Synapse's."""

    @model_validator(mode="after")
    def _can_log_in(self) -> Self:
        if self.access_token is None and self.password is None:
            raise ValueError("has no way to log in. Add accessToken or password")
        return self
