import pytest

from sidekicks_bridge.agents.catalog import by_command, known_agents


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("/opt/bin/goose acp", "goose"),
        ("goose-1.50.0 acp", "goose"),
        ("npx -y @agentclientprotocol/claude-agent-acp@0.117.1", "claude"),
        ("uvx fast-agent-acp==0.10.1 -x", "fast-agent"),
        ("env A=1 opencode acp", "opencode"),
        ("node /x/node_modules/@google/gemini-cli/dist/index.js --acp", "gemini"),
        ("my-agent --model gemini", None),
        ("mongoose", None),
    ],
)
def test_an_agent_is_recognised_by_its_command(line, expected):
    command, *args = line.split()
    known = by_command(command, args)
    assert (known and known.id) == expected


def test_each_launch_line_is_recognised_as_its_own_agent():
    launched = [known for known in known_agents() if known.launch]
    assert [by_command(known.launch[0], known.launch[1:]) for known in launched] == launched
