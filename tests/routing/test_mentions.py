import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidekicks_bridge.chat.events import BOT
from sidekicks_bridge.routing.commands import ChatCommand, Verb, read_command
from sidekicks_bridge.routing.mentions import handovers, is_agent_command, parse_mentions

AGENTS = {"coder", "ops", "coder-2"}


@pytest.mark.parametrize(
    ("text", "agents", "prompt"),
    [
        ("@coder fix it", ["coder"], "fix it"),
        ("  @CODER: fix it\n", ["coder"], "fix it"),
        ("@coder\u00a0: corrige", ["coder"], "corrige"),
        ("@coder,fix it", ["coder"], "fix it"),
        ("@coder-2 go", ["coder-2"], "go"),
        ("@coder", ["coder"], ""),
        ("@coder\n```\n  x\n```", ["coder"], "```\n  x\n```"),
        ("@coder, @ops and @coder go", ["coder", "ops"], "go"),
        ("@ops ask @coder about the ops budget", ["ops"], "ask @coder about the ops budget"),
        ("@ops and then stop", ["ops"], "and then stop"),
        ("can @coder and (@ops) look?", ["coder", "ops"], "can @coder and (@ops) look?"),
        ("thanks, @coder.", ["coder"], "thanks, @coder."),
        ("请@coder 看", ["coder"], "请@coder 看"),
        ("> @ops said\n@coder why?", ["coder"], "> @ops said\n@coder why?"),
        ("a ` stray tick, @coder", ["coder"], "a ` stray tick, @coder"),
        ("```\n@ops\n```\n@coder see", ["coder"], "```\n@ops\n```\n@coder see"),
        (f"{BOT}: ops restart", ["ops"], "restart"),
        (f"{BOT} @ops restart", ["ops"], "restart"),
        (f"{BOT} opsworks is down", [], "opsworks is down"),
    ],
)
def test_the_address_is_found_and_only_it_is_removed(text, agents, prompt):
    address = parse_mentions(text, AGENTS)
    assert (list(address.agents), address.prompt) == (agents, prompt)


@pytest.mark.parametrize(
    "text",
    [
        *("coder", "@coders", "@coder-3", "@coder_x", "@@coder", "me@coder.org", "me+x@coder", "@coder/sdk"),
        *("@coder:example.org", "https://x.org/?u=@coder", "https://x.org/(@coder)", "x.org/@coder", "@codé"),
        *("`@coder`", "`` ` @coder ``", "```@coder```", "```\n@coder", "~~~\n@coder\n~~~", "> @coder", f"`{BOT}`"),
    ],
)
def test_code_quotes_urls_packages_and_addresses_mention_nobody(text):
    address = parse_mentions(text, AGENTS)
    assert (address.agents, address.bot) == ((), False)


@given(st.lists(st.sampled_from(["@coder", "@", "ops", BOT, "`", "```", "\n", " ", ">", ":", "://", "é"])).map("".join))
def test_the_prompt_is_always_an_end_of_the_message(text):
    address = parse_mentions(text, AGENTS)
    assert text.rstrip().endswith(address.prompt)
    assert set(address.agents) <= AGENTS


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("!stop", ChatCommand(Verb.STOP)),
        (" !Approve 2 ", ChatCommand(Verb.APPROVE, "2")),
        ("!approve.", ChatCommand(Verb.APPROVE)),
        ("!approve\u00a0!", ChatCommand(Verb.APPROVE)),
        ("!important", None),
        ("!stopwatch", None),
        ("please !stop", None),
    ],
)
def test_a_command_opens_the_message_and_an_unknown_word_is_text(text, command):
    assert read_command(text) == command


@pytest.mark.parametrize(
    "text", ["/coder:compact now", "!Coder:compact now", "@coder /compact now", f"{BOT} /coder:compact now"]
)
def test_an_agents_own_command_can_be_typed_in_several_ways(text):
    address = parse_mentions(text, AGENTS)
    assert (address.agents, address.prompt, is_agent_command(address.prompt)) == (("coder",), "/compact now", True)
    assert not is_agent_command("/etc/hosts is wrong")


def test_only_a_line_that_begins_with_a_name_hands_over():
    reply = "Ask @ops later.\n```\n@ops no\n```\n> @ops no\n@coder: check this\nand that\n@nobody hi\n@ops deploy"
    assert handovers(reply, AGENTS) == {"coder": "check this\nand that\n@nobody hi", "ops": "deploy"}


@pytest.mark.parametrize("inner", ["```sh", "    ```"])
def test_a_fence_that_is_part_of_the_code_does_not_end_it(inner):
    assert handovers(f"```\n{inner}\n@ops no\n```\n@coder yes", AGENTS) == {"coder": "yes"}
