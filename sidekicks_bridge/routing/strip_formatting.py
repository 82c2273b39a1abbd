"""Removes the formatting and punctuation that chat clients and phones add to a short message."""

import regex

_MAX_DEPTH = 4
# A joiner is part of the text in an emoji and in scripts such as Persian, but never next to ASCII.
_INVISIBLE = regex.compile(
    r"[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]|(?<![^\x00-\x7f！\p{Cf}\p{Z}\p{P}])[\u200c\u200d]"
)
DOUBT = r"(?:[?？❓❔⁉🤔🤨]|:(?:question|grey_question|interrobang|thinking_face):)"
"""The pattern of an ending that makes a question of a command or an answer."""
# Slack writes an emoji as `:name:`.
_EMOJI = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\ufe0f\u200d]|:[a-z0-9_+-]{1,40}:"
_ENDING = regex.compile(rf"(?:[\s.!。．！]|(?!{DOUBT})(?:{_EMOJI})){{0,100}}+", regex.REVERSE)
# Strikethrough is missing on purpose: it takes the words back. So does `>`, which quotes someone else.
_ENCLOSED = regex.compile(
    r"""
      (?P<run>```)(?:\w+\n(?=\s*+[^`]))? (?P<inside>.+?) ```
    | (?P<run>`{1,2}+|\*{1,3}+|_{1,3}+) (?P<inside>.+?) (?P=run)(?![^\W_]|(?P=run))
    | ["“”„«»「] (?P<inside>.+?) ["“”«»」](?![^\W_]|["”»])
    | ['‘’‚‹] (?P<inside>.+?) ['‘’›](?![^\W_]|['’])
    """,
    regex.VERBOSE | regex.DOTALL,
)


def visible(text: str) -> str:
    """Return the text without zero-width characters, and without the spaces around it."""
    return _INVISIBLE.sub("", text).strip()


def without_ending(text: str) -> str:
    """Return the text without its final full stops, exclamation marks and emoji. A question mark stays."""
    ending = _ENDING.match(text)
    return text[: ending.start()] if ending else text


def split_enclosed(text: str, depth: int = _MAX_DEPTH) -> tuple[str, str]:
    """Return what the code marks, emphasis or quotation marks that open the text enclose, and the words after them.

    A text that opens with no such mark is returned whole.
    """
    after = ""
    for _ in range(depth):
        enclosed = _ENCLOSED.match(text)
        if not enclosed:
            break
        after = text[enclosed.end() :] + after
        text = enclosed["inside"].strip()
    return text, after.strip() if without_ending(after) else ""


def unwrapped(text: str, depth: int = _MAX_DEPTH) -> str:
    """Return the text without the marks that enclose all of it, up to `depth` pairs."""
    inside, after = split_enclosed(text, depth)
    return text if after else inside


def bare(text: str) -> str:
    """Return the text without all that clients add around it."""
    return without_ending(unwrapped(visible(text)))
