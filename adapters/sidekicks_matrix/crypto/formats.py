"""The JSON that encryption signs and carries. Pure."""

import json
from typing import Protocol

from nio import Api
from vodozemac import Ed25519PublicKey, Ed25519Signature

from sidekicks_matrix.api import Json

OLM = "m.olm.v1.curve25519-aes-sha2"
MEGOLM = "m.megolm.v1.aes-sha2"
ONE_TIME = "signed_curve25519"


class Signer(Protocol):
    """Anything that can sign with an Ed25519 key."""

    def sign(self, message: str) -> str: ...


def signed(value: Json, signer: Signer, user: str, key_name: str) -> Json:
    """Return the value with one more signature."""
    signatures = {**value.get("signatures", {}).get(user, {}), f"ed25519:{key_name}": signer.sign(_canonical(value))}
    return {**value, "signatures": {user: signatures}}


def is_signed(value: Json, user: str, key_name: str, key: str) -> bool:
    try:
        signature = Ed25519Signature.from_base64(value["signatures"][user][f"ed25519:{key_name}"])
        Ed25519PublicKey.from_base64(key).verify_signature(_canonical(value).encode(), signature)
    except (LookupError, TypeError, ValueError):
        return False
    return True


def keys_of(description: Json, user: str) -> tuple[str, str] | None:
    """Return a device's Curve25519 and Ed25519 keys, if it says that it is this user's and has signed that."""
    match description:
        case {"user_id": owner, "device_id": str(device), "keys": dict(keys)} if owner == user:
            curve, signing = keys.get(f"curve25519:{device}"), keys.get(f"ed25519:{device}")
            if isinstance(curve, str) and isinstance(signing, str) and is_signed(description, user, device, signing):
                return curve, signing
    return None


def read_payload(plaintext: str) -> Json:
    """Parse a decrypted payload. No server has checked it, so it may hold even half a surrogate pair."""
    try:
        payload = json.loads(json.dumps(json.loads(plaintext), ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return payload if isinstance(payload, dict) else {}


def _canonical(value: Json) -> str:
    return str(Api.to_canonical_json({key: value[key] for key in value.keys() - {"signatures", "unsigned"}}))
