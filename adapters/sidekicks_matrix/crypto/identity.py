"""The account's cross-signing identity, which vouches for the device so that clients show no warning."""

import json
from collections.abc import Callable

import structlog
from nio.crypto import OlmAccount

from sidekicks_bridge.chat.port import Refused
from sidekicks_matrix.api import Json, MatrixClient, MatrixRefused
from sidekicks_matrix.crypto.device import BotDevice
from sidekicks_matrix.crypto.formats import is_signed, signed

CrossSigningKeys = dict[str, OlmAccount]
"""A key for each use. An Olm account serves as an Ed25519 key that can be stored."""

_USES = ("master", "self_signing", "user_signing")

log = structlog.get_logger()


async def published(client: MatrixClient) -> Json:
    """Return the account's devices and identity, as others see them."""
    return await client.call("POST", "keys", "query", body={"device_keys": {client.user_id: []}})


async def cross_sign(client: MatrixClient, device: BotDevice, keys: Json, *, replaces: bool = False) -> None:
    """Publish the identity and sign the device, where `keys`, from `published`, lacks that.

    A refusal is only logged: without a signature the bridge still works. `replaces` says what to do with an identity
    whose keys the bridge lacks; only an application service can replace one without a password.
    """
    master = next(iter(keys.get("master_keys", {}).get(device.user_id, {}).get("keys", {}).values()), None)
    identity = _stored(device, master) if master else None
    is_new = not master or (replaces and not identity)
    if is_new:
        identity = _create(device)
    try:
        if not identity:
            raise Refused("The account has a signing identity that the bridge did not make.")
        if is_new:
            await client.call("POST", "keys", "device_signing", "upload", body=_public(identity, device))
        await _sign_device(client, device, identity, keys)
    except Refused as error:
        log.warning(
            "the bot's device is not cross-signed, so clients will warn about it, and strict ones will not talk to it",
            account=device.user_id,
            reason=str(error),
            fix="Stop the bridge and run `sidekicks-bridge reset-identity`.",
        )


async def replace(client: MatrixClient, device: BotDevice, password: Callable[[], str]) -> None:
    identity = _create(device)
    path, body = ("keys", "device_signing", "upload"), _public(identity, device)
    try:
        await client.call("POST", *path, body=body)
    except MatrixRefused as challenge:
        if challenge.status != 401:
            raise
        auth = _answer(challenge.body, device.user_id, password)
        try:
            await client.call("POST", *path, body={**body, "auth": auth})
        except MatrixRefused as error:
            raise Refused(f"The password was not accepted, and the identity is unchanged. {error}") from error
    await _sign_device(client, device, identity, {})
    device.store.run("DELETE FROM identities WHERE user = ? AND master != ?", device.user_id, _key(identity["master"]))


def _answer(challenge: Json, user: str, password: Callable[[], str]) -> Json:
    if any(flow.get("stages") == ["m.login.password"] for flow in challenge.get("flows", [])):
        auth = {"type": "m.login.password", "identifier": {"type": "m.id.user", "user": user}, "password": password()}
        return {**auth, "session": challenge.get("session")}
    if url := challenge.get("params", {}).get("m.oauth", {}).get("url"):
        raise Refused(f"Sign in as {user} at {url}, allow the reset, and run this command again.")
    raise Refused("The server does not let a password confirm a new identity. Ask its admin to allow the reset.")


def _create(device: BotDevice) -> CrossSigningKeys:
    """Make an identity and store it beside any older one. The server's master key says which of them counts."""
    identity = {use: OlmAccount() for use in _USES}
    pickles = json.dumps({use: key.pickle().decode() for use, key in identity.items()})
    device.store.run("INSERT INTO identities VALUES (?, ?, ?)", device.user_id, _key(identity["master"]), pickles)
    return identity


def _stored(device: BotDevice, master: str) -> CrossSigningKeys | None:
    rows = device.store.run("SELECT pickles FROM identities WHERE user = ? AND master = ?", device.user_id, master)
    return {use: OlmAccount.from_pickle(key.encode()) for use, key in json.loads(rows[0][0]).items()} if rows else None


def _public(identity: CrossSigningKeys, device: BotDevice) -> Json:
    user, master = device.user_id, identity["master"]
    body = {}
    for use, key in identity.items():
        public = {"user_id": user, "usage": [use], "keys": {f"ed25519:{_key(key)}": _key(key)}}
        body[f"{use}_key"] = device.sign(public) if key is master else signed(public, master, user, _key(master))
    return body


async def _sign_device(client: MatrixClient, device: BotDevice, identity: CrossSigningKeys, keys: Json) -> None:
    """Sign the bridge's own description of the device, never the server's, and upload the signature."""
    user, signer = device.user_id, identity["self_signing"]
    description = signed(device.description, signer, user, _key(signer))
    listed = keys.get("device_keys", {}).get(user, {}).get(device.device_id, {})
    if not is_signed(listed, user, _key(signer), _key(signer)):
        answer = await client.call("POST", "keys", "signatures", "upload", body={user: {device.device_id: description}})
        if answer.get("failures"):
            raise Refused(f"The server did not take the device's signature: {answer['failures']}")
    device.description = description


def _key(account: OlmAccount) -> str:
    return str(account.identity_keys["ed25519"])
