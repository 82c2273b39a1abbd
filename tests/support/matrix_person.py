"""A person whose client encrypts, with nio's own Olm machine as it comes."""

import asyncio
import json
from functools import partial
from uuid import uuid4

from nio import KeysClaimResponse, KeysQueryResponse, KeysUploadResponse, ToDeviceEvent
from nio.crypto import Olm, OlmAccount
from nio.store import SqliteMemoryStore
from vodozemac import MegolmMessage

from sidekicks_bridge.chat.retry import with_retries
from sidekicks_matrix.crypto.formats import signed
from sidekicks_matrix.demo.user_client import MatrixUserClient


class EncryptingPerson(MatrixUserClient):
    """Only one of a team needs to sync: it tells the others, through `on_change`, when members or devices change."""

    def __init__(self, url, account, on_change):
        super().__init__(url, account)
        self.olm = Olm(self.id, account["device_id"], SqliteMemoryStore(self.id, account["device_id"]))
        self.wire = {}
        """Each event as the server has it."""
        self.unread = []
        """Events whose key has not come."""
        self.held_keys = None
        """While this is a list, room keys go into it, and not to the server."""
        self._on_change = on_change
        self._members = {}
        self._shared_with = {}
        self._sending = asyncio.Lock()

    async def call(self, method, *path, body=None):
        return await with_retries(partial(self.client.call, method, *path, body=body))

    async def publish_keys(self):
        answer = await self.call("POST", "keys", "upload", body=self.olm.share_keys())
        self.olm.handle_response(KeysUploadResponse(0, answer["one_time_key_counts"]["signed_curve25519"]))

    async def new_identity(self, password):
        """Make a cross-signing identity, or replace the one that there is. It signs no device yet."""
        master, self._signer = OlmAccount(), OlmAccount()

        def public(key, use):
            return {"user_id": self.id, "usage": [use], "keys": {f"ed25519:{_name(key)}": _name(key)}}

        auth = {"type": "m.login.password", "identifier": {"type": "m.id.user", "user": self.id}, "password": password}
        signer = signed(public(self._signer, "self_signing"), master, self.id, _name(master))
        body = {"master_key": public(master, "master"), "self_signing_key": signer, "auth": auth}
        await self.call("POST", "keys", "device_signing", "upload", body=body)

    async def sign_device(self, device):
        listed = (await self.call("POST", "keys", "query", body={"device_keys": {self.id: []}}))["device_keys"]
        description = signed(listed[self.id][device], self._signer, self.id, _name(self._signer))
        answer = await self.call("POST", "keys", "signatures", "upload", body={self.id: {device: description}})
        assert not answer.get("failures"), answer

    def forget_members(self):
        self._members = {}

    def discard_key(self, room):
        self._shared_with.pop(room, None)

    async def send_keys(self, messages):
        await self.call("PUT", "sendToDevice", "m.room.encrypted", uuid4().hex, body=messages)

    async def send(self, room, content, kind="m.room.message"):
        if sealed := await self.encrypt(room, content, kind):
            return await super().send(room, sealed, "m.room.encrypted")
        return await super().send(room, content, kind)

    async def send_as_is(self, room, content, kind="m.room.message"):
        return await super().send(room, content, kind)

    async def encrypt(self, room, content, kind="m.room.message"):
        """None in a plain room."""
        async with self._sending:
            if not (members := await self._readers(room)):
                return None
            devices = {(user, d.id) for user in members for d in self.olm.device_store.active_user_devices(user)}
            if self._shared_with.get(room) != devices or self.olm.outbound_group_sessions[room].expired:
                await self._share_new_key(room, members)
                self._shared_with[room] = devices
            inside = {key: value for key, value in content.items() if key != "m.relates_to"}
            sealed = self.olm.group_encrypt(room, {"type": kind, "content": inside})
        return sealed | {key: value for key, value in content.items() if key not in inside}

    async def _readers(self, room):
        known = self._members
        if room in known:
            return known[room]
        state = await self._state(room)
        members = [e["state_key"] for e in state if e["content"].get("membership") in ("join", "invite")]
        if not any(event["type"] == "m.room.encryption" for event in state):
            return known.setdefault(room, [])
        answer = await self.call("POST", "keys", "query", body={"device_keys": {user: [] for user in members}})
        if all(answer["device_keys"].get(user) for user in members):  # Else the bot is yet to start.
            known[room] = members
        self.olm.handle_response(KeysQueryResponse(answer["device_keys"], {}))
        return members

    async def _state(self, room):
        headers = {"Authorization": f"Bearer {self.client.access_token}"}
        answer = await with_retries(
            partial(self.client.send, "GET", f"/_matrix/client/v3/rooms/{room}/state", None, headers)
        )
        return await answer.json()

    async def _share_new_key(self, room, members):
        if missing := self.olm.get_missing_sessions(members):
            wanted = {user: dict.fromkeys(devices, "signed_curve25519") for user, devices in missing.items()}
            answer = await self.call("POST", "keys", "claim", body={"one_time_keys": wanted})
            self.olm.handle_response(KeysClaimResponse(answer["one_time_keys"], {}))
        self.olm.create_outbound_group_session(room)
        for _, messages in self.olm.share_group_session_parallel(room, members, ignore_unverified_devices=True):
            if self.held_keys is None:
                await self.send_keys(messages)
            else:
                self.held_keys.append(messages)
        self.olm.outbound_group_sessions[room].shared = True

    async def synced(self, response):
        if response.get("device_lists", {}).get("changed"):
            self._on_change()
        if events := response.get("to_device", {}).get("events"):
            for event in events:
                if event["type"] == "m.room.encrypted":
                    self.olm.decrypt_event(ToDeviceEvent.parse_event(event))
            waiting, self.unread = self.unread, []
            for room, event in waiting:
                self.take(room, event)
        self.olm.uploaded_key_count = response["device_one_time_keys_count"].get("signed_curve25519", 0)
        if self.olm.uploaded_key_count < 10:
            await self.publish_keys()

    def take(self, room, event):
        if event["type"] in ("m.room.member", "m.room.encryption"):
            self._on_change()
        if "event_id" in event:
            self.wire[event["event_id"]] = {**event, "room_id": room}
        if event["type"] != "m.room.encrypted" or not (content := event["content"]):
            return super().take(room, event)
        key = self.olm.inbound_group_store.get(room, content.get("sender_key"), content.get("session_id"))
        relation = content.get("m.relates_to", {})
        edited = relation.get("rel_type") == "m.replace" and relation["event_id"]
        index = MegolmMessage.from_base64(content["ciphertext"]).message_index()
        if not key or index < key.first_known_index or any(edited == earlier["event_id"] for _, earlier in self.unread):
            return self.unread.append((room, event))
        payload = json.loads(key.decrypt(content["ciphertext"])[0])
        assert payload["room_id"] == room
        opened = payload["content"] | ({"m.relates_to": relation} if relation else {})
        return super().take(room, {**event, "type": payload["type"], "content": opened})


def _name(key):
    return key.identity_keys["ed25519"]
