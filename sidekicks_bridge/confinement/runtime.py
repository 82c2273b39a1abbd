"""A runtime whose programs and files are held to a policy."""

import errno
import os
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from sidekicks_bridge.confinement.backends import ConfinementBackend
from sidekicks_bridge.confinement.folder import ConfinedFolder, outside_policy
from sidekicks_bridge.confinement.network import ClosedNetwork
from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.confinement.standalone.rules import HIDDEN, PathRules, ancestors
from sidekicks_bridge.confinement.standalone.system import rules_with_system
from sidekicks_bridge.confinement.standalone.system_info import find_rules
from sidekicks_bridge.confinement.standalone_runner import look_up
from sidekicks_bridge.runtimes.process_tree import ProcessTree
from sidekicks_bridge.runtimes.runtime import ProcessSpec, Runtime, T, Ts
from sidekicks_bridge.runtimes.shell_runtime import ShellRuntime


class ConfinedRuntime:
    """Starts every command of `base` confined, with `variables` in place of the base's and the caller's."""

    def __init__(
        self,
        base: Runtime,
        backend: ConfinementBackend,
        policy: Policy,
        variables: Mapping[str, str],
        network: ClosedNetwork | None = None,
        replaced: Mapping[str, str] | None = None,
    ) -> None:
        """`replaced` are new values for the agent's own variables. Unlike `variables`, a caller can build on them."""
        self._replaced = replaced or {}
        self.network = network
        """None if its commands share the network of their place."""
        self.base = base
        self.backend = backend
        self.policy = policy
        self.place = base.place
        self._overrides = {**variables, **(network.variables() if network else {})}
        self.variables: Mapping[str, str] = {**base.variables, **self._replaced, **self._overrides}
        self._resolved: PathRules | None = None

    def command(self, argv: Sequence[str], cwd: Path, variables: Mapping[str, str]) -> ProcessSpec:
        changed = {name: value for name, value in variables.items() if value != self.base.variables.get(name)}
        variables = {**variables, **self._replaced, **changed}
        if isinstance(self.base, ShellRuntime):
            argv = self._inside(argv)
            variables = self.base.variables_inside(variables)
        spec = self.backend.command(self.base, self.policy, argv, cwd, variables, self._overrides, self.network)
        if self.place.kind == "local":
            _find_program(argv[0], cwd, spec.env)
        return spec

    def tree(self, marker: str, pid: int | None = None) -> ProcessTree:
        return self.base.tree(marker, pid)

    async def do(self, job: Callable[[*Ts], T], *args: *Ts) -> T:
        return await self.base.do(job, *args)

    async def do_long(self, job: Callable[[*Ts], T], *args: *Ts) -> T:
        return await self.base.do_long(job, *args)

    def check(self, cwd: Path, program: str) -> None:
        self.base.check(cwd, program)
        if self.place.kind == "local":
            found = _find_program(program, cwd, self.base.command([], cwd, self.variables).env)
            rules = rules_with_system(self.policy.as_strings())
            if all(rules.access(os.path.realpath(path)) == HIDDEN for path in found):
                raise outside_policy(found[0])

    def home(self) -> Path:
        return Path(self._overrides["HOME"]) if "HOME" in self._overrides else self.base.home()

    def open(self, path: Path) -> ConfinedFolder:
        real = self.real(path)
        if isinstance(self.base, ShellRuntime):
            return ConfinedFolder(self.base.open_real(real), real, self._rules, self.open)
        # An agent could swap any folder inside a grant for a link just now, so those are entered one by one.
        granted = [folder for folder in (str(real), *ancestors(str(real))) if folder in self._rules.rules]
        outermost = Path(granted[-1]) if granted else real
        with self.base.open(outermost) as top:
            return ConfinedFolder(top.enter(*real.relative_to(outermost).parts), real, self._rules, self.open)

    def real(self, folder: Path) -> Path:
        real = self.base.real(folder)
        if not self._rules.leads_to_grant(str(real)):
            raise outside_policy(folder)
        return real

    def first_existing(self, paths: Iterable[Path]) -> Path | None:
        """What lies outside the policy counts as missing."""
        remaining = list(paths)
        while found := self.base.first_existing(remaining):
            if self._is_visible(found):
                return found
            del remaining[: remaining.index(found) + 1]
        return None

    def new_temporary_folder(self) -> Path:
        if "TMPDIR" not in self._overrides:
            raise FileNotFoundError(errno.ENOENT, "The agent's confinement has no temporary folder")
        folder = Path(self._overrides["TMPDIR"], f"sidekicks-{secrets.token_hex(8)}")
        with self.open(folder.parent) as parent, parent.enter(folder.name, make=True):
            return folder

    def close(self) -> None:
        self.base.close()

    @property
    def _rules(self) -> PathRules:
        # Not a `cached_property`: in Python 3.11 all instances share its lock, and a place may hang.
        if self._resolved is None:
            rules, links = look_up(self.base, find_rules, {}, self.policy.as_strings())
            self._resolved = PathRules(rules, links, [])
        return self._resolved

    def _inside(self, argv: Sequence[str]) -> Sequence[str]:
        """Take off the words by which the operator's own line enters the container. The base enters by the same."""
        entry = self.place.as_written
        if not entry or tuple(argv[: len(entry)]) != entry:
            return argv
        inner = argv[len(entry) :]
        return inner[1:] if tuple(inner[:1]) == ("--",) else inner

    def _is_visible(self, path: Path) -> bool:
        location = os.path.normpath(self.base.real(path.parent) / path.name)
        return self._rules.leads_to_grant(location) or location in self._rules.links


def _find_program(program: str, cwd: Path, env: Mapping[str, str]) -> list[Path]:
    """Return the files that the name may start. If there is none, raise what starting it unconfined would."""
    folders = [""] if "/" in program else os.get_exec_path(env)
    existing = [path for folder in folders if os.path.exists(path := cwd / folder / program)]  # noqa: PTH110
    runnable = [path for path in existing if path.is_file() and os.access(path, os.X_OK)]
    if not runnable:
        number = errno.EACCES if existing else errno.ENOENT
        raise OSError(number, os.strerror(number), program)
    return runnable
