"""Finds the forge and the repository that a git remote's URL names. Pure."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from sidekicks_bridge.config.forges import ForgeSettings

_SCP_STYLE = re.compile(r"(?:[^@/]+@)?(\[[^\]/]+\]|[^:/]+):(?!//)(.+)")
_SEGMENT = re.compile(r"(?!\.\.?$)[\w.+-]+", re.ASCII)
_SSH_ON_PORT_443 = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}


@dataclass(frozen=True, slots=True)
class RemoteAddress:
    """The parts of a remote's URL. It never holds the URL's user or password."""

    scheme: str
    host: str
    port: int | None
    path: tuple[str, ...]

    @property
    def is_web(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def likely_forge_url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        if not self.is_web:
            return f"https://{host}"
        return f"{self.scheme}://{host}:{self.port}" if self.port else f"{self.scheme}://{host}"


@dataclass(frozen=True, slots=True)
class RepositoryAddress:
    """A repository on a configured forge."""

    forge: ForgeSettings
    name: str
    """OWNER/NAME, with any subgroups between them."""

    @property
    def url(self) -> str:
        """Where git reaches it with the token, even if the operator's remote uses ssh."""
        return f"{self.forge.url}/{self.name}.git"


def parse_remote(url: str) -> RemoteAddress | None:
    """Return None for a local path, and for anything else that names no repository on a host."""
    if scp_style := _SCP_STYLE.fullmatch(url):
        url = f"ssh://{scp_style[1]}/{scp_style[2]}"
    try:
        parts = urlsplit(url)
        port = parts.port
    except ValueError:
        return None
    path = tuple(unquote(parts.path).strip("/").removesuffix(".git").split("/"))
    if not parts.hostname or len(path) < 2 or not all(map(_SEGMENT.fullmatch, path)):
        return None
    return RemoteAddress(parts.scheme, _SSH_ON_PORT_443.get(parts.hostname, parts.hostname), port, path)


def match_remote(url: str, forges: Sequence[ForgeSettings]) -> RepositoryAddress | None:
    """Return the repository that the remote names on the first forge that fits it."""
    remote = parse_remote(url)
    if remote is None:
        return None
    for forge in forges:
        path = _path_on(forge, remote)
        if len(path) == 2 or (len(path) > 2 and forge.type == "gitlab"):
            return RepositoryAddress(forge, "/".join(path))
    return None


def git_login(forges: Sequence[ForgeSettings], remote_url: str) -> tuple[str, str] | None:
    """Return the repository's web URL and the Authorization header for it, or None if no forge fits the remote."""
    address = match_remote(remote_url, forges)
    return (address.url, f"Basic {address.forge.git_credentials}") if address else None


def _path_on(forge: ForgeSettings, remote: RemoteAddress) -> tuple[str, ...]:
    site = urlsplit(forge.url)
    if site.hostname != remote.host:
        return ()
    if not remote.is_web:  # ssh has its own port, and knows nothing of the folder under which the site is served.
        return remote.path
    folder = tuple(filter(None, site.path.split("/")))
    is_same_site = _unusual(site.port) == _unusual(remote.port) and remote.path[: len(folder)] == folder
    return remote.path[len(folder) :] if is_same_site else ()


def _unusual(port: int | None) -> int | None:
    return None if port in (80, 443) else port
