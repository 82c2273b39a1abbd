"""The `matrix` section of `bridge.yaml`."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from sidekicks_bridge.config.fields import Secret, Token, matching, one_or_many
from sidekicks_bridge.config.model import ConfigModel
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


Prefix = Annotated[
    str,
    matching(r"[a-z][a-z0-9._-]{0,30}[._-]", "is not a prefix. Write lower-case letters and then _, . or -, like sk_"),
]


class AppserviceSettings(ConfigModel):
    """The application service through which each agent has an account of its own."""

    token: Token
    """The `as_token` of the file that `sidekicks-bridge registration` prints."""
    prefix: Prefix = "sk_"
    """Comes before an agent's name in its id, as in @sk_coder:example.org."""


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
    appservice: AppserviceSettings | None = None
    """Gives each agent its own account, and lifts the rate limit. The bot then needs no token or password."""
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
        if not (self.has_login or self.appservice):
            raise ValueError("has no way to log in. Add accessToken or password")
        return self

    @model_validator(mode="after")
    def _prefix_is_for_agents(self) -> Self:
        if self.appservice:
            start, end = f"@{self.appservice.prefix}", f":{self.server_name}"
            for user in (self.user, *self.admins, *self.users):
                if user.startswith(start) and user.endswith(end):
                    raise ValueError(f"has an appservice.prefix that also covers {user}. Choose another prefix")
        return self

    @property
    def has_login(self) -> bool:
        """Whether the bot has a token or a password of its own."""
        return bool(self.access_token or self.password)

    @property
    def server_name(self) -> str:
        return self.user.partition(":")[2]

    @property
    def named_servers(self) -> list[str]:
        """The servers of the configured people and rooms, other than the bot's."""
        names = (*self.admins, *self.users, *(room for rooms in self.rooms.values() for room in rooms))
        servers = (name.partition("?")[0].partition(":")[2] for name in names)
        return [server for server in dict.fromkeys(servers) if server not in ("", self.server_name)]
