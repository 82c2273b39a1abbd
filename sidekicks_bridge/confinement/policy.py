"""The files and folders that a confined program may use."""

from dataclasses import dataclass, fields
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Policy:
    """Absolute paths of files or folders. Missing ones are skipped. The backend adds the system's own."""

    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    protected: tuple[Path, ...] = ()
    """Read-only although they lie in a writable folder. Landlock cannot enforce this."""
    hidden: tuple[Path, ...] = ()
    """Out of reach although they lie in a granted folder. A `read` or `write` path further down is reachable."""
    untrusted: tuple[Path, ...] = ()
    """Folders that other agents can write. As in `write`, a symbolic link there never leads to a grant."""

    def __or__(self, other: "Policy") -> "Policy":
        merged = ((*getattr(self, each.name), *getattr(other, each.name)) for each in fields(self))
        return Policy(*(tuple(dict.fromkeys(paths)) for paths in merged))

    def as_strings(self) -> dict[str, list[str]]:
        """Return the paths by field name, as the standalone code takes them."""
        return {each.name: [str(path) for path in getattr(self, each.name)] for each in fields(self)}
