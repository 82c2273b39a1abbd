"""Runs the tests that try the walls where nothing but loopback exists."""

from pathlib import Path

from tests.network.rig import run_on_loopback
from tests.support.backends import path_for


def test_a_closed_network_leads_only_to_the_proxy(tmp_path):
    path_for("bubblewrap", tmp_path)
    assert run_on_loopback(Path(__file__).with_name("closed_network.py"))


def test_an_api_key_stays_in_the_bridge():
    assert run_on_loopback(Path(__file__).with_name("held_keys.py"))


def test_a_host_is_asked_for_in_the_thread(tmp_path):
    path_for("bubblewrap", tmp_path)
    assert run_on_loopback(Path(__file__).with_name("host_questions.py"))
