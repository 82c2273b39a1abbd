"""The real program behind the real bridge. It needs nothing installed, but is too slow for `make test`."""

from tests.persona.model import call, scripted_model
from tests.persona.rig import AGENT, PROGRAM, agent, write


async def test_a_persona_answers_in_a_matrix_thread(matrix, new_bridge, cleanup, tmp_path):
    model = await cleanup.enter_async_context(scripted_model())
    acme = {"provider": {"id": "acme", "base_url": f"{model.url}/v1", "key_required": False}}
    acme["models"] = [{"id": "m", "supports_tools": True, "input_cost_per_m": 100.0, "output_cost_per_m": 0.0}]
    forge = {"commands": [{"name": "plan", "description": "Plans.", "prompt": "Make a plan."}]}
    own = agent("file_write", model={"provider": "acme"})
    registry = write(tmp_path / "registry", {AGENT: own, "providers/acme.toml": acme, "forge.yaml": forge})
    definition = {"command": PROGRAM, "args": [str(registry / AGENT), "--forge", str(registry / "forge.yaml")]}
    bridge = await new_bridge(
        matrix, agents={"atlas": definition}, per_agent={"atlas": {"instructions": "Be kind."}}
    ).start()
    model.replies += [call("file_write", path="trip.md", content="Lisbon\n"), "It is written down."]
    thread = await matrix.ask("@atlas plan a trip", "`!deny")
    assert "+Lisbon" in (await matrix.reply(thread, "Write trip.md")).text
    await matrix.ask("!approve", "It is written down.", thread)
    assert (tmp_path / "work/trip.md").read_text() == "Lisbon\n" and "Be kind." in model.last.system
    await bridge.restart()
    model.replies.append("Here is the plan.")
    await matrix.ask("!atlas:plan for May", "Here is the plan.", thread)
    assert model.last.said("user")[-1] == "Make a plan.\n\nfor May" and model.results == ["Wrote 7 bytes."]
    await matrix.ask("!usage", "0.30 USD", thread)
