"""The `sidekicks-agent` program. The model SDKs are imported only to serve."""

import gc
import io
import os
import re
import signal
import stat
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, NoReturn

from cyclopts import App, Parameter

from sidekicks_bridge.config.extras import how_to_install
from sidekicks_bridge.persona.options import PersonaOptions

_NO_CLIENT = (
    "This program speaks ACP through pipes: let the bridge or an editor start it. To try a persona, add --check."
)


def main() -> None:
    gc.disable()  # Imports make many objects and no garbage. Serving turns it on again.
    app = App(
        name="sidekicks-agent",
        version=lambda: version("sidekicks-bridge"),
        default_parameter=Parameter(negative=(), show_default=False),
    )
    app.default(_agent)
    app()


def _agent(
    path: Path,
    /,
    *,
    options: Annotated[PersonaOptions, Parameter(name="*")] = PersonaOptions(),  # noqa: B008
    check: bool = False,
) -> None:
    """Serve a Shell:B or LibreFang persona over ACP on stdio.

    Parameters
    ----------
    path
        A persona's file or folder, a forge.yaml, or the word assistant. With --check, also a whole registry.
    check
        List each persona with what is missing or unused. Exits 0 when every file could be read, else 2.
    """
    from sidekicks_bridge.config.problems import ConfigError

    try:
        if check:
            _check(path, options)
        else:
            _serve(path, options)
    except (ConfigError, ValueError) as error:
        _fail(error)


def _check(path: Path, options: PersonaOptions) -> None:
    from sidekicks_bridge.persona.check import check
    from sidekicks_bridge.persona.readers import find

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    lines, problems = check(find(path, options.registry), options, os.environ)
    if lines:
        print(_escape_controls("\n".join(lines)), flush=True)
    if problems:
        _fail("\n".join(map(str, problems)))


def _serve(path: Path, options: PersonaOptions) -> None:
    from sidekicks_bridge.persona.check import file_problems
    from sidekicks_bridge.persona.readers import find
    from sidekicks_bridge.persona.setup import set_up

    if not all(map(find_spec, ("pydantic_ai", "openai", "anthropic", "mcp", "markdownify"))):
        _fail(f"Serving a persona needs the `personas` extra: {how_to_install('personas')}")
    found = find(path, options.registry)
    if not found.personas:
        _fail("\n".join(map(str, found.problems)) or f"{path}: holds no agent and no hand")
    if len(found.personas) > 1:
        _fail(f"{path} holds several personas. Give the folder of one, such as {found.personas[0].path.parent}")
    setup = set_up(found.personas[0], options, dict(os.environ))
    for problem in file_problems(setup):
        print(_escape_controls(str(problem)), file=sys.stderr)
    stream_types = {stat.S_IFMT(os.fstat(stream).st_mode) for stream in (0, 1)}
    if not stream_types <= {stat.S_IFIFO, stat.S_IFSOCK}:
        _fail(_NO_CLIENT)

    from sidekicks_bridge.persona.agent.stdio import serve_stdio

    serve_stdio(setup)


def _escape_controls(text: str) -> str:
    """Escape control characters, so that a file's text cannot drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)


def _fail(reason: object) -> NoReturn:
    print(_escape_controls(str(reason)), file=sys.stderr)
    raise SystemExit(2)
