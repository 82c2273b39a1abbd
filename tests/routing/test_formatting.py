"""Commands and plain answers as clients and phones write them, and misspelt names."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidekicks_bridge.chat.events import BOT, Message
from sidekicks_bridge.routing.commands import ChatCommand, Verb, read_verdict
from sidekicks_bridge.routing.near_misses import is_name_of, near_misses
from sidekicks_bridge.routing.route import AgentRequest, RoutingContext, route

MARKS = ["**{}**", "*{}*", "_{}_", "__{}__", '"{}"', "“{}”", "„{}“", "«\u00a0{}\u00a0»", "‘{}’", "'{}'"]
CODE = ["{}", "`{}`", "``{}``", "```{}```", "```\n{}\n```", "```text\n{}\n```"]
ENDINGS = ["", ".", "!", "\u202f!", "。", " 👍", "👍🏽", " ✅", " 🙋\u200d♀️", " :+1::skin-tone-3:", "\u200b", ". 🙏\n"]


@st.composite
def dressed(draw, text):
    text = draw(st.sampled_from([text, text.title()])) + draw(st.sampled_from(ENDINGS))
    text = draw(st.sampled_from(["{}", *MARKS])).format(draw(st.sampled_from(CODE)).format(text))
    return draw(st.sampled_from(["", " ", "\u200b", "\ufeff", "\u00a0"])) + text + draw(st.sampled_from(ENDINGS))


def routed(text):
    return route(Message("r", "m", "ana", "Ana", text), RoutingContext(agents=["coder"], invited=["coder"]))


@given(
    st.data(),
    st.sampled_from(["", "@coder ", f"{BOT}: coder "]),
    st.sampled_from(["!", "! ", "！", "!\u00a0", "!\u200b", "!\u200d"]),
    st.sampled_from([("approve", ""), ("approve", "turn"), ("deny", "2"), ("stop", ""), ("model", "gpt-4.1")]),
)
def test_a_command_survives_any_formatting(data, address, mark, words):
    verb, argument = words
    command = routed(address + data.draw(dressed(f"{mark}{verb}\u00a0{argument}".strip())))
    assert (command.verb, command.argument.lower(), command.agents) == (verb, argument, ("coder",) * bool(address))


@given(st.data(), st.sampled_from([("yes", True), ("oui", True), ("d’accord", True), ("no", False), ("non", False)]))
def test_yes_and_no_survive_any_formatting(data, case):
    assert read_verdict(data.draw(dressed(case[0]))) is case[1]


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        ("`!approve` turn", ChatCommand(Verb.APPROVE, "turn")),
        ("!approve `turn`.", ChatCommand(Verb.APPROVE, "turn")),
        ("**!deny** 2", ChatCommand(Verb.DENY, "2")),
        ("‘!deny it’s risky’", ChatCommand(Verb.DENY, "it’s risky")),
        ("!deny why that?", ChatCommand(Verb.DENY, "why that?")),
        ("!answer *.py.", ChatCommand(Verb.ANSWER, "*.py.")),
        ("_!answer my_var_", ChatCommand(Verb.ANSWER, "my_var")),
        ("`@coder !stop`", ChatCommand(Verb.STOP, agents=("coder",))),
        ("`!coder:compact`", AgentRequest(("coder",), "/compact")),
        ("@coder `/tmp`", AgentRequest(("coder",), "`/tmp`")),
    ],
)
def test_an_argument_is_read_beside_formatting(text, intent):
    assert routed(text) == intent


@pytest.mark.parametrize(
    "text",
    [
        *(
            "should I type `!approve`?",
            "`!approve`?",
            "!approve?",
            "!stop ?",
            "!deny 2 ?",
            "!stop 🤔",
            "!stop :question:",
        ),
        *(
            "> !approve",
            "> 🔐 asks for permission\n> Answer with `!approve`",
            "~!approve~",
            "~~!approve~~",
            "\\!approve",
        ),
        *("`!approve` · `!approve turn` · `!deny`", "`!stop` or `!retry`", "`!stop` works", "`!deny` works"),
        *('"!approve" is what you type', "`!approve turn` failed", "```\n!reload\nexit\n```", "`@coder fix it`"),
        *("!\napprove", "!!approve", "!approve-all", "```\n@coder !stop\nexit\n```"),
    ],
)
def test_talk_about_a_command_never_acts(text):
    assert routed(text) is None


@pytest.mark.parametrize("text", ["yes?", "yes 🤔", "yes but only on staging", "> yes", "~yes~", "no idea", "ok", ""])
def test_other_words_are_neither_yes_nor_no(text):
    assert read_verdict(text) is None


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((typed, ["claude"]) for typed in ("cluade", "lcaude", "claued", "claud", "laude", "clauude", "clayde")),
        *((typed, []) for typed in ("claude", "claudes", "claudia", "cloud", "oops", "ups", "op", "here", "c")),
        ("osp", ["ops"]),
    ],
)
def test_a_near_miss_is_one_slip_away(typed, meant):
    assert near_misses(typed, ["claude", "ops", "hero"]) == meant


def test_a_persons_name_is_found_in_an_id_or_a_display_name():
    people = ["@claud.m:example.org", "Jean-Claud Petit", "U012"]
    assert [is_name_of(name, people) for name in ("claud", "claud-m", "petit", "example", "clau")] == [True] * 3 + [
        False
    ] * 2
