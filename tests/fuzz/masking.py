"""Masking, of whole texts and of streams."""

import json
import os
import shlex

from hypothesis import strategies as st

from sidekicks_bridge.chat.markdown import well_formed
from sidekicks_bridge.masking import Masker, secrets_in
from sidekicks_bridge.relay.masked import MaskedStream
from tests.fuzz.target import Target

# Few letters, so that secrets overlap each other and themselves. The last stands for a byte that is not UTF-8.
SECRET = st.text("ab'\"\\é🔑", min_size=4, max_size=14) | st.just("abab\udcff")
PIECES = ["a", "b", "ab", "x", "sk-", "sk-0123456789", "://", ":", "@", "/", "1", " ", "\n"]


@st.composite
def cases(draw):
    secrets = draw(st.lists(SECRET, min_size=1, max_size=3))
    part = st.sampled_from(secrets).flatmap(lambda secret: st.sampled_from([secret, secret[:3], secret[:-1]]))
    text = "".join(draw(st.lists(part | st.sampled_from(["a", "b", " ", "\n", "🔑"]), max_size=12)))
    return secrets, text, draw(st.lists(st.integers(1, 9), max_size=30))


def check(case):
    secrets, text, sizes = case
    mask = Masker(secrets)
    assert not any(secret in mask(text) for secret in secrets)
    data = os.fsencode(text)
    assert len(masked := mask.in_file(data)) == len(data)
    assert not any(os.fsencode(secret) in masked for secret in secrets)
    for secret in secrets:
        for form in (json.dumps(f"<{secret}>", ensure_ascii=False), shlex.quote(f"<{secret}>")):
            assert "•••" in Masker([secret])(form), "as a request shows it"
    check_stream(mask, secrets, well_formed(text), sizes)


def check_stream(mask, secrets, text, sizes):
    """Chunks are counted in UTF-16, as most agents do, so they may end within a character."""
    stream, shown, rest = MaskedStream(mask), "", text.encode("utf-16-le")
    for size in [*sizes, len(rest)]:
        shown += stream.feed(rest[: 2 * size].decode("utf-16-le", "surrogatepass"))
        rest = rest[2 * size :]
        assert not any(secret in shown + stream.ending(last=False) for secret in secrets)
    assert not any(secret in shown + stream.ending(last=True) for secret in secrets)
    assert shown + stream.feed("\n") == mask(f"{text}\n"), "nothing is lost or doubled"


def run(text):
    list(secrets_in({"A": text}, by_shape=True))
    stream = MaskedStream(Masker(["sk-0123456789", "xxxxxxxx", "abababab"]))
    for start in range(0, len(text), 200):
        stream.feed(text[start : start + 200])


TARGETS = [Target("masking", cases(), check, PIECES, run)]
