from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.routines.phrases import RoutinePhrase
from sidekicks_bridge.routines.when import read_when
from sidekicks_bridge.routing.cron import next_run, shortest_interval

PARIS = ZoneInfo("Europe/Paris")
NOW = datetime(2030, 3, 29, 10, tzinfo=PARIS).timestamp()  # A Friday. The clocks go forward on Sunday.


@pytest.mark.parametrize(
    ("words", "meant"),
    {
        "in 2 hours": "03-29 12:00",
        "In an hour and 5 minutes": "03-29 11:05",
        "in 1h30m": "03-29 11:30",
        "in 1.5 hours": "03-29 11:30",
        "dans 1h30": "03-29 11:30",
        "dans une semaine": "04-05 11:00",
        "at 9": "03-30 09:00",
        "17:30": "03-29 17:30",
        "at 5:30pm": "03-29 17:30",
        "at 5 p.m.": "03-29 17:00",
        "tomorrow at 12 am": "03-30 00:00",
        "demain à 9h30": "03-30 09:30",
        "demain à 9 h 30": "03-30 09:30",
        "friday at 9": "04-05 09:00",
        "on Monday 9:00": "04-01 09:00",
        "2030-04-02 14:00": "04-02 14:00",
        "2030-04-02T14:00:00Z": "04-02 16:00",
        "2030-04-02T14:00-01:00": "04-02 17:00",
        "tomorrow at 9 America/New_York": "03-30 14:00",
        "every day at 9": "0 9 * * *",
        "every weekday at 9:15,": "15 9 * * MON-FRI",
        "every Thursday and monday at 4pm": "0 16 * * MON,THU",
        "chaque jour ouvré à 9h": "0 9 * * MON-FRI",
        "tous les lundis à 8 heures": "0 8 * * MON",
        "every hour": "0 */1 * * *",
        "toutes les 30 minutes": "*/30 * * * *",
        "0 9 * * MON-FRI": "0 9 * * MON-FRI",
        "`0 9 1 * *` UTC": "0 9 1 * *",
    }.items(),
)
def test_a_time_is_read_and_the_prompt_left_whole(words, meant):
    times, rest = read_when(f"{words} a 2nd look at src/app?", "Europe/Paris", NOW)
    assert (times.cron or f"{datetime.fromtimestamp(times.once_at, PARIS):%m-%d %H:%M}") == meant
    assert rest == "a 2nd look at src/app?"


@pytest.mark.parametrize(
    ("words", "refusal"),
    {
        "at 25:00": RoutinePhrase.NOT_A_TIME,
        "at 13pm": RoutinePhrase.NOT_A_TIME,
        "2030-02-30 9:00": RoutinePhrase.NOT_A_TIME,
        "0 9 31 2 *": RoutinePhrase.NOT_A_TIME,
        "0 9 * * look": RoutinePhrase.NOT_A_TIME,
        "today at 9": RoutinePhrase.IN_THE_PAST,
        "in 999999999 weeks": RoutinePhrase.TOO_FAR,
        "every 7 hours": RoutinePhrase.UNEVEN,
        "every 0 minutes": RoutinePhrase.UNEVEN,
        "at 9 Europe/Pari": RoutinePhrase.UNKNOWN_ZONE,
    }.items(),
)
def test_a_time_that_cannot_be_is_refused_with_the_reason(words, refusal):
    with pytest.raises(UserFacingError) as error:
        read_when(words, "Europe/Paris", NOW)
    assert error.value.phrase is refusal


WORDS = ["in ", "every ", "at ", "9", "0 ", "* ", "/", "h", " ", ":30", "pm", "monday ", "9999-12-31 ", "Z", "٣", "ſ"]


@given(st.lists(st.sampled_from(WORDS), max_size=8).map("".join))
def test_any_text_is_a_time_to_come_or_a_refusal(text):
    with suppress(UserFacingError):
        if read := read_when(text, "Europe/Paris", NOW):
            assert (read[0].once_at or next_run(read[0].cron, read[0].time_zone, NOW)) > NOW


def test_the_shortest_interval_counts_across_hours_and_days():
    crons = ("*/25 * * * *", "0,59 0,23 * * MON,TUE", "0 9 * * MON,WED", "* * 29 2 *")
    assert [shortest_interval(cron, NOW) for cron in crons] == [600, 60, 2 * 86_400, 60]
