"""A bare repository of the bridge's own, on its own machine. Only git in such a one talks to a remote.

No agent can write its configuration or hooks, and the token is only ever in that git's variables.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sidekicks_bridge.chat.markdown import code, code_block
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.runtimes.environment import matching
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.runtimes.run import CommandOutput
from sidekicks_bridge.workspace.branches import HEADS, ORIGIN, list_refs
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.git import LONG_TIMEOUT, Git
from sidekicks_bridge.workspace.phrases import GitPhrase
from sidekicks_bridge.workspace.remote import RemoteUrls, without_login

_FOR_CREDENTIALS = (
    *("SSH_AUTH_SOCK", "GIT_SSH*", "GIT_ASKPASS", "GIT_SSL_*", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_*SYSTEM"),
    *("DBUS_SESSION_BUS_ADDRESS", "KRB5*", "GH_*", "GCM_*"),
)
_CONFIG = """\
[core]
\trepositoryFormatVersion = 1
\tbare = true
\talternateRefsCommand = true
[extensions]
\tobjectFormat = {hash}
[http]
\tlowSpeedLimit = 1
\tlowSpeedTime = 60
"""
"""`alternateRefsCommand` keeps git from being started in the repository whose objects are borrowed."""
_CAUSES = {
    GitPhrase.PROTECTED: r"protected branch|is protected|creations being restricted",
    GitPhrase.NO_RIGHT: (
        r"error: 403|permission to \S+ denied|not allowed to|access to repository not granted|denied for writing"
        r"|repository (\S+ )?not found|could not be found or you|`workflows?` (scope|permission)"
    ),
    GitPhrase.BAD_CREDENTIALS: (
        r"error: 401|authentication failed|could not read (username|password)|permission denied \(|access denied"
    ),
    GitPhrase.REFUSED: r"\[remote rejected\]",
}
_BEHIND = re.compile(rb"^!\t.*\[rejected\]", re.MULTILINE)
_NOISE = re.compile(r"(hint:|To |Done$|remote:\s*$|error: failed to push some refs)")
_MAX_LINES = 8
_MAX_LINE = 500


@dataclass(frozen=True, slots=True)
class RemoteLogin:
    """Where git connects, and how it logs in."""

    urls: RemoteUrls
    authorization: str = field(default="", repr=False)
    """The value of that HTTP header. Without one, git uses the credentials of the bridge's account."""

    @property
    def variables(self) -> dict[str, str]:
        variables = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}
        if self.authorization:
            header = f"http.{self.urls.fetch}.extraHeader"
            settings = [
                (header, ""),
                (header, f"Authorization: {self.authorization}"),
                ("http.followRedirects", "false"),  # Git would send the header to wherever it is led.
                ("credential.helper", ""),  # A bad token must not fall back on the operator's own login.
            ]
            for index, (key, value) in enumerate(settings):
                variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
            variables |= {"GIT_CONFIG_COUNT": str(len(settings)), "GIT_ASKPASS": ""}
        return variables


class StagingRepository:
    """The repository at `path`. `environment` is the bridge's, without its secrets."""

    def __init__(self, path: Path, environment: Mapping[str, str], login: RemoteLogin) -> None:
        runtime = LocalRuntime(environment, matching(environment, _FOR_CREDENTIALS))
        self.git = Git(runtime, path, {"GIT_DIR": str(path)})
        self._path = path
        self._login = login

    def make(self, sample_commit: str, files: Mapping[str, str]) -> None:
        """Make it, with further files, for commits that are named like the sample."""
        config = _CONFIG.format(hash="sha256" if len(sample_commit) == 64 else "sha1")
        for folder in ("refs", "objects/info"):
            (self._path / folder).mkdir(parents=True, exist_ok=True)
        for name, text in {"config": config, "HEAD": f"ref: {HEADS}unused\n", **files}.items():
            if text:
                (self._path / name).write_text(text, errors="surrogateescape")

    async def fetch(self, *branches: str) -> list[str | None]:
        """Fetch branches, and return the commit of each, or None for one that the remote does not have."""
        # Unlike a name, a pattern may match nothing.
        patterns = (f"+{HEADS}{branch}*:{ORIGIN}{branch}*" for branch in branches)
        options = ("--quiet", "--prune", "--no-tags", "--no-recurse-submodules")
        output = await self._connect("fetch", options, self._login.urls.fetch, *patterns)
        if output.status:
            raise _failure(self._login.urls.fetch, output.complaint)
        refs = await list_refs(self.git, ORIGIN)
        return [refs[ORIGIN + branch].object_id if ORIGIN + branch in refs else None for branch in branches]

    async def push(self, commit: str, branch: str) -> bool:
        """Push without force. Return False if the remote's branch has commits that this one lacks."""
        options = ("--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
        output = await self._connect("push", options, self._login.urls.push, f"{commit}:{HEADS}{branch}")
        if output.status and not _BEHIND.search(output.data):
            raise _failure(self._login.urls.push, f"{output.complaint}\n{output.data.decode(errors='replace')}")
        return output.status == 0

    async def _connect(self, verb: str, options: tuple[str, ...], url: str, *refspecs: str) -> CommandOutput:
        git = replace(self.git, overrides={**self.git.overrides, **self._login.variables})
        try:
            return await git.run(verb, *options, "--", url, *refspecs, accept=(0, 1, 128), timeout=LONG_TIMEOUT)
        except WorkspaceError as error:
            raise _failure(url, str(error)) from error


def _failure(url: str, complaint: str) -> UserFacingError:
    """Name the cause of a failed fetch or push. No line is cut, since half a secret would not be masked."""
    lines = [line.strip() for line in complaint.splitlines() if line.strip() and not _NOISE.match(line)]
    detail = "\n".join([line for line in lines if len(line) <= _MAX_LINE][-_MAX_LINES:])
    causes = (phrase for phrase, pattern in _CAUSES.items() if re.search(pattern, complaint, re.IGNORECASE))
    return UserFacingError(next(causes, GitPhrase.UNREACHABLE), url=code(without_login(url)), detail=code_block(detail))
