"""The bot's device, its keys and its signing identity, on a real Synapse."""

import asyncio
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing

from sidekicks_matrix.crypto.formats import is_signed
from tests.support.bridge import PROGRAM
from tests.support.matrix import PASSWORD
from tests.support.matrix_proxy import proxied
from tests.support.waiting import until


async def devices(team):
    """Each of the bot's devices that has keys, and whether its identity vouches for it."""
    bot = team.bot_id
    keys = await team.ana.call("POST", "keys", "query", body={"device_keys": {bot: []}})
    (master,) = keys["master_keys"][bot]["keys"].values()
    (signer,) = keys["self_signing_keys"][bot]["keys"].values()
    assert is_signed(keys["self_signing_keys"][bot], bot, master, master)
    return {name: is_signed(device, bot, signer, signer) for name, device in keys["device_keys"][bot].items()}


async def claim(team):
    wanted = {team.bot_id: {team.bot["device_id"]: "signed_curve25519"}}
    claimed = await team.ana.call("POST", "keys", "claim", body={"one_time_keys": wanted})
    (key,) = claimed["one_time_keys"][team.bot_id][team.bot["device_id"]].values()
    return key


async def revoke(team, device):
    await team.synapse.admin("DELETE", f"v2/users/{team.bot_id}/devices/{device}")
    await team.ana.send_as_is(team.room, {}, "org.example.noise")  # A sync that is under way outlives its token.


async def reset_identity(bridge, password):
    command = [PROGRAM, "reset-identity", "-c", bridge.folder / "bridge.yaml"]
    options = {"env": bridge.env, "input": password, "text": True, "capture_output": True, "timeout": 60}
    return await asyncio.to_thread(subprocess.run, command, **options)


async def test_keys_outlast_kills_during_the_first_upload_running_out_and_an_old_backup(encrypted, new_bridge, cleanup):
    team = encrypted
    proxy = await cleanup.enter_async_context(proxied(team))
    bridge = new_bridge(team)
    keys, backup = bridge.folder / "state/matrix", bridge.folder / "backup"
    for words in ("/keys/upload", "/keys/device_signing/upload"):
        proxy.rules = {words: "mute"}
        bridge.launch()
        await until(lambda words=words: words in proxy.spoiled, lambda: bridge.log)
        await bridge.stop(signal.SIGKILL)
    shutil.copytree(keys, backup)
    proxy.rules = {}

    for _ in range(50):
        await claim(team)
    assert (await claim(team))["fallback"]
    await bridge.start()
    assert await devices(team) == {team.bot["device_id"]: True}
    await team.ask("@coder by the fallback key", "echo: by the fallback key")
    while "fallback" in await claim(team):
        await asyncio.sleep(0.1)
    await bridge.stop()

    shutil.rmtree(keys)
    shutil.copytree(backup, keys)  # It knows neither ana's session nor the newer one-time keys.
    with closing(sqlite3.connect(keys / "keys.db")) as file:
        file.execute("PRAGMA user_version = 1000")  # Else it is known as an old copy, and the device is replaced.
    team.ana.discard_key(team.room)
    await team.say("on the session that was lost")
    for _ in range(30):
        await claim(team)
    proxy.passed.clear()
    await bridge.start()
    await until(lambda: any("sendToDevice" in path for path in proxy.passed), lambda: bridge.log)
    await until(lambda: len(next(iter(team.ana.olm.session_store.values()))) > 1)
    team.ana.discard_key(team.room)
    await team.ask("@coder on a new session", "echo: on a new session")
    assert not bridge.logged("the server refused")


async def test_lost_keys_a_foreign_identity_and_a_revoked_token_each_have_their_mend(encrypted, new_bridge):
    team = encrypted
    bridge = new_bridge(team)
    settings = bridge.settings["matrix"]
    await bridge.start()
    await bridge.stop()

    shutil.rmtree(bridge.folder / "state/matrix")  # Now the token's device and the identity are another client's.
    bridge.launch()
    assert await bridge.exited() == 1
    assert "already has encryption keys" in bridge.log
    assert "or use matrix.password" in bridge.log

    login = {"type": "m.login.password", "identifier": {"type": "m.id.user", "user": team.bot_id}, "password": PASSWORD}
    fresh = await team.ana.call("POST", "login", body=login)
    settings["accessToken"] = fresh["access_token"]
    await bridge.start()
    assert "reset-identity" in bridge.logged("the bot's device is not cross-signed")[0]["fix"]
    team.look_again()
    await team.ask("@coder unsigned", "echo: unsigned")
    await bridge.stop()

    refused = await reset_identity(bridge, "not it\n")
    assert (refused.returncode, "not accepted" in refused.stderr) == (1, True)
    done = await reset_identity(bridge, f"{PASSWORD}\n")
    assert (done.returncode, done.stderr) == (0, "")
    assert await devices(team) == {team.bot["device_id"]: False, fresh["device_id"]: True}

    await bridge.start()
    assert not bridge.logged("the bot's device is not cross-signed")
    await revoke(team, fresh["device_id"])
    assert await bridge.exited() == 1
    assert "Give matrix.accessToken" in bridge.log


async def test_with_a_password_a_revoked_token_or_lost_keys_bring_a_new_device(encrypted, new_bridge):
    team = encrypted
    bridge = new_bridge(team, env={"PASSWORD": PASSWORD})
    del bridge.settings["matrix"]["accessToken"]
    bridge.settings["matrix"]["password"] = "${PASSWORD}"
    await bridge.start()
    await team.settle()
    (first,) = await devices(team)

    await revoke(team, first)
    second = (await until(lambda: bridge.logged("signed in again"), lambda: bridge.log))[0]["device"]
    assert await devices(team) == {second: True}
    team.look_again()
    await team.ask("@coder again", "echo: again")

    await bridge.stop()
    shutil.rmtree(bridge.folder / "state/matrix")
    await bridge.start()
    (third,) = await devices(team)
    assert len({first, second, third}) == 3
    team.look_again()
    await team.ask("@coder once more", "echo: once more")
