import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sidekicks_bridge.forges.port import CiJob, LineComment, Review
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.pull_requests.description import summary_of, with_description, write_description
from sidekicks_bridge.pull_requests.fix_prompt import FailedJob, TrustedReview, write_fix_prompt
from sidekicks_bridge.pull_requests.links import link
from sidekicks_bridge.pull_requests.titles import as_title, branch_name, proposed_title, title_from_request
from sidekicks_bridge.workspace.outgoing import CommitMessage

PARSER = MarkdownIt("commonmark")
PIECES = [*"`\\ \n\r", "```", "`a`", "@ana", "/merge", "![x](http://h/i)", "<img src=x>", "<!-- /sidekicks-bridge -->"]
HOSTILE = st.lists(st.sampled_from(PIECES)).map("".join)


@pytest.mark.parametrize(
    ("reply", "title"),
    [
        ("Done.\n\n!pr Raise the limit\n", "Raise the limit"),
        ("Done.\n`!pr Raise the limit`", "Raise the limit"),
        ("!pr Use `a`", "Use `a`"),
        ("!pr", ""),
        ("You can type !pr now", None),
        ("> !pr Quoted", None),
        ("```\n!pr In code\n```", None),
        ("!print", None),
    ],
)
def test_only_a_replys_last_line_proposes(reply, title):
    assert proposed_title(reply) == title


def test_a_request_is_a_title_only_if_it_reads_like_one():
    requests = [
        "please fix the login redirect.",
        "fix it",
        "why is this so slow?",
        "ask @bob about this",
        "a b c\nd e f g",
    ]
    assert list(map(title_from_request, requests)) == ["Fix the login redirect", "", "", "", ""]


@given(st.text())
def test_any_title_gives_a_valid_branch(title):
    assert re.fullmatch(r"sidekicks/(?=.{1,45}$)([a-z0-9]+-)+1a2b", branch_name(as_title(title), "1a2b"))


def test_a_branch_keeps_whole_words():
    title = "Corrige l’été: handle expired sessions in checkout"
    assert branch_name(title, "1a2b") == "sidekicks/corrige-lete-handle-expired-sessions-in-1a2b"


@given(HOSTILE)
def test_an_agents_words_do_nothing_on_the_forge(text):
    description = write_description(text, [CommitMessage(text, "")] * 2, "", ["Credit."])
    tokens = [inner for token in PARSER.parse(description) for inner in (token, *(token.children or ()))]
    assert [token.type for token in tokens if token.type.startswith(("html", "image", "link"))] == ["html_block"] * 2
    assert not re.search(r"(?m)@ana|^[> -]*/merge", description)
    assert with_description(f"Mine.\n{description}\nMine too.", "new") == "Mine.\nnew\nMine too."


def test_a_body_that_someone_has_replaced_is_left_alone():
    assert with_description("Mine.", write_description("", [], "", [])) == "Mine."


def test_a_summary_copies_no_message():
    messages = ["I think the customer in Lyon is about to leave us", "ship it", "ok"]
    reply = (
        "Bob said: the customer in Lyon is about to go.\n> a quotation\nAs told, ship it.\n"
        "```\nsecret output\n```\nThe limit is ok now.\n!pr Raise it"
    )
    assert summary_of(reply, messages) == "The limit is ok now."


@given(HOSTILE)
def test_all_that_comes_from_the_forge_is_quoted(text):
    marked = f"{text}MARK{text}"
    review = TrustedReview(Review(1, "wren", 2, marked), [LineComment(marked, 1, marked, marked)])
    prompt = write_fix_prompt(
        1, [FailedJob(CiJob("tests", "failed", summary=marked), marked)], [review], None, Masker()
    )
    assert all(line.startswith("> ") for line in prompt.splitlines() if "MARK" in line)


def test_only_a_web_address_becomes_a_link():
    assert link("a", "javascript:x") == "a"
    assert link("a", "https://h/x) [b](y") == "[a](https://h/x%29%20%5Bb%5D%28y)"


def test_a_summary_has_no_code_block_of_either_kind():
    reply = "One.\n~~~\na\n```\nb\n~~~\nTwo.\n````md\n```\nc\n```\n````\nThree.\n- ~~~\n  d"
    assert summary_of(reply, []) == "One.\nTwo.\nThree."


def test_no_cut_in_a_fixs_prompt_leaves_half_of_a_secret():
    secret = "sk-live-4f9a1c77e2b8"
    name, hunk, body = ("x" * (limit - 12) + secret for limit in (100, 200, 6000))
    review = TrustedReview(Review(1, name, 2, body), [LineComment(path=secret, line=1, hunk=hunk, body=body)])
    failure = FailedJob(CiJob(name, "failed", summary=secret), secret)
    assert "sk-live" not in write_fix_prompt(1, [failure] * 4, [review], None, Masker([secret]))
