"""Sets up the confinement, and then becomes the confined program.

Its arguments are pairs of a name and a value, then `--`, then the program's command line.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` takes milliseconds to import.
import os
import sys

from .system import rules_with_system

BUBBLEWRAP, LANDLOCK, SEATBELT = "bubblewrap", "Landlock", "Seatbelt"
DEFERRED = "SIDEKICKS_INSIDE_"
"""The prefix of variables that take their own names only inside, since they could load code into the launcher."""
TICKET = "SIDEKICKS_NETWORK_TICKET"
"""The variable with the secret by which the bridge knows whose closed network it serves. The program lacks it."""

_POLICY = ("read", "write", "protected", "hidden", "untrusted")
_SETTINGS = ("backend", "tool", "abi", "bridge", "keep", "receiver", "port")
_NOT_STARTED, _NOT_FOUND = 126, 127


def is_left_out(variable: str) -> bool:
    """Whether a variable names folders of the operator's, which are out of reach inside."""
    return variable.startswith("XDG_") or variable in ("TMPDIR", "TMP", "TEMP")


def main(arguments: list[str]) -> None:
    end = arguments.index("--")
    options: dict[str, list[str]] = {name: [] for name in (*_POLICY, *_SETTINGS)}
    for at in range(0, end, 2):
        options[arguments[at]].append(arguments[at + 1])
    argv = arguments[end + 1 :]
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # Python ignores them, and the program would inherit that.
        _signal.signal(number, _signal.SIG_DFL)
    variables, deferred = _variables(options["keep"])
    start = {BUBBLEWRAP: _start_in_bubblewrap, LANDLOCK: _start_in_landlock, SEATBELT: _start_in_seatbelt}
    try:
        start[options["backend"][0]](options, argv, variables, deferred)
    except OSError as error:
        print(f"{argv[0]} cannot be started: {error.strerror}", file=sys.stderr)
        sys.exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_STARTED)


def _variables(kept: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Return the program's variables: the plain ones, and the deferred ones under their own names."""
    given = dict(os.environ)
    if sys.platform == "linux":  # Python may have added LC_CTYPE to its own.
        with open("/proc/self/environ", "rb") as file:
            entries = (os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0"))
            given = {name: value for name, _, value in entries if name}
    deferred = {name.removeprefix(DEFERRED): given.pop(name) for name in list(given) if name.startswith(DEFERRED)}
    return {name: value for name, value in given.items() if name in kept or not is_left_out(name)}, deferred


def _landlock_abi(options: dict[str, list[str]]) -> int:
    from .landlock import kernel_abi

    return min([kernel_abi(), *map(int, options["abi"])])


def _start_in_landlock(
    options: dict[str, list[str]], argv: list[str], variables: dict[str, str], deferred: dict[str, str]
) -> None:
    from .landlock import confine

    folders = variables.get("PATH", os.defpath).split(":")
    candidates = [argv[0]] if "/" in argv[0] else [os.path.join(folder, argv[0]) for folder in folders]
    confine(options, _landlock_abi(options), int(options["bridge"][0]))
    # Not `os.execvpe`: it imports a module, and this Python's library may be out of reach by now.
    errors = []
    for candidate in candidates:
        try:
            os.execve(candidate, argv, {**variables, **deferred})
        except OSError as error:
            errors.append(error)
    raise next((error for error in errors if os.path.exists(error.filename)), FileNotFoundError(2, os.strerror(2)))


def _start_in_bubblewrap(
    options: dict[str, list[str]], argv: list[str], variables: dict[str, str], deferred: dict[str, str]
) -> None:
    from .bubblewrap import bubblewrap_options, hand_over_pipes, hold_locks_outside
    from .landlock import restrict_scopes

    hold_locks_outside()
    rules, network = rules_with_system(options), []
    if options["receiver"]:
        from .network import close_network, sockets_in_read_only_folders

        if sockets := sockets_in_read_only_folders(rules):
            rules = rules_with_system({**options, "hidden": [*options["hidden"], *sockets]})
        network = close_network(options["receiver"][0], variables.pop(TICKET), [*map(int, options["port"])])
    if _has_terminal():
        from .seccomp import SeccompFilter

        seccomp = SeccompFilter()
        seccomp.refuse_terminal_input()
        seccomp.install()
    elif all(name.isascii() and name.isidentifier() for name in variables):  # `sh` would drop any other.
        argv = hand_over_pipes(argv)
    restrict_scopes(_landlock_abi(options))
    settings = [word for name, value in deferred.items() for word in ("--setenv", name, value)]
    tool = options["tool"][0]
    os.execve(tool, [tool, *bubblewrap_options(rules), *network, *settings, "--", *argv], variables)


def _start_in_seatbelt(
    options: dict[str, list[str]], argv: list[str], variables: dict[str, str], deferred: dict[str, str]
) -> None:
    from .seatbelt import seatbelt_profile

    if deferred:
        argv = ["/usr/bin/env", *(f"{name}={value}" for name, value in deferred.items()), *argv]
    tool = options["tool"][0]
    os.execve(tool, [tool, "-p", seatbelt_profile(rules_with_system(options)), "--", *argv], variables)


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True
