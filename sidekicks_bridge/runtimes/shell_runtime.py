"""Any place that is entered through a tool: a container, a sandbox, a host, a pod or another account."""

import errno
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.runtimes import exec_commands
from sidekicks_bridge.runtimes.environment import OF_THE_MACHINE, matching
from sidekicks_bridge.runtimes.exec_commands import quote
from sidekicks_bridge.runtimes.process_tree import LocalProcessTree
from sidekicks_bridge.runtimes.runtime import ProcessSpec, RuntimeUnreachable, T, Ts
from sidekicks_bridge.runtimes.shell import ERRNO, PersistentShell
from sidekicks_bridge.runtimes.shell_folder import ShellFolder, there
from sidekicks_bridge.runtimes.shell_process_tree import ShellProcessTree

FLAGS = "SIDEKICKS_EXEC_FLAGS"


class ShellRuntime:
    def __init__(self, place: AgentLocation, offered: Mapping[str, str], variables: Mapping[str, str]) -> None:
        self.place = place
        self.variables = variables
        self._base = matching(offered, OF_THE_MACHINE) if place.shares_files else {}
        # A launcher that the operator wrote has the agent's variables, which may say which engine it talks to.
        self._env = exec_commands.tool_environment(
            place, {**offered, **variables} if place.entered_by_command else offered
        )
        self.door = exec_commands.exec_command(place, self._env.get("PATH"))
        self._shell = PersistentShell(place, self.door, self._env)
        self._home: Path | None = None

    def command(self, argv: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> ProcessSpec:
        before = (
            f"{self._shell.same_machine()} && cd {quote(cwd)} && {exec_commands.exporting({**self._base, **variables})}"
        )
        return ProcessSpec(
            self.door, Path("/"), self._env, exec_commands.preamble(f"exec {' '.join(map(quote, argv))}", before)
        )

    def launcher(self, argv: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> ProcessSpec:
        """The operator's own way in, run on this machine. It is told only the names of the variables to hand on."""
        flags = exec_commands.forwarded(variables)
        return ProcessSpec(
            exec_commands.with_flags(argv, flags), cwd, {**self._env, **variables, FLAGS: " ".join(flags)}
        )

    def tree(self, marker: str, pid: int | None = None) -> ShellProcessTree:
        return ShellProcessTree(self._shell, marker, LocalProcessTree(None, pid), own_sessions=self.place.shares_files)

    async def do(self, job: Callable[[*Ts], T], *args: *Ts) -> T:
        return await self._shell.in_thread(job, *args)

    do_long = do

    def check(self, cwd: Path, program: str) -> None:
        path = {name: value for name, value in {**self._base, **self.variables}.items() if name == "PATH"}
        needs = {
            "[ -r /proc/self/stat ]": "It has no /proc, without which its processes cannot be stopped. Use Linux.",
            **{f"command -v {tool}": f"{tool} is not found there. Install it." for tool in ("grep", "stat")},
            f"cd {quote(cwd)}": f"The folder {cwd} is missing or closed there. Create it, or set workspacePath.",
            f"{exec_commands.exporting(path)}; command -v {quote(program)}": (
                f"{program} is not found there. Install it, or give its absolute path."
            ),
        }
        tests = (f"{test} >/dev/null || {{ echo {quote(problem)}; exit; }}" for test, problem in needs.items())
        if problem := self._shell.ask("; ".join(tests)):
            raise RuntimeUnreachable(self.place, problem.decode(errors="replace"))

    def variables_inside(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Return what a program is given on top of the place's own environment."""
        return {**self._base, **variables}

    def output_of(self, argv: Sequence[str]) -> bytes:
        """Run a quick program with the place's own environment, and return what it prints. It blocks."""
        return self._shell.ask(" ".join(map(quote, argv)))

    def home(self) -> Path:
        if self._home is None:
            self._home = self._path('printf "%s\\n" "${HOME:-/}"')
        return self._home

    def open(self, path: Path) -> ShellFolder:
        return ShellFolder(self._shell, path)

    def real(self, folder: Path) -> Path:
        missing = f"exit {ERRNO + errno.ENOENT}"
        return self._path(f"cd -P {quote(folder)} 2>/dev/null || {missing}; pwd -P")

    def first_existing(self, paths: Iterable[Path]) -> Path | None:
        words = " ".join(map(quote, paths))
        found = self._shell.ask(f"""for f in {words}; do if {there('"$f"')}; then printf %s "$f"; exit; fi; done""")
        return Path(os.fsdecode(found)) if found else None

    def new_temporary_folder(self) -> Path:
        return self._path("mktemp -d")

    def close(self) -> None:
        self._shell.close()

    def _path(self, script: str) -> Path:
        return Path(os.fsdecode(self._shell.ask(script)).removesuffix("\n"))
