"""Makes a room's repository, which borrows the operator's objects as `git clone --shared` does."""

import re
import secrets
from dataclasses import replace

import structlog

from sidekicks_bridge.workspace.folders import (
    HOME,
    delete_entry,
    folder_in,
    is_folder,
    made_in_home,
    read_text,
    replace_file,
)
from sidekicks_bridge.workspace.git import Git
from sidekicks_bridge.workspace.layout import WORKTREES
from sidekicks_bridge.workspace.operator_repository import OperatorRepository

NO_FILES = "sidekicks-no-files"
"""A mark in the git dir: the top folder holds no work, and its files are yet to be checked out in full."""
UNBORN_BRANCH = "sidekicks/unused"
"""HEAD's branch until then, so that no real branch counts as checked out."""

_DRAFT = "new-repository"
_COPIED_SETTINGS = re.compile(
    r"(user|author|committer)\.(name|email)"
    r"|remote\..+\.(url|pushurl|fetch|promisor|partialclonefilter|lfsurl)"
    r"|branch\.(?!sidekicks/).+\.(remote|merge)"
    r"|core\.(autocrlf|eol|safecrlf|excludesfile|attributesfile)"
    r"|filter\.lfs\.\w+|lfs\.(url|fetchinclude|fetchexclude)"
)

log = structlog.get_logger()


def has_repository(git: Git) -> bool:
    """Blocks."""
    with folder_in(git.runtime, git.top) as top:
        if not is_folder(top, ".git"):
            return False
        with top.enter(".git") as git_dir:
            return git_dir.look("HEAD") is not None


async def make_repository(git: Git, operator: OperatorRepository) -> None:
    """Make it under another name and then rename it, so that a `.git` is always whole. It has no refs yet."""
    listing = await operator.git.text("config", "--local", "--includes", "-z", "--list")
    entries = (entry.partition("\n") for entry in listing.split("\0") if entry)
    settings = [(key, value if has_value else "true") for key, has_value, value in entries]
    await git.runtime.do_long(_delete_draft, git)
    variables = {
        "GIT_DIR": str(git.top / HOME / _DRAFT),
        "GIT_DEFAULT_HASH": dict(settings).get("extensions.objectformat", "sha1"),
        "GIT_DEFAULT_REF_FORMAT": dict(settings).get("extensions.refstorage", "files"),
    }
    draft = replace(git, overrides=variables)
    await draft.text("init", "--quiet", "--template=")
    await draft.text("symbolic-ref", "HEAD", f"refs/heads/{UNBORN_BRANCH}")
    await git.runtime.do(_fill_draft, git, operator, settings)
    await git.runtime.do(_put_draft_in_place, git)
    log.info("room's repository made", path=str(git.top))


def _delete_draft(git: Git) -> None:
    with made_in_home(git.runtime, git.top) as home:
        delete_entry(home, _DRAFT)


def _fill_draft(git: Git, operator: OperatorRepository, settings: list[tuple[str, str]]) -> None:
    copied = "".join(_as_config(key, value) for key, value in settings if _COPIED_SETTINGS.fullmatch(key))
    with made_in_home(git.runtime, git.top, _DRAFT) as draft:
        # `init` notes the work tree, since the git dir is not yet in its usual place.
        initial = re.sub(r"(?m)^\s*worktree = .*\n", "", read_text(draft, "config"))
        replace_file(draft, "config", initial + copied)
        with draft.enter("objects", "info", make=True) as folder:
            replace_file(folder, "alternates", f"{operator.info.require_repository().common_dir / 'objects'}\n")
        with draft.enter("info", make=True) as folder:
            for name in ("exclude", "attributes"):
                replace_file(folder, name, operator.read_file(f"info/{name}"))


def _put_draft_in_place(git: Git) -> None:
    with folder_in(git.runtime, git.top) as top, top.enter(HOME) as home:
        if top.look(".git"):
            with home.enter(WORKTREES, make=True) as kept:
                top.rename(".git", kept, f"git.kept-{secrets.token_hex(4)}")
        if top.names() == [HOME]:  # Otherwise an agent has broken the repository, and the files are its work.
            with home.enter(_DRAFT) as draft:
                replace_file(draft, NO_FILES, "")
        home.rename(_DRAFT, top, ".git")


def _as_config(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, _, name = rest.rpartition(".")
    header = f"{section} {_quoted(subsection)}" if subsection else section
    return f"[{header}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
