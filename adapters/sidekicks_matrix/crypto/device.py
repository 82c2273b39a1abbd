"""The bot's device: its keys, and the Olm messages that it exchanges with other devices. Makes no request."""

from hashlib import sha256
from pathlib import Path

from nio.crypto import Olm, OlmDevice
from unpaddedbase64 import decode_base64, encode_base64
from vodozemac import AnyOlmMessage

from sidekicks_bridge.chat.port import Host, Refused
from sidekicks_matrix.api import Json, compact
from sidekicks_matrix.crypto.formats import MEGOLM, OLM, keys_of, read_payload, signed
from sidekicks_matrix.crypto.store import FAILURES, FILE, KeyStore

_REMEMBERED = 20_000


class BotDevice(Olm):  # type: ignore[misc]
    """The bot's Olm account and its sessions with other devices."""

    store: KeyStore

    def __init__(self, folder: Path, user: str, device_id: str, host: Host | None = None) -> None:
        try:
            super().__init__(user, device_id, KeyStore(folder, user, device_id, host))
        except (*FAILURES, ValueError) as error:
            fix = "Delete it, and then restore the whole state from a backup, or give the bridge a new device."
            raise Refused(f"{folder / FILE} cannot be used: {error}. {fix}") from error
        self.curve_key: str = self.account.identity_keys["curve25519"]
        self.signing_key: str = self.account.identity_keys["ed25519"]
        keys = {f"curve25519:{device_id}": self.curve_key, f"ed25519:{device_id}": self.signing_key}
        self.description = self.sign(
            {"user_id": user, "device_id": device_id, "algorithms": [OLM, MEGOLM], "keys": keys}
        )
        self.broken: dict[str, str] = {}
        """The Curve25519 keys whose messages could not be decrypted, with their users."""

    def sign(self, value: Json) -> Json:
        return signed(value, self.account, self.user_id, self.device_id)

    def reaches(self, other: OlmDevice) -> bool:
        return bool(self.session_store[other.curve25519])

    def encrypt_for(self, other: OlmDevice, kind: str, content: Json) -> Json:
        """Encrypt a to-device message.

        Call it in a transaction, and send only after that: a ratchet that falls back would use a key twice.
        """
        session = max(self.session_store[other.curve25519], key=lambda session: session.use_time)
        payload = {
            "type": kind,
            "content": content,
            "sender": self.user_id,
            "sender_device": self.device_id,
            "sender_device_keys": self.description,
            "keys": {"ed25519": self.signing_key},
            "recipient": other.user_id,
            "recipient_keys": {"ed25519": other.ed25519},
        }
        form, body = session.encrypt(compact(payload)).to_parts()
        self.save_session(other.curve25519, session)
        ciphertext = {other.curve25519: {"type": form, "body": encode_base64(body)}}
        return {"algorithm": OLM, "sender_key": self.curve_key, "ciphertext": ciphertext}

    def decrypt_to_device(self, sender: str, content: Json) -> Json | None:
        """Return a to-device message's payload, once. Call it in the transaction that stores its keys."""
        match content:
            case {
                "sender_key": str(sender_key),
                "ciphertext": {self.curve_key: {"type": 0 | 1 as form, "body": str(body)}},
            }:
                if not self._is_new(f"{sender} {sender_key} {body}"):
                    return None
            case _:
                return None
        try:
            message = AnyOlmMessage.from_parts(form, decode_base64(body))
            payload: Json | None = self.decrypt(sender, sender_key, message.to_pre_key() or message)
        except (ValueError, TypeError, LookupError, RecursionError):  # nio lets these out, as for a spent one-time key.
            self._mark_device_for_unwedging(sender, sender_key)
            return None
        if form == 0:
            self.save_account()  # nio saves it before the one-time key is taken out.
        return payload if payload and self._is_consistent(sender, sender_key, payload) else None

    def _is_new(self, message: str) -> bool:
        """Record the message and return whether it is new.

        It comes again until a later sync acknowledges it, and would then look like a broken session.
        """
        digest = sha256(message.encode(errors="replace")).digest()
        if self.store.run("SELECT 1 FROM opened WHERE digest = ?", digest):
            return False
        self.store.run("INSERT INTO opened (digest) VALUES (?)", digest)
        self.store.run("DELETE FROM opened WHERE id <= last_insert_rowid() - ?", _REMEMBERED)
        return True

    def _is_consistent(self, sender: str, sender_key: str, payload: Json) -> bool:
        """Return whether the payload's keys are its device's. A device that has signed out is unknown, and passes."""
        claimed = payload["keys"].get("ed25519")
        if "sender_device_keys" in payload and keys_of(payload["sender_device_keys"], sender) != (sender_key, claimed):
            return False
        known = self.device_store.device_from_sender_key(sender, sender_key)
        return not known or known.ed25519 == claimed

    def _handle_olm_event(self, sender: str, sender_key: str, payload: Json) -> Json:
        """nio calls this once it has checked the sender and the recipient."""
        return read_payload(compact(payload))

    def _mark_device_for_unwedging(self, sender: str, sender_key: str) -> None:
        self.broken[sender_key] = sender
