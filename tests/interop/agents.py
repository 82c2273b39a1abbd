"""How each real agent is pointed at the scripted model. Nothing here makes one ask: that is the bridge's job."""

import json
import os
import platform

from tests.interop.install import BIN, modules
from tests.interop.namespace import only_loopback

CODEX_CONFIG = """\
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
"""
# Long and unlike any word, because the bridge masks a key's value wherever it appears.
KEY = "dummy-key-5f3a9c71"


def goose(url, home):
    env = {
        "GOOSE_PROVIDER": "openai",
        "GOOSE_MODEL": "mock",
        "OPENAI_HOST": url,
        "OPENAI_API_KEY": KEY,
        "GOOSE_DISABLE_KEYRING": "1",
        "GOOSE_TELEMETRY_ENABLED": "false",
        "GOOSE_TELEMETRY_OFF": "1",
    }
    program = modules("goose") / f"@aaif/goose-binary-{npm_platform()}/bin/goose"
    return entry(program, ["acp", "--with-builtin", "developer"], home, env)


def claude(url, home):
    env = {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
    }
    return entry(modules("claude") / ".bin/claude-agent-acp", [], home, env)


def codex(url, home):
    (home / ".codex").mkdir(parents=True, exist_ok=True)
    (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url))
    return entry(modules("codex") / ".bin/codex-acp", [], home, {"NO_BROWSER": "1", "MOCK_KEY": KEY})


def opencode(url, home):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"mock": {}},
    }
    config = {"model": "mock/mock", "share": "disabled", "provider": {"mock": provider}}
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    }
    # The package's own launcher is a stub until its install script has run.
    program = modules("opencode") / f"opencode-{npm_platform()}/bin/opencode"
    return entry(program, ["acp", "--hostname", "127.0.0.1"], home, env)


AGENTS = {"goose": goose, "claude": claude, "codex": codex, "opencode": opencode}


def entry(program, args, home, env):
    """The `command`, `args` and `env` of an agent in sidekicks.yaml."""
    if not only_loopback():
        raise RuntimeError("Real agents run only without a network: use `make interop`.")
    home.mkdir(parents=True, exist_ok=True)
    base = {"HOME": str(home), "PATH": f"{BIN}{os.pathsep}{os.defpath}"}
    return {"command": str(program), "args": args, "env": base | env}


def npm_platform():
    return {"x86_64": "linux-x64", "aarch64": "linux-arm64"}[platform.machine()]
