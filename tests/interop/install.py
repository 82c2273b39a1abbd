"""Installs the pinned agents and clients into `.interop/`, each in a folder of its own."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2] / ".interop"
# Holds a link to the chosen Node, since agents do not get the caller's PATH.
BIN = ROOT / "bin"

PACKAGES = {
    "goose": "@aaif/goose-acp@1.50.0",
    "claude": "@agentclientprotocol/claude-agent-acp@0.117.1",
    "codex": "@agentclientprotocol/codex-acp@2.14.1",
    "opencode": "opencode-ai@1.19.5",
    "js-sdk": "matrix-js-sdk@43.0.0",
}
CLIENTS = {"js-sdk"}
# The others are native binaries, which any npm can fetch.
RUN_ON_NODE = {"claude", "codex", "js-sdk"}
OLDEST_NODE = 22


def modules(name):
    return ROOT / name / "node_modules"


def install(names):
    path = os.environ.get("PATH", os.defpath)
    if RUN_ON_NODE.intersection(names) or not shutil.which("npm"):
        node = find_node() or install_node()
        link_node(node)
        path = f"{node.parent}{os.pathsep}{path}"
    for name in names:
        install_package(name, path)


def install_package(name, path):
    package, folder = PACKAGES[name], ROOT / name
    stamp = folder / "installed"
    if stamp.exists() and stamp.read_text() == package:
        return
    npm = shutil.which("npm", path=path)
    if not npm:
        raise SystemExit("npm is needed to install the agents, and it is not on PATH.")
    print(f"Installing {package}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
    run([npm, "i", *flags, "--prefix", folder, package], env=os.environ | {"PATH": path})
    stamp.write_text(package)


def find_node():
    for node in (shutil.which("node"), shutil.which("node", path=ROOT / "node/bin")):
        if node and int(evaluate(node, "process.versions.node").split(".")[0]) >= OLDEST_NODE:
            # A version manager's shim would not work with a fresh HOME.
            return Path(evaluate(node, "process.execPath"))
    return None


def install_node():
    if not shutil.which("micromamba"):
        raise SystemExit(f"Node {OLDEST_NODE} or later is needed. Put it on PATH, or put micromamba there to fetch it.")
    print("Installing Node 24", flush=True)
    run(["micromamba", "create", "-qy", "-p", ROOT / "node", "--override-channels", "-c", "conda-forge", "nodejs=24"])
    return ROOT / "node/bin/node"


def link_node(node):
    BIN.mkdir(parents=True, exist_ok=True)
    (BIN / "node").unlink(missing_ok=True)
    (BIN / "node").symlink_to(node)


def evaluate(node, expression):
    return subprocess.check_output([node, "-p", expression], text=True, timeout=30).strip()


def run(command, env=None):
    if subprocess.run(command, env=env, timeout=900).returncode:
        raise SystemExit(f"This failed: {' '.join(map(str, command))}")
