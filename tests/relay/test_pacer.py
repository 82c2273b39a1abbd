from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidekicks_bridge.chat.outgoing import Budget
from sidekicks_bridge.relay.pacer import Pacer, Priority

DEFAULT = Budget("messages", 0.2, 10)


class Run:
    """A pacer in front of a token bucket, on a clock of its own."""

    def __init__(self, rate=0.2, burst=10):
        self.pacer, self.now = Pacer(DEFAULT, 0), 0.0
        self.rate, self.burst, self.tokens, self.refusals = rate, burst, burst, 0

    def wait(self, seconds):
        self.now += seconds
        self.tokens = min(self.burst, self.tokens + seconds * self.rate)

    def call(self, priority, unfinished=1):
        """Wait until the pacer agrees, call, and say whether it passed."""
        while (at := self.pacer.ready_at(priority, unfinished, self.now)) > self.now:
            self.wait(at - self.now + 1e-6)
        self.pacer.started(self.now)
        if self.tokens < 1:
            self.refusals += 1
            self.pacer.refused((1 - self.tokens) / self.rate, self.now)
            return False
        self.tokens -= 1
        self.pacer.passed(self.now)
        return True


@given(st.integers(1, 6), st.lists(st.tuples(st.sampled_from(list(Priority)[2:]), st.floats(0, 8)), max_size=60))
def test_under_the_default_limit_optional_calls_are_never_refused_and_leave_enough_to_finish(unfinished, calls):
    run = Run()
    for priority, pause in calls:
        run.wait(pause)
        assert run.call(priority, unfinished)
    end = run.now
    assert all(run.call(Priority.FINAL) for _ in range(unfinished))
    assert run.now == end


@given(st.lists(st.tuples(st.sampled_from(Priority), st.floats(0, 3)), max_size=80))
def test_the_default_limit_is_never_mistaken_for_a_lifted_one_and_a_wait_is_obeyed(calls):
    run = Run()
    for priority, pause in calls:
        run.wait(pause)
        assert run.call(priority) or run.call(priority)
        assert run.pacer.rate == pytest.approx(0.2, rel=0.01)


def test_essential_calls_that_pass_show_that_the_limit_is_lifted():
    run = Run(rate=1e6, burst=1e6)
    for _ in range(11):
        run.call(Priority.FINAL)
    assert run.pacer.rate == inf
    assert run.pacer.ready_at(Priority.PROGRESS, 500, run.now) <= run.now


@pytest.mark.parametrize("rate", [0.05, 1, 5])
def test_refusals_teach_the_true_rate(rate):
    run = Run(rate)
    for _ in range(60):
        run.call(Priority.FINAL)
    assert run.pacer.rate == pytest.approx(rate, rel=0.01)
    before = run.refusals
    for _ in range(50):
        run.call(Priority.PROGRESS)
    assert run.refusals == before


def test_it_probes_only_a_nearly_empty_bucket_and_not_after_a_refusal():
    run = Run()
    assert not run.pacer.wants_probe(run.now)
    for _ in range(6):
        run.call(Priority.FINAL)
    assert run.pacer.wants_probe(run.now)
    while run.call(Priority.FINAL):
        pass
    assert not run.pacer.wants_probe(run.now)
