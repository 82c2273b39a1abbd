"""Element's encryption, in the mode that gives keys only to cross-signed devices and reads only theirs."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.interop.install import BIN, modules
from tests.support.bridge import script
from tests.support.matrix import PASSWORD, MatrixTeam
from tests.support.waiting import until


class StrictClient:
    def __init__(self, team, account, folder):
        facts = {"modules": str(modules("js-sdk")), "url": team.url, "account": account, "room": team.room}
        command = [
            BIN / "node",
            Path(__file__).with_name("strict_client.mjs"),
            json.dumps(facts | {"ours": [team.bot_id, team.agent("coder")]}),
        ]
        self._out, self._log = folder / "client.jsonl", folder / "client.log"
        with self._out.open("w") as out, self._log.open("w") as log:
            self._process = subprocess.Popen(command, env={}, stdin=subprocess.PIPE, stdout=out, stderr=log, bufsize=0)

    def close(self):
        self._process.kill()
        self._process.communicate()

    def lines(self, key):
        lines = map(json.loads, self._out.read_text().split("\n")[:-1])
        return [line for line in lines if key in line]

    async def wait_for(self, fact):
        return await until(fact, lambda: f"{self._out.read_text()}\n{self._log.read_text()[-3000:]}")

    async def say(self, text):
        before = len(self.lines("sent"))
        self._process.stdin.write(f"{text}\n".encode())
        return (await self.wait_for(lambda: self.lines("sent")[before:]))[0]["sent"]

    async def read(self, words):
        return (await self.wait_for(lambda: [line for line in self.lines("text") if words in line["text"]]))[0]


@pytest.mark.parametrize("appservice", [False, True], ids=["bot", "appservice"])
async def test_a_strict_client_is_read_and_answered_with_no_shield_also_across_downtime(
    js_sdk, synapse, new_bridge, cleanup, tmp_path, appservice
):
    team = MatrixTeam(synapse)
    cleanup.push_async_callback(team.close)
    bridge = new_bridge(await team.open(encrypted=True, appservice=appservice))
    account = await synapse.register(f"strict{appservice:d}", PASSWORD)
    bridge.settings["matrix"]["users"].append(account["user_id"])
    await bridge.start()
    client = StrictClient(team, account, tmp_path)
    cleanup.callback(client.close)
    await client.wait_for(lambda: client.lines("ready"))

    await bridge.stop()
    mention = await client.say("@coder 漢字 while you were away")
    await bridge.start()
    first = await client.read("echo: 漢字 while you were away")
    assert (first["sender"], first["shared"]) == (team.agent("coder") if appservice else team.bot_id, True)
    relation = first["relation"]
    assert (relation["rel_type"], relation["event_id"]) == ("m.thread", mention)

    await client.say(f"@coder {script(['stream', 10, 10])}")
    assert (await client.read("w9"))["relation"]["rel_type"] == "m.replace"

    visibility = ("rooms", team.room, "state", "m.room.history_visibility", "")
    await team.ana.call("PUT", *visibility, body={"history_visibility": "joined"})
    await client.say("@coder for members only")
    closed = await client.read("echo: for members only")
    assert closed["shared"] is False and closed["session"] != first["session"]

    await client.say("!agents")
    assert (await client.read("`@coder`"))["sender"] == team.bot_id
    await bridge.stop()
    assert (await bridge.call("backup", str(tmp_path / "backup.db"))).returncode == 0
    shutil.rmtree(bridge.folder / "state")
    (bridge.folder / "state").mkdir(mode=0o700)
    shutil.copy(tmp_path / "backup.db", bridge.folder / "state/restore.db")
    bridge.settings["matrix"]["password"] = PASSWORD
    await bridge.start()
    await team.settle()
    await client.say("@coder after a restore")
    await client.read("echo: after a restore")

    latest = {line["id"]: (line["failure"], line["shield"]) for line in client.lines("id")}
    assert set(latest.values()) == {(None, "NONE")}
