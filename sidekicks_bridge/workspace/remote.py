"""Reads where the operator's repository fetches from and pushes to, and notices if an agent may have changed that."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.errors import both
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.branches import HEADS, ORIGIN, choose_default_branch, list_refs
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.info import read_workspace
from sidekicks_bridge.workspace.operator_repository import OperatorRepository
from sidekicks_bridge.workspace.phrases import GitPhrase

_ORIGIN_LINE = re.compile(r"^origin\t(.+) \((fetch|push)\)", re.MULTILINE)
_LOGIN = re.compile(r"^(https?://)[^/]*@")
_NAMES_A_HOST = re.compile(r"[^/]*:")


@dataclass(frozen=True, slots=True)
class RemoteUrls:
    """Origin's URLs, as they are written. They may hold a login, and are empty if there is no origin."""

    fetch: str = field(default="", repr=False)
    push: str = field(default="", repr=False)

    def __str__(self) -> str:
        return " ".join(dict.fromkeys(map(without_login, (self.fetch, self.push))))


@dataclass(frozen=True, slots=True)
class GitRemote:
    """Origin, as the operator's repository knows it."""

    urls: RemoteUrls
    default_branch: str
    tip: str | None
    """The default branch's commit on origin, when it was last fetched."""
    local_tip: str | None
    """The commit of the operator's own branch of that name."""

    @property
    def url(self) -> str:
        return without_login(self.urls.fetch)


def without_login(url: str) -> str:
    return _LOGIN.sub(r"\1", url)


async def origin_url(runtime: Runtime, folder: Path) -> str | None:
    """Return origin's URL without any login, or None if the folder is in no repository that has one."""
    with suppress(WorkspaceError):
        urls = await read_urls(OperatorRepository(runtime, await runtime.do(read_workspace, runtime, folder)))
        return without_login(urls.fetch) or None
    return None


async def read_urls(operator: OperatorRepository) -> RemoteUrls:
    top = operator.info.require_repository().top
    lines = _ORIGIN_LINE.findall(await operator.git.text("remote", "--verbose"))
    return RemoteUrls(**{use: url if _NAMES_A_HOST.match(url) else str(top / url) for url, use in reversed(lines)})


async def read_remote(operator: OperatorRepository) -> GitRemote | None:
    urls, refs = await both(read_urls(operator), list_refs(operator.git, HEADS, ORIGIN))
    if not urls.fetch:
        return None
    default = await choose_default_branch(operator.git, refs)
    name = default.name if default else "main"
    commits = {ref: found.object_id for ref, found in refs.items()}
    return GitRemote(urls, name, commits.get(ORIGIN + name), commits.get(HEADS + name))


@dataclass(frozen=True, slots=True)
class TrustedRemoteUrls:
    """Files on this machine that hold origin's URLs from before any agent could write the repository's configuration.

    Otherwise such an agent could have the bridge fetch any repository that the operator can read, or push to one.
    """

    files: tuple[Path, ...]

    def exists(self) -> bool:
        return all(file.exists() for file in self.files)

    def write(self, urls: RemoteUrls) -> None:
        for file in self.files:
            if not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(str(urls), errors="surrogateescape")

    def check(self, urls: RemoteUrls) -> None:
        recorded = {str(file): file.read_text(errors="surrogateescape") for file in self.files if file.exists()}
        if others := [file for file, text in recorded.items() if text != str(urls)]:
            raise UserFacingError(GitPhrase.REMOTE_CHANGED, url=code(str(urls)), record=", ".join(map(code, others)))
