from dataclasses import dataclass
from pathlib import Path

import pytest

from sidekicks_bridge.config.load import load
from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.config.resolved import Config

BRIDGE = """\
version: 1
matrix:
  homeserver: https://matrix.example.org
  user: "@bot:example.org"
  accessToken: ${CHAT_TOKEN}
"""
SIDEKICKS = """\
version: 1
agents:
  - name: coder
    command: goose
"""


@dataclass
class Files:
    """A valid pair of files, for a test to change."""

    folder: Path
    token: str = "syt_not_a_real_token"

    def __post_init__(self) -> None:
        self.bridge = self.write("bridge.yaml", BRIDGE)
        self.sidekicks = self.write("sidekicks.yaml", SIDEKICKS)

    def write(self, name: str, content: str | bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def add(self, *, bridge: str = "", sidekicks: str = "") -> None:
        """Appends lines: from line 6 of bridge.yaml, and from line 5 of sidekicks.yaml."""
        self.write("bridge.yaml", f"{BRIDGE}{bridge}\n")
        self.write("sidekicks.yaml", f"{SIDEKICKS}{sidekicks}\n")

    def load(self) -> Config:
        return load(self.bridge)

    def problems(self) -> list[str]:
        with pytest.raises(ConfigError) as raised:
            self.load()
        return str(raised.value).replace(f"{self.folder}/", "").splitlines()

    def problem(self) -> str:
        [only] = self.problems()
        return only


@pytest.fixture
def files(tmp_path, monkeypatch):
    files = Files(tmp_path / "project")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("XDG_STATE_HOME", raising=False)
    monkeypatch.setenv("CHAT_TOKEN", files.token)
    return files
