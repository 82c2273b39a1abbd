"""Finds the files and folders that installed programs need in order to run."""

from __future__ import annotations

import os
import re

from .rules import ResolvedPath, ancestors, children, is_within, link_text
from .system import system_paths
from .toolchains import manager_roots, path_folders, read_start

_PROGRAM_FOLDERS = ("bin", "sbin", "shims", ".bin", "condabin")
_SYSTEM_PROGRAM_FOLDERS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
_PREFIX_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "share", "ssl", "pyvenv.cfg")
_HOMEBREW_PARTS = (*_PREFIX_PARTS, "Cellar", "Caskroom", "Frameworks", "Homebrew", "Library", "opt")
_HOMEBREW_SETTINGS = ("etc/ca-certificates", "etc/openssl@3", "etc/gitconfig")
_WHOLE_PREFIX_MARKERS = ("conda-meta", "pkg/tool", "lib/jrt-fs.jar")
"""Those of conda, Go and Java, whose prefixes hold nothing but the toolchain."""
_SHARED_IN_HOME = (
    *(".local/share", ".local/state", ".config", ".cache", ".cargo", ".ssh", ".gnupg", ".aws", ".kube", ".docker"),
    "Library/Application Support",
)
_SHARED = ("/home", "/Users", "/root", "/tmp", "/var/tmp", "/var/lib", "/opt", "/srv", "/mnt", "/run", "/proc", "/dev")
_CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "PIP_CERT", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE"),
)
PATH_VARIABLES = (*_CERTIFICATE_VARIABLES, "PYTHONPATH", "NODE_PATH", "JAVA_HOME", "GOROOT")
"""Variables that name files or folders which programs read."""
_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts")
_SCRIPTS = (*_JAVASCRIPT, ".py", ".rb", ".jar")
_INTERPRETER = re.compile(r"(python|pypy)[\d.]*t?|node")
_SHELL = re.compile(r"#!.*\b(ba|da|z|k|a)?sh\b")
_PATH_IN_SCRIPT = re.compile(r"/[\w./@+-]+")


