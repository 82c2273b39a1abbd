"""Runs the standalone code in the place where an agent runs."""

import json
import zlib
from base64 import b64encode
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.runtimes.shell_runtime import ShellRuntime

T = TypeVar("T")

PYTHON_OPTIONS = ("-I", "-S", "-c")
_FOLDER = Path(__file__).parent
_LAUNCHER_MODULES = ("rules", "system", "kernel", "seccomp", "landlock", "bubblewrap", "network", "launcher")
_LOOKUP_MODULES = ("rules", "system", "toolchains", "installed", "system_info")
_LOAD_FROM_TEXT = """\
import sys
if sys.version_info < (3, 9):
    sys.exit("it is older than 3.9")
import binascii, zlib
for name, packed in {sources!r}:
    module = sys.modules[name] = type(sys)(name)
    module.__package__, module.__path__ = "standalone", []
    exec(zlib.decompress(binascii.a2b_base64(packed)), module.__dict__)
"""
_LAUNCH = "from standalone.launcher import main; main(sys.argv[1:])"
_LOOK_UP = """\
import json, os
from standalone.system_info import {function} as function
variables, *arguments = json.loads(sys.argv[1])
print(json.dumps(function({{**os.environ, **variables}}, *arguments)))
"""


def launcher_code(*, is_local: bool) -> str:
    """Return the Python program that runs the launcher."""
    if is_local:
        return f"import sys; sys.path.append({str(_FOLDER)!r}); {_LAUNCH}"
    return _loader(_LAUNCHER_MODULES) + _LAUNCH


def look_up(runtime: Runtime, function: Callable[..., T], variables: Mapping[str, str], *arguments: object) -> T:
    """Call a function of `standalone.system_info` in the runtime's place, with the variables that a program has there.

    It blocks. In another place it takes one round trip, and raises `OSError` if there is no suitable python3.
    """
    if not isinstance(runtime, ShellRuntime):
        return function(dict(runtime.command([], Path("/"), variables).env), *arguments)
    code = _loader(_LOOKUP_MODULES) + _LOOK_UP.format(function=function.__name__)
    request = json.dumps([runtime.variables_inside(variables), *arguments])
    return cast(T, json.loads(runtime.output_of(["python3", *PYTHON_OPTIONS, code, request])))


@cache
def _loader(modules: tuple[str, ...]) -> str:
    """Return Python code that defines these modules, which are listed after those that they import.

    They are compressed because the shell there reads its script one byte at a time.
    """
    sources = {f"standalone.{name}": (_FOLDER / "standalone" / f"{name}.py").read_bytes() for name in modules}
    packed = [(name, b64encode(zlib.compress(source))) for name, source in {"standalone": b"", **sources}.items()]
    return _LOAD_FROM_TEXT.format(sources=packed)
