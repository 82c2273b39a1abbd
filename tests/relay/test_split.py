import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sidekicks_bridge.relay.split import cut

PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")


def pages(text, size):
    """Each message, and the part of the original text that it took."""
    result, carried = [], 0
    while part := cut(text, lambda candidate: (len(candidate.encode()) + 1) / size):
        assert len(part.reopen) < part.end
        result.append((part.head, text[carried : part.end]))
        text, carried = part.reopen + text[part.end :], len(part.reopen) + max(0, carried - part.end)
    return [*result, (text, text[carried:])]


def code_in(text):
    return "".join(token.content for token in PARSER.parse(text) if token.type == "fence").replace("\n", "")


PIECES = [
    "word ",
    "\n",
    "\n\n",
    "```",
    "```py\n",
    "~~~\n",
    "| a | b |\n",
    "|-|-|\n",
    "- ",
    "> ",
    "    ",
    "é",
    "漢",
    "\r\n",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*PIECES, "x" * 90]), max_size=150).map("".join), st.integers(40, 300))
def test_any_text_is_cut_into_messages_that_fit_with_nothing_lost_or_doubled(text, size):
    result = pages(text, size)
    assert all(len(head.encode()) < size for head, _ in result)
    assert "".join(taken for _, taken in result) == text


@given(
    st.sampled_from(
        [("", ""), ("- item\n\n  ", "  "), ("1. a\n   - b\n\n     ", "     "), ("> ", "> "), ("1. ", "   ")]
    ),
    st.sampled_from(["```", "~~~~"]),
    st.lists(st.text("abc<*#", min_size=1, max_size=200), min_size=1, max_size=30),
    st.integers(100, 400),
)
def test_code_stays_code_in_every_message_also_inside_lists_and_quotes(container, fence, lines, size):
    opening, indent = container
    text = (
        f"Intro\n\n{opening}{fence}py\n" + "".join(f"{indent}{line}\n" for line in lines) + f"{indent}{fence}\n\nOutro"
    )
    assert "".join(code_in(head) for head, _ in pages(text, size)) == "".join(lines)


@given(st.lists(st.sampled_from(["👨‍👩‍👧", "🇫🇷", "é", "👍🏽", "漢"]), min_size=20, max_size=200), st.integers(40, 200))
def test_no_character_is_broken(characters, size):
    assert [c for head, _ in pages("".join(characters), size) for c in regex.findall(r"\X", head)] == characters


def test_a_table_gets_its_header_again():
    header, rows = "| n | square |\n|---|---|\n", [f"| {n} | {n * n} |\n" for n in range(60)]
    heads = [head for head, _ in pages(header + "".join(rows), 300)]
    assert len(heads) > 2
    assert all(head.startswith(header) for head in heads)
    assert "".join(head.removeprefix(header) for head in heads) == "".join(rows)


def test_a_fence_header_longer_than_a_message_still_makes_progress():
    text = "```" + "x" * 500 + "\ncode\n```"
    assert "".join(taken for _, taken in pages(text, 100)) == text


def test_cutting_measures_about_one_message_however_long_the_text():
    measured = []
    cut("word " * 200_000, lambda text: measured.append(len(text)) or len(text) / 20_000)
    assert sum(measured) < 50_000
