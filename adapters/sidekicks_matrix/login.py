"""Signs the bot in, on one stable device whose keys are published and cross-signed."""

import json
import secrets
from contextlib import suppress
from dataclasses import dataclass

import structlog

from sidekicks_bridge.chat.port import ChatError, Host, Refused, Unauthorized
from sidekicks_matrix.api import MatrixClient, TokenRejected
from sidekicks_matrix.crypto import identity
from sidekicks_matrix.crypto.device import BotDevice
from sidekicks_matrix.crypto.prekeys import PrekeyPublisher
from sidekicks_matrix.crypto.restoring import discard_restored_devices
from sidekicks_matrix.settings import MatrixSettings
from sidekicks_matrix.stamps import check_stamps

log = structlog.get_logger()


class UnusableDevice(Unauthorized):
    """The token is valid, but the bridge cannot encrypt with its device."""


@dataclass(frozen=True, slots=True)
class DeviceLogin:
    """An access token and its device, ready for use."""

    token: str
    device: BotDevice
    prekeys: PrekeyPublisher


async def sign_in(settings: MatrixSettings, host: Host) -> DeviceLogin:
    """Sign in with a client of its own, so that nothing else uses a token before its device is ready."""
    client = MatrixClient(settings.homeserver, settings.user)
    async with client.client_session:
        if settings.access_token:
            try:
                return await _use(client, settings.access_token.get_secret_value(), host)
            except Unauthorized as error:
                if not settings.password:
                    fix = (
                        "Give matrix.accessToken a token from a new login that no client has used, "
                        "or use matrix.password."
                    )
                    raise Unauthorized(f"{error} {fix}") from error
        assert settings.password
        return await _with_password(client, settings.password.get_secret_value(), host)


async def _with_password(client: MatrixClient, password: str, host: Host) -> DeviceLogin:
    """Sign in with the stored token, and use the password only if that stops working or its keys are lost."""
    key = f"login {client.user}"
    kept = json.loads(host.recall(key) or "{}")
    device_id = kept.get("device_id")
    if token := kept.get("access_token"):
        host.hide(token)
        try:
            return await _use(client, token, host)
        except TokenRejected as error:
            device_id = device_id if error.keeps_device else None
        except UnusableDevice:
            log.warning("the keys of the bot's device are lost, so it gets a new device")
            device_id = None
            with suppress(ChatError):
                await client.call("POST", "logout", body={})  # Else people would go on encrypting for it.
    # Named first, so that a login whose answer is lost leaves no second device.
    is_new = not device_id
    device_id = device_id or secrets.token_hex(5).upper()
    host.remember(key, json.dumps({"device_id": device_id}))
    token = await log_in(client, password, device_id)
    host.hide(token)
    host.remember(key, json.dumps({"device_id": device_id, "access_token": token}))
    try:
        return await _use(client, token, host)
    except UnusableDevice:
        if is_new:  # Another would fare no better.
            raise
        return await _with_password(client, password, host)


async def log_in(client: MatrixClient, password: str, device_id: str) -> str:
    client.access_token = ""
    request = {
        "type": "m.login.password",
        "identifier": {"type": "m.id.user", "user": client.user},
        "password": password,
        "device_id": device_id,
        "initial_device_display_name": "Sidekicks Bridge",
    }
    try:
        return await client.call_for("access_token", "POST", "login", body=request)
    except Refused as error:
        fix = "Check matrix.user and matrix.password."
        raise Unauthorized(f"{client.user} could not sign in. {error}. {fix}") from error


async def use_token(client: MatrixClient, token: str) -> None:
    """Check the token and set it on the client.

    The bot's id is taken from the server, so that it knows its own messages however the configuration spells it.
    """
    client.access_token = token
    me = await client.call("GET", "account", "whoami")
    if str(me.get("user_id")).lower() != client.user.lower():
        raise Refused(f"The Matrix token belongs to {me.get('user_id')}, but matrix.user is {client.user}.")
    if not me.get("device_id"):
        raise UnusableDevice("The Matrix token has no device, which encryption needs.")
    client.user_id, client.device_id = me["user_id"], me["device_id"]


async def _use(client: MatrixClient, token: str, host: Host) -> DeviceLogin:
    await use_token(client, token)
    await check_stamps(client, host)
    discard_restored_devices(host)
    device = BotDevice(host.folder, client.user_id, client.device_id, host)
    try:
        return DeviceLogin(token, device, await _publish(client, device))
    except BaseException:
        device.store.close()
        raise


async def _publish(client: MatrixClient, device: BotDevice) -> PrekeyPublisher:
    """Publish and cross-sign the device's keys.

    The server says which steps are still to do, so a start that was cut short anywhere is finished by the next.
    """
    prekeys = PrekeyPublisher(device)
    keys = await identity.published(client)
    listed = keys.get("device_keys", {}).get(device.user_id, {}).get(device.device_id, {}).get("keys")
    if not listed:
        await prekeys.publish_device(client)
    elif listed != device.description["keys"]:
        raise UnusableDevice(
            f"The Matrix token's device, {device.device_id}, already has encryption keys that are not in "
            f"{device.store.path}: the token comes from another client, such as Element, that file was lost, "
            "or the state was restored, after which a device's keys must not be used again."
        )
    await identity.cross_sign(client, device, keys)
    return prekeys
