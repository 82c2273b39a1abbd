"""In an encrypted room, only the devices that a person's pinned identity signs can speak in their name."""

import pytest

from sidekicks_matrix.crypto.device import BotDevice
from sidekicks_matrix.crypto.formats import signed
from sidekicks_matrix.crypto.peer_identities import DeviceTrust, IdentityPins, KeyGiver, PeerIdentities
from tests.support.adapter_host import AdapterHost
from tests.support.bridge import script
from tests.support.matrix import PASSWORD, MatrixTeam
from tests.support.matrix_person import EncryptingPerson


async def second_device(team, person, cleanup):
    who = {"type": "m.id.user", "user": person.id}
    login = await person.call(
        "POST", "login", body={"type": "m.login.password", "identifier": who, "password": PASSWORD}
    )
    device = EncryptingPerson(team.url, login, team.look_again)
    cleanup.push_async_callback(device.client.client_session.close)
    await device.publish_keys()
    return device


async def test_an_unsigned_device_a_reaction_a_replay_and_a_new_identity_are_refused(encrypted, new_bridge, cleanup):
    team, ana = encrypted, encrypted.ana
    await ana.new_identity(PASSWORD)
    await ana.sign_device(ana.olm.device_id)
    plain = await team.new_room(encrypted=False)
    bridge = new_bridge(team)
    bridge.settings["matrix"]["rooms"]["dev"] = [team.alias, plain]
    await bridge.start()

    thread = await team.say(f"@coder {script(['command', 'make one', 0, 'ok', True], ['say', 'It ran.'])}")
    card = await team.reply(thread, "`!deny")
    assert "👍" not in card.text
    await team.react(card.id, "👍")
    await team.reply(thread, "A reaction approves nothing")
    unsigned = await second_device(team, ana, cleanup)
    chatter = await unsigned.say(team.room, "lunch?")
    await unsigned.say(team.room, "!approve", thread)
    await team.reply(thread, "has not verified")
    assert team.texts(chatter) == [] and not any("It ran." in text for text in team.texts(thread))
    await ana.sign_device(unsigned.olm.device_id)
    await unsigned.say(team.room, "!approve", thread)
    await team.reply(thread, "It ran.")

    once = await team.ask("@coder only once", "echo: only once")
    await bridge.restart()
    replayed = await ana.send_as_is(team.room, ana.wire[once]["content"], "m.room.encrypted")
    await team.settle()  # By `boss`, who has no identity and is heard as ever.
    assert team.texts(replayed) == []

    await ana.new_identity(PASSWORD)
    new = await second_device(team, ana, cleanup)
    await ana.sign_device(new.olm.device_id)
    await team.reply(await new.say(team.room, "@coder reset"), f"`!trust {ana.id}`")
    await team.ask(f"!trust {ana.id}", "Only an admin", by="bob")
    await team.ask(f"!trust {ana.id}", "only in an encrypted", by="boss", room=plain)
    await team.ask("!trust Ana", f"`{ana.id}`", by="boss")
    await team.ask(f"!trust {ana.id}", "is accepted", by="boss")
    await team.reply(await new.say(team.room, "@coder trusted"), "echo: trusted")
    await team.ask("@coder from the old identity", "has not verified")
    assert not bridge.events("prompt", message="reset")

    await ana.new_identity(PASSWORD)
    await team.ask("@coder once more", "has changed")
    await bridge.stop()
    done = await bridge.call("reset-identity", "--trust", ana.id)
    assert "is accepted" in done.stdout and done.stderr == ""
    assert "no new identity" in (await bridge.call("reset-identity", "--trust", ana.id)).stderr


@pytest.mark.parametrize(
    ("published", "trust"),
    [
        ("as pinned", DeviceTrust.SIGNED),
        ("signed out", DeviceTrust.SIGNED),
        ("another signer", DeviceTrust.UNSIGNED),
        ("another device's signature", DeviceTrust.UNSIGNED),
        ("no identity", DeviceTrust.CHANGED),
    ],
)
def test_a_server_cannot_vouch_for_a_device_by_what_it_publishes(published, trust, tmp_path):
    user = "@ana:x"
    master, signer, stranger, device = (BotDevice(tmp_path, user, name) for name in "ABCD")

    def public(key, use):
        return {"user_id": user, "usage": [use], "keys": {f"ed25519:{key.signing_key}": key.signing_key}}

    def by(key, value):
        return signed(value, key.account, user, key.signing_key)

    def answer(signer_key, description):
        keys = {"master_keys": public(master, "master"), "self_signing_keys": signer_key}
        return {name: {user: value} for name, value in (keys | {"device_keys": {"D": description}}).items()}

    genuine = by(master, public(signer, "self_signing"))
    identities = PeerIdentities(IdentityPins(AdapterHost(MatrixTeam, tmp_path)))
    identities.learn(user, answer(genuine, {}))
    answers = {
        "as pinned": answer(genuine, by(signer, device.description)),
        "signed out": answer(genuine, {}),
        "another signer": answer(by(stranger, public(stranger, "self_signing")), by(stranger, device.description)),
        "another device's signature": answer(
            genuine, by(signer, stranger.description) | {"keys": device.description["keys"]}
        ),
        "no identity": {"device_keys": {user: {"D": device.description}}},
    }
    identities.learn(user, answers[published])
    sent_along = by(signer, device.description) if published == "signed out" else {}
    assert identities.trust(user, KeyGiver(device.curve_key, sent_along), is_current=True) is trust
