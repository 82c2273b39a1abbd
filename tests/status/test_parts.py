"""The settings, the gate, the chart and the words."""

from base64 import b64encode

import anyio
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from sidekicks_bridge import metrics
from sidekicks_bridge.config.status import StatusSettings
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.status.auth import authorize
from sidekicks_bridge.status.chart import lay_out
from sidekicks_bridge.status.memory import MemorySampler
from sidekicks_bridge.status.snapshot import DailyUsage
from sidekicks_bridge.status.translations import PageTranslator
from sidekicks_bridge.supervisor.slots import WaitReason
from tests.status.visitor import TOKEN


def answer(settings, **headers):
    try:
        authorize(headers, StatusSettings(**settings))
    except web.HTTPException as refusal:
        return refusal.status
    return 200


@pytest.mark.parametrize("listen", [8710, ":8710", "localhost", "::1:80", "[x]:80", "a:65536", "127.1:80", "a..b:1"])
def test_an_address_that_is_not_one_is_refused(listen):
    with pytest.raises(ValidationError, match="is not HOST:PORT"):
        StatusSettings(listen=listen, token=TOKEN)


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "10.1.2.3", "status.example.org", "localhost.example.org"])
def test_beyond_loopback_only_the_token_opens_it(host):
    with pytest.raises(ValidationError, match="needs a token"):
        StatusSettings(listen=f"{host}:8710")
    with pytest.raises(ValidationError, match="too short"):
        StatusSettings(listen=f"{host}:8710", token="secret")
    settings = {"listen": f"{host}:8710", "token": f"{TOKEN}\r\n"}
    for right in (f"Bearer {TOKEN}", f"bearer {TOKEN}", f"Basic {b64encode(f'any:{TOKEN}'.encode()).decode()}"):
        assert answer(settings, Authorization=right) == 200
    for wrong in ("", "Bearer", f"Bearer {TOKEN[:-1]}", "Bearer é\udcff", "Basic é", "Basic a", TOKEN):
        assert answer(settings, Authorization=wrong, Host="localhost") == 401


@pytest.mark.parametrize("listen", ["127.0.0.1:8710", "[::1]:8710", "LocalHost:8710"])
def test_on_loopback_only_a_loopback_host_is_served(listen):
    for host in ("localhost", "localhost:9000", "127.0.0.1:8710", "[::1]:8710"):
        assert answer({"listen": listen}, Host=host) == 200
    for host in ("", "example.org:8710", "localhost.example.org", "127.0.0.1.example.org", "0.0.0.0:8710", "[::1"):
        assert answer({"listen": listen}, Host=host) == 403


@given(st.lists(st.dictionaries(st.sampled_from("abcdefghi"), st.integers(1, 10**6)), min_size=1, max_size=5))
def test_each_bar_is_as_high_as_its_days_turns_and_fits(days):
    chart = lay_out([DailyUsage("2027-01-01", turns, {}) for turns in days])
    assert len(chart.series) <= 6
    assert sum(series.turns for series in chart.series) == sum(sum(turns.values()) for turns in days)
    for bar, turns in zip(chart.bars, days, strict=True):
        assert sum(part.height for part in bar.parts) * chart.ceiling / 100 == pytest.approx(sum(turns.values()))
        assert all(part.top >= 0 for part in bar.parts)


def test_figures_are_written_in_each_languages_way():
    def written(say):
        spans = [say.span(seconds) for seconds in (0.2, 61, 3601, 90_000)]
        return [*spans, say.size(1_250_000_001), say.costs({"USD": 1234.5}), say.date("2027-08-02")]

    assert written(PageTranslator("en")) == ["<1 s", "1 min 1 s", "1 h", "1 d 1 h", "1.3 GB", "1,234.50 USD", "Aug 2"]
    assert written(PageTranslator("fr"))[3:] == ["1 j 1 h", "1,3 Go", "1\u202f234,50 USD", "2 août"]
    assert all(PageTranslator("fr")(f"turn.{reason.name.lower()}") for reason in WaitReason)


def test_an_agent_cannot_make_labels_of_its_own():
    for currency in ("usd", "PRIVATE words", *(f"A{a}{b}" for a in "ABCDEF" for b in "ABCDEF")):
        metrics.count_cost("coder", 1, currency)
    (family,) = (family for family in metrics.REGISTRY.collect() if family.name == "sidekicks_cost")
    costs = {sample.labels["currency"]: sample.value for sample in family.samples}
    assert (len(costs), costs["USD"], costs["other"]) == (9, 1, 30)


async def test_an_agent_that_cannot_be_measured_holds_up_nobody_and_is_asked_once():
    class Process:
        def __init__(self, size):
            self.size, self.asked = size, 0

        async def memory(self):
            self.asked += 1
            if self.size == "gone":
                raise UserFacingError(Phrase.INTERRUPTED)
            return self.size or await anyio.sleep_forever()

    processes = [Process(None), Process("gone"), Process(5)]
    async with anyio.create_task_group() as tasks:
        memory = MemorySampler(tasks)
        for _ in range(2):
            await memory.refresh(processes, patience=0.01)
        assert [memory.of(process) for process in processes] == [None, None, 5]
        assert processes[0].asked == 1
        tasks.cancel_scope.cancel()
