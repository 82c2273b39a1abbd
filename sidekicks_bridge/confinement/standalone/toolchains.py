"""What version managers keep in the operator's HOME, and the variables that find it once HOME has moved."""

from __future__ import annotations

import os

from .rules import ancestors, children

_ROOT_VARIABLES = {
    "pyenv": "PYENV_ROOT",
    "rbenv": "RBENV_ROOT",
    "nodenv": "NODENV_ROOT",
    "goenv": "GOENV_ROOT",
    "asdf": "ASDF_DATA_DIR",
    "mise": "MISE_DATA_DIR",
    "volta": "VOLTA_HOME",
}
MANAGER_VARIABLES = (*_ROOT_VARIABLES.values(), "RUSTUP_HOME", "PYTHONUSERBASE", "ASDF_*_VERSION")
_MAX_READ = 65536


def path_folders(variables: dict[str, str]) -> list[str]:
    """Return the absolute folders on PATH. A relative one would lie in the agent's own folder."""
    folders = variables.get("PATH", os.defpath).split(":")
    return list(dict.fromkeys(os.path.normpath(folder) for folder in folders if folder.startswith("/")))


def manager_roots(variables: dict[str, str], home: str) -> dict[str, str]:
    """Return the folder of each version manager that is on PATH, by the variable that names it."""
    roots: dict[str, str] = {}
    for folder in path_folders(variables):
        for above in ancestors(folder):
            variable = _ROOT_VARIABLES.get(os.path.basename(above).lstrip("."))
            if variable:
                roots.setdefault(variable, above)
        if os.path.exists(f"{folder}/rustup"):
            roots["RUSTUP_HOME"] = f"{home}/.rustup"
    roots.update((name, variables[name]) for name in (*_ROOT_VARIABLES.values(), "RUSTUP_HOME") if name in variables)
    return {variable: root for variable, root in roots.items() if os.path.isdir(root)}


def manager_variables(variables: dict[str, str], home: str) -> dict[str, str]:
    found = manager_roots(variables, home)
    if "ASDF_DATA_DIR" in found:  # asdf reads its default versions only from HOME.
        for line in read_start(f"{home}/.tool-versions").splitlines():
            words = line.partition("#")[0].split()
            if len(words) > 1:
                found[f"ASDF_{words[0].upper().replace('-', '_')}_VERSION"] = " ".join(words[1:])
    has_user_packages = any(os.path.basename(path).startswith("python") for path in children(f"{home}/.local/lib"))
    if has_user_packages and f"{home}/.local/bin" in path_folders(variables):
        found["PYTHONUSERBASE"] = f"{home}/.local"
    return {name: variables.get(name, value) for name, value in found.items()}


def read_start(path: str, size: int = _MAX_READ) -> str:
    """Return the start of a regular file, or nothing."""
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    except (OSError, ValueError):
        return ""
    try:
        return os.fsdecode(os.pread(fd, size, 0))
    except OSError:
        return ""
    finally:
        os.close(fd)
