"""The `forges` section of `bridge.yaml`."""

from base64 import b64encode
from contextlib import suppress
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from sidekicks_bridge.config.duration import PositiveDuration
from sidekicks_bridge.config.fields import Text, Token
from sidekicks_bridge.config.model import ConfigModel

ForgeType = Literal["github", "gitlab", "gitea", "forgejo"]
PUBLIC_FORGES: dict[str, ForgeType] = {
    "github.com": "github",
    "gitlab.com": "gitlab",
    "gitea.com": "gitea",
    "codeberg.org": "forgejo",
}


def forge_url(url: str) -> str:
    """Return a forge's web address without its last slash, or raise `ValueError`."""
    parts = None
    with suppress(ValueError):
        # Reading the port raises ValueError if it is no number.
        parts = urlsplit(url) if urlsplit(url).port != 0 else None
    is_web_address = parts and parts.scheme in ("http", "https") and parts.hostname
    if not (parts and is_web_address) or parts.query or parts.fragment or not url.isprintable() or " " in url:
        raise ValueError("is not a forge's web address. Write it like https://github.com")
    if "@" in parts.netloc:
        raise ValueError("holds a user or a password. Give the address alone, and the token as token")
    is_public = parts.hostname in PUBLIC_FORGES
    if parts.hostname == "api.github.com" or parts.path.rstrip("/").endswith(("/api/v1", "/api/v3", "/api/v4")):
        raise ValueError("is the address of an API. Give the forge's web address, like https://github.com")
    if parts.path.endswith(".git") or (is_public and parts.path.strip("/")):
        raise ValueError("names a repository or an account. Give the forge's own address, like https://github.com")
    return url.rstrip("/")


class ForgeSettings(ConfigModel):
    """A server that hosts repositories, on which `!pr` opens pull requests."""

    type: ForgeType
    """What the server runs. GitHub Enterprise is github."""
    url: Annotated[Text, AfterValidator(forge_url)]
    """Its web address. A repository belongs to the forge whose host its remote names."""
    token: Token
    """An access token that may push and open pull requests. No agent gets it."""
    poll_interval: PositiveDuration = Field(default="30s", validate_default=True)
    """How often an open pull request is read. One on which nothing happens is read up to ten times less often."""

    @property
    def git_credentials(self) -> str:
        """The token as HTTP Basic credentials, in which form git sends it. They are as secret as the token."""
        user = "oauth2" if self.type == "gitlab" else "x-access-token"
        return b64encode(f"{user}:{self.token.get_secret_value()}".encode()).decode()


def _each_once(forges: list[ForgeSettings]) -> list[ForgeSettings]:
    if len({forge.url.lower() for forge in forges}) < len(forges):
        raise ValueError("has the same url twice, and only the first would be used. Remove one")
    return forges


ForgeList = Annotated[list[ForgeSettings], AfterValidator(_each_once)]
