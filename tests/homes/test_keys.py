"""Which keys are taken out of an agent's variables and files, and which set-ups are left as they are."""

import json
import tomllib

import pytest

from sidekicks_bridge.agents.catalog import by_id
from sidekicks_bridge.homes.keys import KeyOptions
from sidekicks_bridge.homes.setup import prepare_home
from sidekicks_bridge.runtimes.local import LocalRuntime
from tests.confinement.rig import write

KEY, OWN = "real-key-8c1d2e7a", "https://gateway.test/v1"
CODEX_PROVIDER = f'[model_providers."a.b"]\nbase_url = "{OWN}"\nenv_key = "MY"'
VIBE_PROVIDER = f'providers = [{{api_base = "{OWN}", api_key_env_var = "MISTRAL_API_KEY"}}]'
OPENCODE = ".config/opencode/opencode.json"


class Keeper:
    def __init__(self):
        self.urls = set()

    def placeholder(self, key):
        return "placeholder"

    def local_url(self, url, keys, variables):
        assert set(keys) == {KEY}
        self.urls.add(url)
        return "http://127.0.0.1:1/moved"


def prepare(folder, agent, variables, files, **options):
    """Return the URLs that the bridge serves, the result, and all that the agent can read."""
    write(folder, {"home/.keep": "", "operator/.keep": ""})
    write(
        folder / "operator", {name: text if isinstance(text, str) else json.dumps(text) for name, text in files.items()}
    )
    keeper, paths = Keeper(), (folder / "home", folder / "operator/login")
    keys = KeyOptions(variables, keeper)
    home = prepare_home(LocalRuntime({}, {}), by_id(agent), folder / "operator", variables, *paths, (), keys, **options)
    texts = [path.read_text() for path in (folder / "home").rglob("*") if path.is_file()]
    return keeper.urls, home.models, " ".join([*texts, *(variables | home.models.replaced).values()])


def opencode(provider, **options):
    return {"provider": {provider: {"options": options}}}


@pytest.mark.parametrize(
    ("agent", "variables", "files", "url"),
    [
        ("claude", {"ANTHROPIC_API_KEY": KEY}, {}, "https://api.anthropic.com"),
        ("claude", {"ANTHROPIC_AUTH_TOKEN": KEY}, {".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": OWN}}}, OWN),
        ("claude", {"ANTHROPIC_BASE_URL": OWN}, {".claude.json": {"primaryApiKey": KEY}}, OWN),
        ("codex", {}, {".codex/auth.json": {"OPENAI_API_KEY": KEY}}, "https://api.openai.com/v1"),
        ("codex", {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": OWN}, {}, OWN),
        ("codex", {}, {".codex/.env": f"A=1\nMY={KEY}", ".codex/config.toml": CODEX_PROVIDER}, OWN),
        ("opencode", {"ANTHROPIC_API_KEY": KEY}, {}, "https://api.anthropic.com/v1"),
        ("opencode", {"OPENAI_API_KEY": KEY}, {OPENCODE: opencode("openai", baseURL=OWN)}, OWN),
        ("opencode", {"MY": KEY}, {OPENCODE: opencode("mine", baseURL=OWN, apiKey="{env:MY}")}, OWN),
        ("opencode", {"OPENCODE_CONFIG_CONTENT": json.dumps(opencode("mine", baseURL=OWN, apiKey=KEY))}, {}, OWN),
        (
            "opencode",
            {},
            {".local/share/opencode/auth.json": {"groq": {"type": "api", "key": KEY}}},
            "https://api.groq.com/openai/v1",
        ),
        (
            "goose",
            {},
            {".config/goose/secrets.yaml": {"OPENAI_API_KEY": KEY}, ".config/goose/config.yaml": {"OPENAI_HOST": OWN}},
            OWN,
        ),
        ("gemini", {}, {".gemini/.env": f"GEMINI_API_KEY='{KEY}'"}, "https://generativelanguage.googleapis.com"),
        ("vibe", {"MISTRAL_API_KEY": KEY}, {".vibe/config.toml": VIBE_PROVIDER}, OWN),
    ],
)
def test_a_key_is_taken_out_and_goes_to_the_url_that_the_agent_would_have_used(tmp_path, agent, variables, files, url):
    urls, models, readable = prepare(tmp_path, agent, variables, files)
    assert urls == {url}
    assert KEY not in readable and url not in readable and "placeholder" in readable and "/moved" in readable
    assert {*map(str, models.hosts)} == {"127.0.0.1:1"} and models.kept and not models.given


@pytest.mark.parametrize(
    ("agent", "variables", "files", "host"),
    [
        ("claude", {}, {}, "api.anthropic.com"),
        ("claude", {"CLAUDE_CODE_OAUTH_TOKEN": KEY}, {}, "api.anthropic.com"),
        ("claude", {"ANTHROPIC_BASE_URL": OWN}, {}, "gateway.test:443"),
        ("claude", {"ANTHROPIC_API_KEY": KEY, "HTTPS_PROXY": "socks5://proxy.test"}, {}, "api.anthropic.com:443"),
        ("claude", {"ANTHROPIC_API_KEY": KEY, "CLAUDE_CODE_CLIENT_CERT": "/x"}, {}, "api.anthropic.com:443"),
        (
            "claude",
            {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": "https://a:b@gateway.test"},
            {},
            "gateway.test:443",
        ),
        ("codex", {"OPENAI_API_KEY": KEY}, {"login/auth.json": {"tokens": {}}}, "chatgpt.com"),
        ("opencode", {}, {OPENCODE: opencode("mine", baseURL=OWN, apiKey="{file:key}")}, "gateway.test:443"),
        ("goose", {"GROQ_API_KEY": KEY}, {}, "api.groq.com:443"),
        ("goose", {"GOOSE_PROVIDER": "ollama"}, {}, "localhost:11434"),
        ("goose", {"GOOSE_PROVIDER": "ollama", "OLLAMA_HOST": "models.test"}, {}, "models.test:11434"),
    ],
)
def test_any_other_set_up_is_left_alone_and_its_model_is_allowed(tmp_path, agent, variables, files, host):
    urls, models, _ = prepare(tmp_path, agent, variables, files)
    assert not (urls or models.replaced or models.kept)
    assert host in map(str, models.hosts)


def test_a_provider_that_takes_codexs_own_key_gets_it_through_the_bridge(tmp_path):
    config = f'[model_providers.relay]\nbase_url = "{OWN}"\nrequires_openai_auth = true'
    urls, _, readable = prepare(tmp_path, "codex", {"OPENAI_API_KEY": KEY}, {".codex/config.toml": config})
    assert OWN in urls and KEY not in readable
    written = tomllib.loads((tmp_path / "home/.codex/config.toml").read_text())
    assert written["model_providers"]["relay"] == {"base_url": "http://127.0.0.1:1/moved", "requires_openai_auth": True}


@pytest.mark.parametrize("keeps_proxies", [True, False])
def test_a_closed_network_leaves_no_tool_set_to_another_proxy(tmp_path, keeps_proxies):
    files = {".npmrc": "https-proxy=http://old.test", ".pip/pip.conf": "[global]\nproxy=http://old.test"}
    files |= {".gitconfig": "[http]\nproxy=old.test", ".claude/settings.json": {"env": {"HTTPS_PROXY": "old.test"}}}
    _, models, readable = prepare(tmp_path, "claude", {}, files, keeps_proxies=keeps_proxies)
    assert readable.count("old.test") == (4 if keeps_proxies else 0)
    assert models.variables["HTTPS_PROXY"] == "old.test"
