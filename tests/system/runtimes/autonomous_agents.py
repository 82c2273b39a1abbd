"""`autonomy: confined` through the real bridge. `test_closed_network.py` runs this file where only loopback exists."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.network.closed_network import CLIENT
from tests.network.rig import marker_server
from tests.persona.model import call, scripted_model
from tests.persona.rig import AGENT, PROGRAM, agent, write
from tests.support.bridge import make_repository, script
from tests.system.runtimes.places import Place

KEY = "real-key-8c1d2e7a"
AUTONOMOUS = {"isolation": "worktree", "autonomy": "confined"}


async def test_a_persona_works_unasked_without_its_key_and_fetches_through_the_proxy(slack, new_bridge, tmp_path):
    async with marker_server("the page") as upstream, scripted_model() as model:
        acme = {"provider": {"id": "acme", "base_url": f"{model.url}/v1", "api_key_env": "ACME_KEY"}}
        acme["models"] = [{"id": "m", "supports_tools": True}]
        own = agent("file_write", "shell_exec", "web_fetch", model={"provider": "acme"})
        own["capabilities"] |= {"shell": ["*"], "network": ["*"]}
        registry = write(tmp_path / "registry", {AGENT: own, "providers/acme.toml": acme})
        definition = {"command": PROGRAM, "args": [str(registry / AGENT)], "env": {"ACME_KEY": KEY}}
        settings = {"atlas": AUTONOMOUS | {"hosts": ["docs.test"]}}
        bridge = new_bridge(slack, agents={"atlas": definition}, per_agent=settings, env={"HTTP_PROXY": upstream.url})
        make_repository(bridge.folder / "work")
        await bridge.start()
        model.replies += [
            call("file_write", path="trip.md", content="Lisbon\n"),
            call("shell_exec", command="cat /proc/*/environ | tr '\\0' '\\n' | grep ^ACME_KEY= > seen; cat trip.md"),
            call("web_fetch", url="http://docs.test/"),
            "All done.",
        ]
        await slack.ask("@atlas plan a trip", "All done.")
        assert [result.strip() for result in model.last.said("tool")] == ["Wrote 7 bytes.", "Lisbon", "the page"]
        assert model.last.headers["Authorization"] == f"Bearer {KEY}"
        [seen] = bridge.room_folder(slack).rglob("seen")
        assert "sidekicks-placeholder-" in seen.read_text() and KEY not in seen.read_text()


async def test_an_agent_under_another_account_gets_the_proxy_too(slack, cleanup):
    folder = Path(cleanup.enter_context(TemporaryDirectory()))
    folder.chmod(0o755)
    place = Place("account", folder)
    async with marker_server("open") as listed, marker_server("secret") as other:
        bridge = place.bridge(slack, AUTONOMOUS | {"hosts": [f"127.0.0.1:{listed.port}"]})
        cleanup.push_async_callback(bridge.close)
        (bridge.script_folder / "client.py").write_text(CLIENT)
        await bridge.start()
        command = f"echo seen $(/usr/bin/python3 -IS {bridge.script_folder}/client.py {listed.port} {other.port})"
        await slack.ask(f"@coder {script(['shell', command])}", "seen open unreachable")
