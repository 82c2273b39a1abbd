"""Agents on another host, through a real sshd."""

import pytest

from tests.onboarding.machine import doctor
from tests.system.runtimes.places import write_program
from tests.system.runtimes.test_runtimes import place

__all__ = ["place"]

pytestmark = pytest.mark.parametrize("place", ["ssh"], indirect=True)


async def test_it_is_confined_there_and_nothing_is_left(place, slack):
    done = await doctor(place.bridge(slack))
    assert done.status == 0 and "none in another room or in its account's HOME." in done.text, done.text
    assert "It opens a session" in done.text
    assert not list(place.folder.rglob("*doctor-*"))


async def test_a_host_that_cannot_confine_serves_only_open_rooms(place, slack):
    write_program(place.folder / "broken/python3", "exit 1")
    settings = place.folder / "sshd_config"
    settings.write_text(settings.read_text().replace("SetEnv ", f"SetEnv PATH={place.folder}/broken:/usr/bin:/bin "))
    place.stop()
    await place.start()
    done = await doctor(place.bridge(slack))
    assert done.status == 0 and "serves only rooms that are open to all, or its only room" in done.text, done.text
    assert "needs Python" in done.text and "Fix: Install it." in done.text and "It opens a session" in done.text
