import re
import shlex
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidekicks_bridge.agents.catalog import by_command, by_id, by_name, known_agents, recognise

LINES = {
    "/opt/bin/goose acp": "goose",
    "goose-1.50.0 acp": "goose",
    "./grok-0.2.112-macos-aarch64 agent stdio": "grok",
    "./pool-linux-amd64 acp": "poolside",
    "A=1 B='two words' goose acp": "goose",
    "env -u gemini -C /qwen A=1 opencode acp": "opencode",
    "env -S 'A=1 goose acp'": "goose",
    "npx -y @agentclientprotocol/claude-agent-acp@0.117.1": "claude",
    "npx --yes --package @google/gemini-cli@latest -- gemini --acp": "gemini",
    "npx --cache goose cline@^3 --acp": "cline",
    "npm exec --yes -- @qwen-code/qwen-code --acp": "qwen",
    "pnpm dlx opencode-ai acp": "opencode",
    "uvx fast-agent-acp==0.10.1 -x": "fast-agent",
    "uvx --python 3.12 --from 'mistral-vibe>=3' vibe-acp": "vibe",
    "uv tool run --with gptme gptme-acp@latest": "gptme",
    "node --max-old-space-size=4096 /x/node_modules/@google/gemini-cli/dist/index.js --acp": "gemini",
    "node /x/node_modules/.pnpm/a/node_modules/@agentclientprotocol/codex-acp/dist/index.js": "codex",
    "node /x/node_modules/.bin/qwen --acp": "qwen",
    "docker exec -i -w /work -e A=1 gemini goose acp": "goose",
    "docker --context qwen container exec -iu opencode box goose acp": "goose",
    "podman exec --user=1000 --env-file gemini box env A=1 npx -y @google/gemini-cli --acp": "gemini",
    "docker compose -f goose exec -T app qwen --acp": "qwen",
    "sbx exec -i claude -- claude-agent-acp": "claude",
    "bash -lc 'cd /qwen && export A=1; exec goose acp 2>&1'": "goose",
    "sh -c 'goose acp | tee log'": "goose",
    """sh -c 'exec "$@"' gemini goose acp""": "goose",
    """docker exec -i box sh -c "sh -c 'vibe-acp'" """: "vibe",
    "npx @anthropic-ai/claude-code": "claude-cli",
    "uvx aider-chat": "aider",
    "my-agent --model gemini": None,
    "mongoose": None,
    "goose-proxy": None,
    "/home/goose/bin/agent": None,
    "npx @someone/goose": None,
    "npx my-agent --like goose": None,
    "npx -p opencode-ai my-agent": None,
    "uvx --with gptme-acp my-agent": None,
    "node -r /x/node_modules/cline/hook.js agent.js": None,
    "env AGENT=goose ./run": None,
    "docker exec -i goose my-agent": None,
    "docker exec -u goose -w /opt/gemini box my-agent qwen": None,
    "docker logs goose": None,
    "sh goose": None,
    "sh -c 'echo goose; claude --version; goose update; ./my-agent'": None,
}


def test_an_agent_is_recognised_by_its_command_and_by_nothing_else_on_the_line():
    found = {line: by_command(words[0], words[1:]) for line in LINES if (words := shlex.split(line))}
    assert {line: known and known.id for line, known in found.items()} == LINES


WRAPPERS = [
    lambda words: ["env", "A=qwen", *words],
    lambda words: ["docker", "exec", "-iw", "/gemini", "cline", *words],
    lambda words: ["sh", "-ec", shlex.join(words)],
    lambda words: ["nice", "-n", "5", *words],
]


@given(
    st.sampled_from([known for known in known_agents() if known.launch]),
    st.lists(st.sampled_from(WRAPPERS), max_size=4),
)
def test_any_wrappers_leave_the_agent_and_its_arguments(known, wrappers):
    words = list(known.launch)
    for wrap in wrappers:
        words = wrap(words)
    found, call = recognise(words[0], words[1:])
    assert (found, list(call.args)) == (known, known.launch[1:])


@given(st.lists(st.sampled_from(["env", "sh", "-c", "docker", "exec", "-", "--", "-e", "A=", "", "'", "-S", "npx"])))
def test_a_broken_line_is_no_agent(words):
    assert by_command("env", words) is None


def test_an_unknown_id_or_name_is_no_agent():
    assert by_name("OPENCODE") is by_id("opencode")
    assert by_name("") is None
    with pytest.raises(LookupError, match="'gose' is not a known agent"):
        by_id("gose")


def test_the_entries_agree_with_each_other():
    for key in ("programs", "packages", "names"):
        assert max(Counter(word for known in known_agents() for word in getattr(known, key)).values()) == 1
    for known in known_agents():
        assert re.fullmatch(r"#[0-9A-F]{6}", known.colour), known.id
        assert known.asks in ("yes", "never", "unknown"), known.id
        assert not known.launch or (known.install and by_command(known.launch[0], known.launch[1:]) is known), known.id
        assert not known.adapter or by_id(known.adapter).launch, known.id
        assert not known.priority or (known.tried and known.asks == "yes"), known.id
