"""Installs the pinned agents and clients into `.interop/`, each in a folder of its own.

`python -m tests.interop.install NAME...` only installs.
"""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2] / ".interop"
# Holds a link to the chosen Node, since agents do not get the caller's PATH.
BIN = ROOT / "bin"
NPM_PLATFORM = "linux-arm64" if platform.machine() == "aarch64" else "linux-x64"

PACKAGES = {
    "goose": "@aaif/goose-acp@1.50.0",
    "claude": "@agentclientprotocol/claude-agent-acp@0.117.1",
    "codex": "@agentclientprotocol/codex-acp@2.14.1",
    "opencode": "opencode-ai@1.19.5",
    "opencode-2": f"@opencode/cli-{NPM_PLATFORM}@2.2.5",
    "qwen": "@qwen-code/qwen-code@0.24.4",
    "gemini": "@google/gemini-cli@0.72.0",
    "vibe": "mistral-vibe==3.0.2",
    # The package fast-agent-acp only adds a second script of that name, which with pip overwrites the working one.
    "fast-agent": "fast-agent-mcp==0.10.48",
    # Every prompt fails with a newer SDK.
    "gptme": "gptme-acp==0.35.1 agent-client-protocol==0.12.1",
    "js-sdk": "matrix-js-sdk@43.0.0",
}
CLIENTS = {"js-sdk"}
# The others are native binaries, which any npm can fetch.
RUN_ON_NODE = {"claude", "codex", "qwen", "gemini", "js-sdk"}
RUN_ON_PYTHON = {"vibe", "fast-agent", "gptme"}
OLDEST_NODE = 22
OLDEST_PYTHON = (3, 12)


def modules(name):
    return ROOT / name / "node_modules"


def install(names):
    path = os.environ.get("PATH", os.defpath)
    names = [name for name in names if not is_installed(name)]
    if RUN_ON_NODE.intersection(names) or (set(names) - RUN_ON_PYTHON and not shutil.which("npm")):
        node = find_node() or install_node()
        link_node(node)
        path = f"{node.parent}{os.pathsep}{path}"
    for name in names:
        package, folder = PACKAGES[name], ROOT / name
        print(f"Installing {package}", flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        if name in RUN_ON_PYTHON:
            install_with_pip(package.split(), folder)
        else:
            install_with_npm(package, folder, path)
        (folder / "installed").write_text(package)


def is_installed(name):
    stamp = ROOT / name / "installed"
    return stamp.exists() and stamp.read_text() == PACKAGES[name]


def install_with_npm(package, folder, path):
    npm = shutil.which("npm", path=path)
    if not npm:
        raise SystemExit("npm is needed to install the agents, and it is not on PATH.")
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    run([npm, "i", *flags, "--prefix", folder, package], env=os.environ | {"PATH": path})


def install_with_pip(packages, folder):
    """In a virtual environment of its own, since each pins another version of the ACP SDK."""
    python = sys.executable if sys.version_info >= OLDEST_PYTHON else ROOT / "python/bin/python"
    if not Path(python).exists():
        fetch("python", "python=3.12", "Python 3.12 or later")
    run([python, "-m", "venv", folder])
    run([folder / "bin/pip", "install", "-q", "--disable-pip-version-check", *packages])


def find_node():
    for node in (shutil.which("node"), shutil.which("node", path=ROOT / "node/bin")):
        if node and int(evaluate(node, "process.versions.node").split(".")[0]) >= OLDEST_NODE:
            # A version manager's shim would not work with a fresh HOME.
            return Path(evaluate(node, "process.execPath"))
    return None


def install_node():
    fetch("node", "nodejs=24", f"Node {OLDEST_NODE} or later")
    return ROOT / "node/bin/node"


def fetch(folder, package, need):
    if not shutil.which("micromamba"):
        raise SystemExit(f"{need} is needed. Use that, or put micromamba on PATH to fetch it.")
    print(f"Installing {package}", flush=True)
    run(["micromamba", "create", "-qy", "-p", ROOT / folder, "--override-channels", "-c", "conda-forge", package])


def link_node(node):
    BIN.mkdir(parents=True, exist_ok=True)
    (BIN / "node").unlink(missing_ok=True)
    (BIN / "node").symlink_to(node)


def evaluate(node, expression):
    return subprocess.check_output([node, "-p", expression], text=True, timeout=30).strip()


def run(command, env=None):
    if subprocess.run(command, env=env, timeout=900).returncode:
        raise SystemExit(f"This failed: {' '.join(map(str, command))}")


if __name__ == "__main__":
    install(sys.argv[1:])
