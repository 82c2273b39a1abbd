import re
from importlib import import_module
from itertools import chain
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import sidekicks_bridge
from sidekicks_bridge.chat.markdown import code, code_block, plain
from sidekicks_bridge.language import BasePhrase, Phrase, Translator

PARSER = MarkdownIt("commonmark").enable("strikethrough")
HOSTILE = st.lists(st.sampled_from([*"`*_[]()<>~|\\!#& a\n", "```", "&amp;", "<b>", "_a_"])).map("".join)


def test_both_languages_have_the_same_values_and_commands():
    for module in Path(sidekicks_bridge.__file__).parent.glob("*/phrases.py"):
        import_module(f"sidekicks_bridge.{module.parent.name}.phrases")
    for phrase in chain.from_iterable(BasePhrase.__subclasses__()):
        english, french = (sorted(re.findall(r"{\w\w+}|`![a-z]+", text)) for text in phrase.value)
        assert english == french, phrase


def test_a_count_takes_the_plural_of_its_language():
    said = [Translator(language)(Phrase.TURN_COUNT, count=count) for language in ("en", "fr") for count in range(3)]
    assert said == ["0 turns", "1 turn", "2 turns", "0 tour", "1 tour", "2 tours"]


@given(HOSTILE.filter(str.strip))
def test_other_peoples_text_stays_text(text):
    line = " ".join(text.split())
    inline = PARSER.parse(f"by {plain(text)} in {code(text)}")[1].children
    assert [(token.type, token.content) for token in inline] == [("text", f"by {line} in "), ("code_inline", line)]
    (block,) = PARSER.parse(code_block(text))
    assert block.content == text.rstrip() + "\n"
