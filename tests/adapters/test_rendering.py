"""What Markdown costs to render, and what becomes of formulas."""

from html import unescape

import pytest
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from sidekicks_bridge.chat.formulas import formulas_as_code
from sidekicks_bridge.chat.markdown import plain
from sidekicks_bridge.chat.outgoing import Content
from sidekicks_matrix import outbound as matrix_outbound
from sidekicks_slack import outbound as slack_outbound
from tests.fuzz.splitting import pages
from tests.support.bridge import script
from tests.support.slack.blocks import objects

WIDE = "|a" * 100 + "|\n" + "|-" * 100 + "|\n" + "z\n" * 600 + "\n"
FORMULAS = [r"\(a*b*c\)", r"\[x_{1}*y_{2}*z\]", r"$$\{a*b*c\} \\ d$$", r"$a*b*c$", "\\[\na*b*c\n- d\n=\n+ e\n\\]"]


async def say_file(chat, name, text):
    path = chat.bridge.folder / "work" / name
    path.write_text(f"{text}\n\nEND")
    return await chat.ask(f"@coder {script(['say_file', str(path), 200_000])}", "END")


async def test_160_kb_of_wide_tables_with_short_rows_arrive_whole(chat):
    thread = await say_file(chat, "tables", WIDE * 100)
    assert "".join(chat.texts(thread)).count("z\n") == 60_000


def test_a_wide_table_with_short_rows_makes_no_token_for_each_missing_cell(monkeypatch):
    made = []
    monkeypatch.setattr(Token, "__post_init__", lambda token: made.append(setattr(token, "attrs", token.attrs or {})))
    text = WIDE.replace("z", "y")
    matrix_outbound.message(Content(text), str)
    slack_outbound.message(Content(f"{text} ![a](b)"))
    list(pages(text, 1500))
    assert 0 < len(made) < len(text)


def test_a_table_with_a_few_short_rows_is_still_a_table():
    assert matrix_outbound.to_html("a|b|c|d\n-|-|-|-\n1|2|3|4\nTotal\nNote").count("│") == 12


@pytest.mark.parametrize("unit", ["[", "![", "*a", "|a", "a\n", ">>>>>>a\nb\n", "- - - a\n", "[a]: b\n"])
def test_too_much_markup_for_one_message_is_measured_without_rendering_it(unit, monkeypatch):
    rendered = []
    original = StateCore.__init__

    def note(state, source, parser, *more):
        rendered.append("inline" in parser.core.ruler.get_active_rules())
        original(state, source, parser, *more)

    monkeypatch.setattr(StateCore, "__init__", note)
    content = Content(unit * (20_000 // len(unit)))
    assert min(matrix_outbound.fullness(content, str, encrypted=False), slack_outbound.fullness(content)) > 1
    assert not any(rendered)


def test_marks_in_code_do_not_shorten_a_message():
    code = "```\n" + "[[1, 2], [3, 4], [5, 6], [7, 8]]\n" * 700 + "```"
    assert matrix_outbound.fullness(Content(code), str, encrypted=False) < 1


async def test_formulas_keep_their_characters(chat):
    table = "| a |\n|---|\n| \\(|p|*q*r\\) |"
    thread = await say_file(chat, "formulas", "\n\n".join([*FORMULAS, table]))
    (reply,) = chat.replies(thread)
    if chat.platform == "matrix":
        shown = unescape(chat.ana.shown[reply.id].content["formatted_body"])
    else:
        blocks = chat.channel().find(reply.id).body["blocks"]
        shown = "\n".join(item["text"] for item in objects(blocks) if item.get("type") == "text")
    assert [line for line in "\n".join([*FORMULAS, r"\(|p|*q*r\)"]).splitlines() if line not in shown] == []


@pytest.mark.parametrize(
    "text",
    [
        "`\\(a*b\\)` and ``$$ ` $$``\n```\n\\[a\\]\n```\n\n    $$a$$",
        "From **$5** to **10$**, in $HOME/*/$USER",
        "| $$ | $$$ |\n|-|-|",
        "- costs $$\n- costs $$",
        "[a](https://x.org/$$a$$) \\\\(a\\\\)",
        "\\(a\n\nb\\)",
        plain("[a] \\(b*c\\) $$d$$ $e_*f$"),
    ],
)
def test_code_prices_links_and_escaped_text_are_no_formulas(text):
    assert formulas_as_code(text) == text
