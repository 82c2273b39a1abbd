from pathlib import Path

from tests.network.rig import run_on_loopback


def test_a_persona_and_another_account_work_in_a_closed_network(tmp_path):
    assert run_on_loopback(Path(__file__).with_name("autonomous_agents.py"))
