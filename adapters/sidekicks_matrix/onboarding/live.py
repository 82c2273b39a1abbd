"""Posts, edits and deletes one message."""

from functools import partial
from uuid import uuid4

import anyio
from nio.crypto import OutboundGroupSession

from sidekicks_bridge.chat.events import MessageId, RoomId
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.chat.outgoing import Content
from sidekicks_bridge.chat.port import RateLimited
from sidekicks_matrix import outbound
from sidekicks_matrix.api import Json, MatrixClient, compact
from sidekicks_matrix.crypto.formats import MEGOLM
from sidekicks_matrix.sender import is_encrypted_now

_TEXT = "A test by `sidekicks-bridge doctor`."
_POWER = "Give the bot a higher power level in the room."


class LivePostTest:
    """Posts, edits and deletes a message for `doctor --live`.

    The device's keys are a running bridge's to use, so an encrypted room gets a key that nobody is given.
    """

    def __init__(self, client: MatrixClient, room: RoomId, encrypted: bool, report: DoctorReport) -> None:
        self._client = client
        self._room = room
        self._encrypted = encrypted
        self._report = report
        self._sent: list[MessageId] = []

    async def run(self) -> None:
        report = self._report
        try:
            post = partial(self._send, outbound.message(Content(_TEXT), str))
            if first := await report.step("Posting", post, _POWER):
                how = ", encrypted with a key that nobody is given" if self._encrypted else ""
                report.ok(f"A message was posted{how}.")
                edit = outbound.as_edit(outbound.message(Content(f"{_TEXT} It is deleted in a moment."), str), first)
                if await report.step("Editing", partial(self._send, edit), _POWER):
                    report.ok("The message was edited.")
        finally:
            with anyio.CancelScope(shield=True):
                if self._sent:
                    await report.step("Deleting", self._delete, f"Delete the message by hand. {_POWER}")

    async def _send(self, body: Json) -> MessageId:
        self._encrypted = self._encrypted or await is_encrypted_now(self._client, self._room)
        kind, body = ("m.room.encrypted", self._encrypt(body)) if self._encrypted else ("m.room.message", body)
        self._sent.append(await self._put("send", kind, body))
        return self._sent[-1]

    async def _delete(self) -> None:
        for event in self._sent:  # An edit outlasts its message.
            await self._put("redact", event, {})
        self._report.ok("The message was deleted.")

    async def _put(self, action: str, subject: str, body: Json) -> MessageId:
        path = ("rooms", self._room, action, subject, uuid4().hex)
        while True:
            try:
                return MessageId(await self._client.call_for("event_id", "PUT", *path, body=body))
            except RateLimited as error:  # The step has a time limit.
                await anyio.sleep(max(error.wait, 0.1))

    def _encrypt(self, body: Json) -> Json:
        inside = {key: value for key, value in body.items() if key != "m.relates_to"}
        session = OutboundGroupSession()
        session.shared = True
        ciphertext = session.encrypt(compact({"type": "m.room.message", "room_id": self._room, "content": inside}))
        relation = {key: value for key, value in body.items() if key not in inside}
        return {"algorithm": MEGOLM, "session_id": session.id, "ciphertext": ciphertext, **relation}
