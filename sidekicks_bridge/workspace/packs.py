"""Copies commits from one repository to another as a pack, so that neither one's git ever opens the other."""

from collections.abc import Iterable
from dataclasses import replace

from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.runtimes.run import CommandOutput
from sidekicks_bridge.workspace.git import LONG_TIMEOUT, Git
from sidekicks_bridge.workspace.phrases import GitPhrase

MAX_BYTES = 100_000_000

_UNPACK_BELOW = 100
"""As in `git fetch`: fewer objects are stored one by one, so that small packs do not pile up."""
_PACK = """
tip=$1; shift
known=$(git rev-list --no-walk --ignore-missing "$@" --)
printf '%s\\n' "$tip" --not $known | git pack-objects --revs --stdout --quiet
"""


async def make_pack(git: Git, tip: str, known: Iterable[str]) -> bytes:
    """Pack a commit and its history, for a repository that has the `known` commits. This one need not have them."""
    return whole(await git.script("pack-objects", _PACK, tip, *known, limit=MAX_BYTES))


async def store_pack(git: Git, pack: bytes) -> None:
    objects = int.from_bytes(pack[8:12])
    if objects:
        command = ("unpack-objects", "-q") if objects < _UNPACK_BELOW else ("index-pack", "--stdin")
        await replace(git, stdin=pack).run(*command, timeout=LONG_TIMEOUT)


def whole(output: CommandOutput) -> bytes:
    """Return the output of a command whose limit was `MAX_BYTES`."""
    if output.cut:
        raise UserFacingError(GitPhrase.TOO_LARGE, size=MAX_BYTES // 1_000_000)
    return output.data
