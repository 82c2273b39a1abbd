"""How each real agent is pointed at the scripted model. Nothing here makes one ask: that is the bridge's job."""

import json
import os

from sidekicks_bridge.agents.catalog import by_id
from tests.interop.install import BIN, NPM_PLATFORM, ROOT, modules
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
VIBE_CONFIG = """\
active_model = "mock"
enable_telemetry = false
enable_update_checks = false
enable_auto_update = false
providers = [{{name = "mock", api_base = "{url}/v1", api_key_env_var = "MOCK_KEY", api_style = "openai"}}]
models = [{{name = "mock", provider = "mock", alias = "mock"}}, {{name = "other", provider = "mock", alias = "other"}}]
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
    program = modules("goose") / f"@aaif/goose-binary-{NPM_PLATFORM}/bin/goose"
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
    write(home / ".codex/config.toml", CODEX_CONFIG.format(url=url))
    return entry(modules("codex") / ".bin/codex-acp", [], home, {"NO_BROWSER": "1", "MOCK_KEY": KEY})


def opencode(url, home):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {"mock": {}, "other": {"variants": {"low": {"reasoningEffort": "low"}}}},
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
    program = modules("opencode") / f"opencode-{NPM_PLATFORM}/bin/opencode"
    return entry(program, ["acp", "--hostname", "127.0.0.1"], home, env)


def opencode_2(url, home):
    program = modules("opencode-2") / f"@opencode/cli-{NPM_PLATFORM}/bin/opencode"
    return opencode(url, home) | {"command": str(program), "args": ["acp"]}


def qwen(url, home):
    # It has an effort only for a model that is in its settings.
    models = {"openai": [{"id": "qwen3.8-max", "baseUrl": f"{url}/v1", "envKey": "OPENAI_API_KEY"}]}
    memory = {"enableManagedAutoMemory": False}  # Else a second conversation follows each turn.
    write(home / ".qwen/settings.json", quiet_settings("openai", modelProviders=models, memory=memory))
    env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_MODEL": "mock", "OPENAI_API_KEY": KEY}
    return entry(modules("qwen") / ".bin/qwen", ["--acp"], home, env)


def gemini(url, home):
    write(home / ".gemini/settings.json", quiet_settings("gemini-api-key"))
    # Without a model's name, it first asks another model which to use.
    env = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY, "GEMINI_MODEL": "gemini-2.5-flash"}
    return entry(modules("gemini") / ".bin/gemini", ["--acp"], home, env)


def vibe(url, home):
    write(home / ".vibe/config.toml", VIBE_CONFIG.format(url=url))
    return entry(ROOT / "vibe/bin/vibe-acp", [], home, {"MOCK_KEY": KEY})


def fast_agent(url, home):
    env = {"GENERIC_BASE_URL": f"{url}/v1", "GENERIC_API_KEY": KEY, "FAST_AGENT_MODEL": "generic.mock"}
    env["FAST_AGENT_HOME"] = str(home / ".fast-agent")  # Else its history lies in the workspace.
    return entry(ROOT / "fast-agent/bin/fast-agent-acp", ["-x"], home, env)


def gptme(url, home):
    env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY, "MODEL": "local/mock"}
    return entry(ROOT / "gptme/bin/gptme-acp", [], home, env | {"GPTME_TELEMETRY_ENABLED": "false"})


AGENTS = {
    define.__name__.replace("_", "-"): define
    for define in (goose, claude, codex, opencode, opencode_2, qwen, gemini, vibe, fast_agent, gptme)
}


def known(name):
    """The catalog's entry, which serves for every version of an agent."""
    return by_id(name.removesuffix("-2"))


ASKING = [name for name in AGENTS if known(name).asks == "yes"]


def quiet_settings(login, **more):
    """For Gemini CLI, and Qwen Code, which began as a fork of it."""
    return json.dumps(
        {
            "security": {"auth": {"selectedType": login}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            **more,
        }
    )


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def entry(program, args, home, env):
    """The `command`, `args` and `env` of an agent in sidekicks.yaml."""
    if not only_loopback():
        raise RuntimeError("Real agents run only without a network: use `make interop`.")
    home.mkdir(parents=True, exist_ok=True)
    base = {"HOME": str(home), "PATH": f"{BIN}{os.pathsep}{os.defpath}"}
    return {"command": str(program), "args": args, "env": base | env}
