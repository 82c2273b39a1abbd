"""Says in which folder and on which branch a request would act, where that matters to whoever answers."""

import re
from contextlib import suppress
from pathlib import Path

from sidekicks_bridge.agents.updates import ToolCall
from sidekicks_bridge.approvals.details import folder_of
from sidekicks_bridge.approvals.phrases import RequestPhrase
from sidekicks_bridge.approvals.rules import shell_command
from sidekicks_bridge.chat.markdown import code, shorten
from sidekicks_bridge.language import Translator, UserFacingError
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.layout import git_dirs, locate

_USES_GIT = re.compile(r"(?<![\w.-])(git|gh|glab)\s")
_BRANCH_PREFIX = "ref: refs/heads/"


class CallLocator:
    """Describes the place of one turn's calls."""

    def __init__(self, runtime: Runtime, cwd: Path, say: Translator, *, is_shared: bool) -> None:
        """`is_shared` means that `cwd` is the operator's own workspace, and not a checkout made for the agent."""
        self.cwd = cwd
        self._runtime = runtime
        self._say = say
        self._must_tell = is_shared

    async def describe(self, call: ToolCall) -> str:
        """Return a line for a git command, and for a turn's first change to a shared checkout. Else nothing."""
        command = shell_command(call)
        is_change = bool(command) or call.kind in ("edit", "delete", "move")
        if not (_USES_GIT.search(command) or (is_change and self._must_tell)):
            return ""
        self._must_tell = False
        folder = Path(folder_of(call, self.cwd))
        with suppress(OSError, ValueError, WorkspaceError, UserFacingError):
            if branch := await self._runtime.do(self._branch_in, folder):
                shown = code(shorten(folder.name, 80))
                return self._say(RequestPhrase.ON_BRANCH, folder=shown, branch=code(shorten(branch, 100)))
        return ""

    def _branch_in(self, folder: Path) -> str:
        found = locate(self._runtime, folder)
        if found is None:
            return ""
        with self._runtime.open(git_dirs(self._runtime, found[0])[0]) as git_dir:
            head = git_dir.line("HEAD")
        return head.removeprefix(_BRANCH_PREFIX) if head.startswith(_BRANCH_PREFIX) else head[:12]
