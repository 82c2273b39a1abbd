"""From `init` to an agent's own account, on a Synapse that gets the printed file."""

from sidekicks_matrix.demo.synapse import LocalSynapse
from sidekicks_matrix.demo.user_client import MatrixUserClient
from tests.onboarding.machine import read


async def test_init_offers_the_service_and_doctor_says_what_it_still_lacks(machine, tmp_path):
    (file := tmp_path / "service.yaml").write_text(
        "{id: other, url: null, as_token: a, hs_token: b, sender_localpart: other, namespaces: {}}"
    )
    synapse = LocalSynapse(tmp_path / "synapse", settings={"app_service_config_files": [str(file)]})
    machine.install("goose")
    with synapse.running():
        await synapse.ready()
        ana = MatrixUserClient(synapse.url, await synapse.register("ana", "password"))
        flags = ["--server", synapse.url, "--bot", "@sidekicks:localhost", "--admin", ana.id, "--room", "dev"]
        done = await machine.run("init", "--platform", "matrix", *flags, "--appservice", "yes")
        assert done.status == 0 and "every 5 s" in done.text and "sidekicks-bridge registration" in done.text, done.text
        assert read(machine.home / "bridge.yaml")["matrix"]["appservice"] == {"token": "${MATRIX_SERVICE_TOKEN}"}
        done = await machine.run("doctor")
        assert done.status == 1 and "does not accept matrix.appservice.token" in done.text, done.text

        file.write_text((await machine.run("registration")).text)
        synapse.stop()
        synapse.start()
        await synapse.ready()
        async with ana.client.client_session:
            room = {"room_alias_name": "dev", "power_level_content_override": {"invite": 50}}
            await ana.create_room(preset="private_chat", invite=["@sidekicks:localhost"], **room)
        await machine.run("doctor", "--live", "#dev:localhost")
        done = await machine.run("doctor")
        assert "acts as the bot, and as @sk_goose:localhost" in done.text, done.text
        assert "may not invite the agents to #dev:localhost" in done.text, done.text
