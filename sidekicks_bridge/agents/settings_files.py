"""Reads an agent's own settings files as the agent sees them: in its runtime, with its HOME, inside its confinement."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sidekicks_bridge.chat.markdown import code
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.runtimes.run import CommandLimits, run
from sidekicks_bridge.runtimes.runtime import Runtime, RuntimeUnreachable

_LIMITS = CommandLimits(size=8 * 1024 * 1024, time=60)
# Only reading tells whether a file can be read: Landlock does not affect `test -r`.
_SCRIPT = """
show() {{
    for file do
        [ -f "$file" ] && text=$(command -p cat -- "$file") && printf '%s\\000%s\\000' "$file" "$text"
    done
}}
project() {{
    [ -z "$1" ] || project "${{1%/*}}"
    show {in_project}
}}
show {in_home}
project "$PWD"
exit 0
"""

_JSON_STRING = r'("[^"\\]*(?:\\.[^"\\]*)*")'
_COMMENT = re.compile(_JSON_STRING + r"|//[^\n]*|/\*(?s:.*?)\*/")
_TRAILING_COMMA = re.compile(_JSON_STRING + r"|,(?=\s*[]}])")
# OpenCode fills these in before it parses, so they may stand outside a string.
_BARE_VARIABLE = re.compile(_JSON_STRING + r"|(\{env:\w+\})")


async def read_settings_files(
    runtime: Runtime, cwd: Path, in_home: Sequence[str], in_project: Sequence[str]
) -> dict[str, str]:
    """Return the text of files by their paths, in the order in which agents apply them: the most specific last.

    `in_home` holds shell words, which may use the agent's variables. `in_project` holds globs, which are looked for
    in `cwd` and in every folder above it. Both go into a script, so they must be constants.
    """
    script = _SCRIPT.format(in_home=" ".join(in_home), in_project=" ".join(f'"$1"/{glob}' for glob in in_project))
    try:
        output = await run(runtime, ["/bin/sh", "-c", script], cwd, runtime.variables, _LIMITS)
    except RuntimeUnreachable:
        if runtime.place.entered_by_command:  # The agent's command may be what starts the container.
            return {}
        raise
    except TimeoutError:
        output = None
    if output is None or output.cut or output.status:
        raise UserFacingError(Phrase.SETTINGS_UNREADABLE, path=code(str(cwd)))
    parts = output.data.decode(errors="replace").split("\0")
    return dict(zip(parts[::2], parts[1::2], strict=False))


def parse_json_with_comments(text: str) -> Any:
    """Parse JSON as agents do, with comments and trailing commas. Raise ValueError if that fails."""
    try:
        return json.loads(text)
    except ValueError:
        text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
        text = _BARE_VARIABLE.sub(lambda found: found[1] or f'"{found[2]}"', text)
        text = _TRAILING_COMMA.sub(r"\1", text)
        return json.loads(text) if text.strip() else None


def json_object(value: Any) -> dict[str, Any]:
    """Return a copy of an object, which may still be text. Anything else counts as an empty one."""
    try:
        value = parse_json_with_comments(value.removeprefix("\ufeff")) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return {}
    return dict(value) if isinstance(value, dict) else {}
