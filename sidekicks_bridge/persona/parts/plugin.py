"""A LibreFang plugin: scripts that run before and after a turn."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from sidekicks_bridge.persona.parts.files import Shape, inside, read_table, shaped


class _Hooks(Shape):
    ingest: str = ""
    after_turn: str = ""


class _Program(Shape):
    binary: str = ""
    install_hint: str = ""


class _Setting(Shape):
    type: str = ""
    description: str = ""
    default: Any = None


class Manifest(Shape):
    name: str
    version: str = ""
    description: str = ""
    author: str = ""
    hooks: _Hooks
    hook_timeout_secs: Annotated[float, Field(gt=0)] = 10
    on_hook_failure: str = "warn"
    max_retries: Annotated[int, Field(ge=0, le=10)] = 0
    retry_delay_ms: Annotated[int, Field(ge=0)] = 0
    priority: int = 0
    requires: list[_Program] = Field(default_factory=list)
    config: dict[str, _Setting] = Field(default_factory=dict)
    integrity: dict[str, str] = Field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Plugin:
    manifest: Manifest
    scripts: dict[str, Path]
    """By hook."""

    def flaw(self, hook: str) -> str:
        """Why this hook's script must not be run, if there is a reason."""
        script = self.scripts[hook]
        expected = self.manifest.integrity.get(getattr(self.manifest.hooks, hook), "").lower()
        try:
            digest = sha256(script.read_bytes()).hexdigest()
        except OSError as error:
            return f"{script}: {error.strerror}"
        return f"{script} does not have the hash given under [integrity]" if expected not in ("", digest) else ""


def read_plugin(folder: Path) -> Plugin:
    path = folder / "plugin.toml"
    manifest = shaped(Manifest, {"name": folder.name} | read_table(path), path)
    names = {"ingest": manifest.hooks.ingest, "after_turn": manifest.hooks.after_turn}
    return Plugin(manifest, {hook: inside(path, ("hooks", hook), name) for hook, name in names.items() if name})
