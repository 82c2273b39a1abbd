"""Any place that is entered through a tool: a container, a sandbox, a host, a pod or another account."""

import errno
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.runtimes import exec_commands
from sidekicks_bridge.runtimes.environment import OF_THE_MACHINE, matching
from sidekicks_bridge.runtimes.exec_commands import export_command, quote
from sidekicks_bridge.runtimes.process_tree import LocalProcessTree
from sidekicks_bridge.runtimes.runtime import ProcessSpec, RuntimeUnreachable, T, Ts
from sidekicks_bridge.runtimes.shell import PersistentShell, fail_with
from sidekicks_bridge.runtimes.shell_folder import ShellFolder, exists_test
from sidekicks_bridge.runtimes.shell_process_tree import ShellProcessTree

FLAGS = "SIDEKICKS_EXEC_FLAGS"
"""The variable from which an operator's launcher script takes the flags that forward the agent's variables."""


class ShellRuntime:
    """Runs programs and handles files in another place, through `sh` there."""

    def __init__(self, place: AgentLocation, offered: Mapping[str, str], variables: Mapping[str, str]) -> None:
        self.place = place
        self.variables = variables
        self._base = matching(offered, OF_THE_MACHINE) if place.shares_files else {}
        # A launcher that the operator wrote has the agent's variables, which may say which engine it talks to.
        for_tool = {**offered, **variables} if place.entered_by_command else offered
        self._env = exec_commands.tool_environment(place, for_tool)
        self.exec_command = exec_commands.exec_command(place, self._env.get("PATH"))
        self._shell = PersistentShell(place, self.exec_command, self._env)
        self._home: Path | None = None

    def command(self, argv: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> ProcessSpec:
        setup = f"cd {quote(cwd)} && {export_command({**self._base, **variables})}"
        return self._shell.spec_for(f"exec {' '.join(map(quote, argv))}", setup)

    def launcher(self, argv: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> ProcessSpec:
        """Return the operator's own command, to run on this machine. Its line gets the variables' names only."""
        flags = [word for name in exec_commands.forwarded_variables(variables) for word in ("-e", name)]
        env = {**self._env, **variables, FLAGS: " ".join(flags)}
        return ProcessSpec(exec_commands.with_flags(argv, self.place.name, flags), cwd, env)

    def tree(self, marker: str, pid: int | None = None) -> ShellProcessTree:
        return ShellProcessTree(self._shell, marker, LocalProcessTree(None, pid), own_sessions=self.place.shares_files)

    async def do(self, job: Callable[[*Ts], T], *args: *Ts) -> T:
        return await self._shell.in_thread(job, *args)

    do_long = do

    def check(self, cwd: Path, program: str) -> None:
        path = matching(self.variables_inside(self.variables), ["PATH"])
        needs = {
            "[ -r /proc/self/stat ]": "It has no /proc, without which its processes cannot be stopped. Use Linux.",
            **{f"command -v {tool}": f"{tool} is not found there. Install it." for tool in ("grep", "stat")},
            f"cd {quote(cwd)}": f"The folder {cwd} is missing or closed there. Create it, or set workspacePath.",
            f"{export_command(path)}; command -v {quote(program)}": (
                f"{program} is not found there. Install it, or give its absolute path."
            ),
        }
        tests = (f"{test} >/dev/null || {{ echo {quote(problem)}; exit; }}" for test, problem in needs.items())
        if problem := self._shell.run_script("; ".join(tests)):
            raise RuntimeUnreachable(self.place, problem.decode(errors="replace"))

    def variables_inside(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return what a program is given on top of the place's own environment."""
        if self.place.entered_by_command:
            return exec_commands.forwarded_variables(variables)
        return {**self._base, **variables}

    def output_of(self, argv: Sequence[str]) -> bytes:
        """Run a quick program with the place's own environment, and return what it prints. It blocks."""
        return self._shell.run_script(" ".join(map(quote, argv)))

    def home(self) -> Path:
        if self._home is None:
            self._home = self._path('printf "%s\\n" "${HOME:-/}"')
        return self._home

    def open(self, path: Path) -> ShellFolder:
        return ShellFolder(self._shell, path)

    def open_real(self, real: Path) -> ShellFolder:
        """Like `open`, for a path without links. The folder refuses to work if one is put in its way."""
        return ShellFolder(self._shell, real, is_real=True)

    def real(self, folder: Path) -> Path:
        problem = quote(f"The folder {folder} is missing or closed there.")
        fail = f"printf %s {problem} >&2; {fail_with(errno.ENOENT)}"
        return self._path(f"cd -P {quote(folder)} 2>/dev/null || {{ {fail}; }}; pwd -P")

    def first_existing(self, paths: Iterable[Path]) -> Path | None:
        words = " ".join(map(quote, paths))
        print_if_there = f"""if {exists_test('"$f"')}; then printf %s "$f"; exit; fi"""
        found = self._shell.run_script(f"for f in {words}; do {print_if_there}; done")
        return Path(os.fsdecode(found)) if found else None

    def new_temporary_folder(self) -> Path:
        return self._path("mktemp -d")

    def close(self) -> None:
        self._shell.close()

    def _path(self, script: str) -> Path:
        """Return the path that a script prints."""
        return Path(os.fsdecode(self._shell.run_script(script)).removesuffix("\n"))
