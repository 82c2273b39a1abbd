"""A LibreFang plugin: scripts that run before and after a turn."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from sidekicks_bridge.persona.parts.files import LenientModel, read_table, script_in_folder, validate_as


class _PluginHooks(LenientModel):
    ingest: str = ""
    after_turn: str = ""


class _RequiredProgram(LenientModel):
    binary: str = ""
    install_hint: str = ""


class _PluginSetting(LenientModel):
    type: str = ""
    description: str = ""
    default: Any = None


class PluginManifest(LenientModel):
    """The content of `plugin.toml`."""

    name: str
    version: str = ""
    description: str = ""
    author: str = ""
    hooks: _PluginHooks
    hook_timeout_secs: Annotated[float, Field(gt=0)] = 10
    on_hook_failure: str = "warn"
    max_retries: Annotated[int, Field(ge=0, le=10)] = 0
    retry_delay_ms: Annotated[int, Field(ge=0)] = 0
    priority: int = 0
    requires: list[_RequiredProgram] = Field(default_factory=list)
    config: dict[str, _PluginSetting] = Field(default_factory=dict)
    integrity: dict[str, str] = Field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Plugin:
    """A plugin's manifest, with the paths of its scripts."""

    manifest: PluginManifest
    scripts: dict[str, Path]
    """The script of each hook, by the hook's name."""

    def script_problem(self, hook: str) -> str:
        """Return why this hook's script must not be run, or "" if it may."""
        script = self.scripts[hook]
        expected = self.manifest.integrity.get(getattr(self.manifest.hooks, hook), "").lower()
        try:
            digest = sha256(script.read_bytes()).hexdigest()
        except OSError as error:
            return f"{script}: {error.strerror}"
        return f"{script} does not have the hash given under [integrity]" if expected not in ("", digest) else ""


def read_plugin(folder: Path) -> Plugin:
    path = folder / "plugin.toml"
    manifest = validate_as(PluginManifest, {"name": folder.name} | read_table(path), path)
    names = {"ingest": manifest.hooks.ingest, "after_turn": manifest.hooks.after_turn}
    return Plugin(
        manifest, {hook: script_in_folder(path, ("hooks", hook), name) for hook, name in names.items() if name}
    )
