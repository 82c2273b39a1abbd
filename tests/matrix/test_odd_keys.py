"""Anyone can send the bot's device anything. None of it may raise, since the same sync would come again."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nio.crypto import OlmDevice, OutboundGroupSession

from sidekicks_matrix.crypto.device import BotDevice
from sidekicks_matrix.crypto.encryption import DeviceEncryption
from sidekicks_matrix.crypto.formats import MEGOLM
from sidekicks_matrix.crypto.peer_identities import IdentityPins
from sidekicks_matrix.crypto.prekeys import PrekeyPublisher
from sidekicks_matrix.crypto.room_keys import DecryptFailure
from tests.support.adapter_host import AdapterHost
from tests.support.matrix import MatrixTeam

ODD = st.sampled_from([None, 0, 1, "", "AwAA", "A" * 43, "A" * 300, "\ud83d", MEGOLM, [], {}])


class Pair:
    def __init__(self, folder):
        self.bot, self.ana = BotDevice(folder, "@bot:x", "BOT"), BotDevice(folder, "@ana:x", "ANA")
        self.encryption = DeviceEncryption(
            None, self.bot, PrekeyPublisher(self.bot), IdentityPins(AdapterHost(MatrixTeam, folder))
        )
        self.bot.account.generate_one_time_keys(1)
        self.ana.create_session(*self.bot.account.one_time_keys["curve25519"].values(), self.bot.curve_key)

    def sealed(self, content):
        return self.ana.encrypt_for(OlmDevice("@bot:x", "BOT", self.bot.account.identity_keys), "m.room_key", content)

    def deliver(self, content, sender="@ana:x", kind="m.room.encrypted"):
        self.encryption.receive_sync({"to_device": {"events": [{"type": kind, "sender": sender, "content": content}]}})

    def open(self, content, room="!r", sender="@ana:x"):
        return self.encryption.room_keys.decrypt(room, {"event_id": "$e", "sender": sender, "content": content})


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return Pair(tmp_path_factory.mktemp("keys"))


def new_key():
    key = OutboundGroupSession()
    key.mark_as_shared()
    return key, {"algorithm": MEGOLM, "room_id": "!r", "session_id": key.id, "session_key": key.session_key}


def encrypted_with(key, plaintext):
    return {"algorithm": MEGOLM, "session_id": key.id, "ciphertext": key.encrypt(plaintext)}


def test_a_key_opens_only_its_givers_events_in_its_room(pair):
    key, shared = new_key()
    payload = {"type": "m.room.message", "room_id": "!r", "content": {"body": "hi"}}
    event = encrypted_with(key, json.dumps(payload))
    pair.deliver(pair.sealed(shared), sender="@eve:x")
    assert [pair.open(event, sender=sender) for sender in ("@ana:x", "@eve:x")] == [DecryptFailure.KEY_MISSING] * 2
    pair.deliver(pair.sealed(shared))
    assert pair.open(event)["content"] == {"body": "hi"}
    assert [pair.open(event, sender="@eve:x"), pair.open(event, room="!other")] == [DecryptFailure.KEY_MISSING] * 2
    for plaintext in (json.dumps(payload | {"room_id": "!other"}), "[" * 30_000, "[]", "{"):
        assert pair.open(encrypted_with(key, plaintext)) is DecryptFailure.PERMANENT


@settings(max_examples=60)
@given(st.data())
def test_odd_values_in_any_field_raise_nothing(pair, data):
    def spoiled(value):
        return value | data.draw(st.dictionaries(st.sampled_from(sorted(value)), ODD, min_size=1, max_size=2))

    key, shared = new_key()
    pair.deliver(pair.sealed(json.loads(json.dumps(spoiled(shared)).replace("\\ud83d", ""))))
    pair.deliver(spoiled(shared), kind="m.room_key.withheld")
    message = pair.sealed(shared)
    pair.deliver(spoiled(message))
    pair.deliver(message | {"ciphertext": {name: spoiled(part) for name, part in message["ciphertext"].items()}})
    pair.deliver(pair.sealed(shared))
    assert isinstance(pair.open(spoiled(encrypted_with(key, "{}"))), DecryptFailure)