class InstallationFinder:
    """Collects paths to grant for reading. It never grants a folder that many programs share, such as HOME.

    An agent may have written any link, script or `.pth` file in the `untrusted` folders. Those lead only to the
    installation of an interpreter, as a virtual environment in a workspace needs.
    """

    def __init__(self, variables: dict[str, str], home: str, untrusted: list[str]) -> None:
        self._variables = variables
        self._home = os.path.realpath(home)
        self._untrusted = [os.path.realpath(folder) for folder in untrusted]
        self._system = [os.path.realpath(path) for path in system_paths()]
        self._shared = [os.path.realpath(path) for path in (*_SHARED, *(f"{home}/{name}" for name in _SHARED_IN_HOME))]
        self._granted: dict[str, ResolvedPath] = {}
        self._seen: set[tuple[str, str]] = set()

    def paths(self) -> list[str]:
        """Return the grants, without those that a granted folder already covers."""
        reals = {resolved.real for resolved in self._granted.values()}

        def is_covered(resolved: ResolvedPath) -> bool:
            return all(reals.intersection(ancestors(name)) for name in (*resolved.links, resolved.real))

        return [path for path, resolved in self._granted.items() if not is_covered(resolved)]

    def add_toolchains(self) -> None:
        for root in manager_roots(self._variables, self._home).values():
            self._grant(root)
        if os.path.isfile(f"{self._home}/.tool-versions"):
            self._grant(f"{self._home}/.tool-versions")
        for folder in path_folders(self._variables):
            if folder not in _SYSTEM_PROGRAM_FOLDERS:
                self._add_path_folder(folder)

    def add_files_in_variables(self) -> None:
        for name in PATH_VARIABLES:
            for path in self._variables.get(name, "").split(":"):
                self._grant(path)

    def add_program(self, program: str, *, is_trusted: bool = True) -> None:
        """Add a program that is named by a path or is on PATH."""
        folders = [""] if "/" in program else path_folders(self._variables)
        candidates = (os.path.join(folder, program) for folder in folders)
        found = next((path for path in candidates if _is_executable(path)), program)
        self._add_file(found, is_named=True, is_trusted=is_trusted)

    def add_argument(self, argument: str) -> None:
        """Add what an argument names by an absolute path, also after `=`."""
        for path in (argument, argument.partition("=")[2]):
            if os.path.isdir(path):
                self._grant(path)
            else:
                self._add_file(path, is_named=True)
        if " " in argument:  # It may be a command line for a wrapper that is not known.
            self._add_programs_in(argument, [""], is_trusted=True)

    def _add_path_folder(self, folder: str) -> None:
        is_for_programs = os.path.basename(folder) in _PROGRAM_FOLDERS
        resolved = ResolvedPath(folder)
        if resolved.has_link_in(self._untrusted):
            return
        if is_for_programs:
            self._grant(folder)
            self._add_surroundings(f"{resolved.real}/program", is_named=False)
        for path in children(folder):
            leads_elsewhere = "/" in link_text(path)
            if (leads_elsewhere or not is_for_programs) and _is_executable(path):
                self._add_file(path, is_named=False)

    def _add_file(self, path: str, *, is_named: bool, is_trusted: bool = True) -> None:
        """Only a file that a command line names has its scripts and editable installs followed."""
        if (
            not path.startswith("/")
            or not os.path.isfile(path)
            or not self._is_new(f"file {is_named} {is_trusted}", path)
        ):
            return
        resolved = ResolvedPath(path)
        names = [name for name in (*resolved.links, resolved.real) if os.path.isfile(name)]
        if is_trusted and not ResolvedPath(os.path.dirname(path)).has_link_in(self._untrusted):
            self._grant(path)
            self._add_surroundings(names[0], is_named=is_named)
        is_trusted = is_trusted and not resolved.has_link_in(self._untrusted)
        if not is_trusted:
            if not _INTERPRETER.fullmatch(os.path.basename(resolved.real)) or not _is_executable(resolved.real):
                return
            names = [name for name in names if not self._is_untrusted(name)]
            self._grant_links_outside(resolved)
        for name in names:
            self._grant(name)
            self._add_surroundings(name, is_named=is_named and is_trusted)
        if is_named and resolved.real in names:
            self._add_what_script_runs(resolved.real)

    def _grant_links_outside(self, resolved: ResolvedPath) -> None:
        """Grant a file by its names through linked folders, such as `current`, but not those whole folders."""
        for link in resolved.links:
            target = os.path.realpath(link)
            if is_within(resolved.real, target) and not self._is_untrusted(resolved.real):
                self._grant(link + resolved.real.removeprefix(target))

    def _add_what_script_runs(self, script: str) -> None:
        if read_start(script, 2) != "#!":
            return
        text = read_start(script)
        is_trusted = not self._is_untrusted(script)
        for word in text[2:].partition("\n")[0].split():
            if word.startswith("/"):
                self._add_file(word, is_named=True, is_trusted=is_trusted)
            elif not word.startswith("-") and "/" not in word:
                self.add_program(word, is_trusted=is_trusted)
        if _SHELL.match(text) and not self._is_in_system(script):
            # A path may follow `$HOME` or `$(dirname "$0")`.
            self._add_programs_in(text, ["", os.path.dirname(script), self._home], is_trusted=is_trusted)

    def _add_programs_in(self, text: str, bases: list[str], *, is_trusted: bool) -> None:
        """Add the programs and scripts that a text names by path. Data files are left out: they may hold secrets."""
        for found in dict.fromkeys(_PATH_IN_SCRIPT.findall(text)):
            for path in (base + found for base in bases):
                if path.endswith(_SCRIPTS) or _is_executable(path):
                    self._add_file(path, is_named=True, is_trusted=is_trusted)

    def _add_surroundings(self, file: str, *, is_named: bool) -> None:
        """Add the package or the prefix that a file belongs to. A lone script has neither."""
        folder = os.path.dirname(file)
        if "/node_modules/" in file:
            self._grant(file.partition("/node_modules/")[0] + "/node_modules")
        elif file.endswith(_JAVASCRIPT):
            self._add_node_project(file)
        if "/Cellar/" in file:
            self._add_prefix(file.partition("/Cellar/")[0])
        if os.path.basename(folder) in ("bin", "sbin"):
            prefix = os.path.dirname(folder)
            self._add_prefix(prefix)
            if is_named:
                self._add_editable_installs(prefix)
        elif os.path.basename(os.path.dirname(folder)) == "versions":
            self._grant(folder)

    def _add_node_project(self, script: str) -> None:
        """Add a project's dependencies, and its folder of code such as `dist`, but not its top folder."""
        below = script
        for folder in ancestors(script):
            self._grant(f"{folder}/node_modules")
            if below and os.path.isfile(f"{folder}/package.json"):
                self._grant(f"{folder}/package.json")
                if folder != self._home:
                    self._grant(below)
                below = ""
            elif below:
                below = folder

    def _add_prefix(self, prefix: str) -> None:
        if not self._is_new("prefix", prefix) or prefix in ("/", "/usr", self._home):
            return
        is_trusted = not self._is_untrusted(prefix)
        if is_trusted and any(os.path.exists(f"{prefix}/{marker}") for marker in _WHOLE_PREFIX_MARKERS):
            self._grant(prefix)
        is_homebrew = os.path.isdir(f"{prefix}/Cellar")
        for part in (*_HOMEBREW_PARTS, *_HOMEBREW_SETTINGS) if is_homebrew else _PREFIX_PARTS:
            self._grant(f"{prefix}/{part}")
        for line in read_start(f"{prefix}/pyvenv.cfg").splitlines():
            key, _, value = line.partition("=")
            if key.strip() == "home":
                self._add_file(f"{value.strip()}/python3", is_named=False, is_trusted=is_trusted)

    def _add_editable_installs(self, prefix: str) -> None:
        if not self._is_new("editable", prefix) or self._is_untrusted(prefix):
            return
        libraries = (path for path in children(f"{prefix}/lib") if os.path.basename(path).startswith("python"))
        for file in (file for library in libraries for file in children(f"{library}/site-packages")):
            if file.endswith(".pth"):
                for line in read_start(file).splitlines():
                    self._grant(line.strip())
            elif file.endswith("_finder.py") and "/__editable__" in file:
                mapping = re.search(r"^MAPPING\b.*", read_start(file), re.MULTILINE)
                for path in re.findall(r"'(/[^']*)'", mapping[0] if mapping else ""):
                    self._grant(path)
                    self._grant(f"{path}.py")

    def _grant(self, path: str) -> None:
        if not path.startswith("/") or path in self._granted or not os.path.exists(path):
            return
        resolved = ResolvedPath(path)
        is_shared = any(is_within(shared, resolved.real) for shared in (self._home, *self._shared))
        is_special = any(is_within(name, top) for name in (path, resolved.real) for top in ("/proc", "/dev", "/sys"))
        if is_shared or is_special or resolved.has_link_in(self._untrusted):
            return
        if not all(map(self._is_in_system, (*resolved.links, resolved.real))):
            self._granted[path] = resolved

    def _is_in_system(self, real: str) -> bool:
        return real in system_paths() or any(is_within(real, folder) for folder in self._system)

    def _is_untrusted(self, real: str) -> bool:
        return any(is_within(real, folder) for folder in self._untrusted)

    def _is_new(self, purpose: str, path: str) -> bool:
        is_new = (purpose, path) not in self._seen
        self._seen.add((purpose, path))
        return is_new


def _is_executable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)
