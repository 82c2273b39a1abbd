"""Mentions and commands."""

from hypothesis import strategies as st

from sidekicks_bridge.chat.events import BOT
from sidekicks_bridge.chat.markdown import code, code_block, quoted
from sidekicks_bridge.routing.commands import ChatCommand, Verb, read_button, read_command
from sidekicks_bridge.routing.mentions import handovers, parse_mentions
from sidekicks_bridge.routing.strip_formatting import bare, visible
from tests.fuzz.target import MARKDOWN, SPACES, Target, texts, words

AGENTS = ("coder", "ops")
MENTIONS = [*MARKDOWN, "@coder", "\n@ops ", "@", "ops", BOT, ",", "and ", "/", "!coder:", ".", "://", "www.", "-"]
COMMANDS = [*SPACES, "!", "!approve", "!STOP", "!answer", "deny", ".", ":", "2", "WORD", "\u212a", "\u017f"]
COMMANDS += ["`", "```", "*", "_", "“", "”", "'", "！", "\u200b", "\u200d", "👍🏽", ":+1:", "?"]


def check_mentions(text):
    address = parse_mentions(text, AGENTS)
    assert all(agent in text.lower() for agent in address.agents)
    assert len(set(address.agents)) == len(address.agents)
    assert words(address.prompt) == words(text), "only the address is removed"
    assert parse_mentions(f"@ops, WORD {text}", AGENTS).agents == ("ops",), "an opening mention is the whole address"
    passed = words(" ".join(handovers(text, AGENTS).values()))
    assert len(passed) == len(set(passed))
    for shown in (code_block(text), quoted(text), code(text.replace("`" * 8, ""))):
        inert = parse_mentions(shown, AGENTS)
        assert (inert.agents, inert.bot, handovers(shown, AGENTS)) == ((), False, {}), shown
    assert "ops" in handovers(f"{code_block(text)}\n@ops go", AGENTS), "a closed fence hides nothing after it"


def check_commands(case):
    text, verb = case
    if command := read_command(text):
        assert command.verb in text.upper().lower().replace("\u200b", "").replace("\u200d", "")
        assert set(words(command.argument)) <= set(words(text))
    for talk in (f"a {text}", quoted(text), f"~{text}~", f"`!{verb}` is w0w {text}"):
        assert read_command(talk) is None, talk
    assert words(read_command(f"!{verb} a {text} b").argument) == words(text)
    assert bare(text) in visible(text)
    for value in (text, ChatCommand(verb, text, token="t").as_value()):
        assert (button := read_button(value)) is None or (
            (button.token or button.agents) and button.as_value() == value
        )


def read_all(text):
    return read_command(text), read_command(f"!deny {text}"), read_command(f"`{text}")


TARGETS = [
    Target("mentions", texts(MENTIONS), check_mentions, MENTIONS, lambda text: parse_mentions(text, AGENTS)),
    Target("commands", st.tuples(texts(COMMANDS, 8), st.sampled_from(Verb)), check_commands, COMMANDS, read_all),
]
