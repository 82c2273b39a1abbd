from hypothesis import given, settings
from hypothesis import strategies as st

from sidekicks_bridge.chat.events import Thread
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.relay.post import Post, PostDraft

SECRET = "sk-ZZ0123456789"


def new_post(draft=None):
    return Post(draft or PostDraft(Thread("test", "room", "root")), Masker([SECRET]), lambda *_: None)


class Server:
    """Answers a repeated key as it did the first time, as Matrix does."""

    def __init__(self, size):
        self.size, self.messages, self.keys, self.written = size, [], {}, []

    def step(self, post, outcome="ok", now=0):
        repeated = post.draft.call is not None
        call = post.draft.call or post.next_call(
            lambda content: (len(content.text + content.footer) + 1) / self.size, now
        )
        outcome = outcome(call.content.text) if call and callable(outcome) else outcome
        if call and outcome == "refused":
            post.refused("SORRY")
        elif call and outcome == "limited" and not repeated:
            post.withdrawn()
        elif call:
            if call.key not in self.keys:
                if post.draft.message is None:
                    self.messages.append("")
                self.keys[call.key] = post.draft.message or str(len(self.messages) - 1)
                self.messages[int(self.keys[call.key])] = call.content.text
                self.written.append(call.content.text)
            if outcome == "ok":
                post.settled(self.keys[call.key], call.content)


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(["word ", "a\n", "x" * 30, SECRET, "sk-", "s"]), max_size=40).map("".join),
    st.lists(st.tuples(st.integers(1, 25), st.sampled_from(["ok", "ok", "lost", "limited", "skip"]))),
)
def test_whatever_happens_to_calls_the_chat_ends_up_saying_the_text_once_and_never_the_secret(text, steps):
    post, server, rest = new_post(), Server(50), text
    for size, outcome in steps:
        post.append(rest[:size])
        rest = rest[size:]
        if outcome != "skip":
            server.step(post, outcome)
    post.append(rest)
    post.close()
    post = new_post(post.stored())  # A restart.
    while not post.finished:
        server.step(post)
    assert "".join(server.messages).split() == text.replace(SECRET, "•••").split()
    assert not any("sk-Z" in written for written in server.written)


def test_bytes_sent_grow_in_line_with_the_length_of_a_stream():
    def bytes_sent(words):
        post, server = new_post(), Server(25_000)
        for number in range(words):
            post.append("words ")
            if post.need(number / 50)[1] <= number / 50:
                server.step(post, now=number / 50)
        return sum(map(len, server.written))

    assert bytes_sent(50_000) < 11 * bytes_sent(5_000) < 11 * 11 * bytes_sent(1_000)


def test_an_open_fence_is_closed_before_the_footer():
    post = new_post()
    post.append("```sh\nmake")
    post.set_footer("Working")
    assert post.next_call(lambda _: 0.1, 0).content.text == "```sh\nmake\n```"


def test_a_footer_larger_than_a_message_is_cut_like_text():
    post, server = new_post(), Server(300)
    post.append("reply " * 20)
    post.close("trace " * 100)
    while not post.finished:
        server.step(post)
    assert "".join(server.messages).split() == ["reply"] * 20 + ["trace"] * 100
    assert len(server.messages) == 3


def test_what_a_message_cannot_be_edited_to_say_goes_to_a_new_one_without_repeating():
    post, server = new_post(), Server(300)
    post.append("First. ")
    server.step(post)
    post.append("Then more.")
    post.close()
    server.step(post, "refused")
    server.step(post)
    assert server.messages == ["First. ", "Then more."]


def test_a_part_that_is_refused_is_tried_smaller_and_then_apologised_for():
    post, server = new_post(), Server(9000)
    post.append("good " * 1000 + "BAD " + "more " * 1000)
    post.close()
    while not post.finished:
        server.step(post, lambda text: "refused" if "BAD" in text else "ok")
    words = " ".join(server.messages).split()
    assert words.count("SORRY") == 1
    assert words.count("good") + words.count("more") >= 1500


@given(st.integers(1, len(SECRET) - 1), st.integers(1, 6), st.booleans())
def test_a_secret_is_masked_across_a_pause_and_other_text_is_not_lost(at, size, is_secret):
    first, second, server = new_post(), new_post(), Server(300)
    first.append(f"key {SECRET[:at]}")
    second.follows = first.hand_on()
    rest = f"{SECRET[at:]} end" if is_secret else "Other end"
    for start in range(0, len(rest), size):
        second.append(rest[start : start + size])
        second.absorb()
    for post in (first, second):
        post.close()
        server.step(post)
    assert server.messages == [f"key {SECRET[:at] if at < 4 else '•••'}", "••• end" if is_secret else "Other end"]
