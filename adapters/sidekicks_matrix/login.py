"""Signs an account in, on one stable device whose keys are published and cross-signed."""

import json
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace

import structlog

from sidekicks_bridge.chat.port import ChatError, Host, Refused, Unauthorized
from sidekicks_matrix.api import MatrixClient, TokenRejected
from sidekicks_matrix.appservice.access import require_account, service_client
from sidekicks_matrix.crypto import identity
from sidekicks_matrix.crypto.device import BotDevice
from sidekicks_matrix.crypto.prekeys import PrekeyPublisher
from sidekicks_matrix.crypto.restoring import discard_restored_devices
from sidekicks_matrix.restore_markers import check_stamps
from sidekicks_matrix.settings import MatrixSettings

_DEVICE_NAME = "Sidekicks Bridge"

log = structlog.get_logger()


class UnusableDevice(Unauthorized):
    """The token is valid, but the bridge cannot encrypt with its device."""


@dataclass(frozen=True, slots=True)
class DeviceLogin:
    """An access token and its device, ready for use."""

    token: str
    device: BotDevice
    prekeys: PrekeyPublisher
    is_service: bool = False


async def sign_in(settings: MatrixSettings, host: Host) -> DeviceLogin:
    """Sign the bot in with a client of its own, so that nothing else uses a token before its device is ready.

    With the service, a login of its own still decides the device, so that switching the service on or off loses no key.
    """
    if not settings.appservice:
        return await _with_own_login(settings, host)
    if not settings.has_login:
        return await sign_in_through_service(settings, settings.user, host)
    login = await _with_own_login(settings, host)
    client = service_client(settings, login.device.user_id)
    try:
        async with client.client_session:
            await require_account(client)
    except BaseException:
        login.device.store.close()
        raise
    return replace(login, token=client.access_token, is_service=True)


async def sign_in_through_service(settings: MatrixSettings, user: str, host: Host) -> DeviceLogin:
    """Give the account a device, even for plain rooms: without one, Synapse forgets its transactions at a restart."""
    client = service_client(settings, user)
    is_bot = user == settings.user
    async with client.client_session:
        await require_account(client)
        if is_bot:  # It signs in first, and all accounts keep their keys in one file.
            await _notice_restore(client, host)
        key = service_device_key(user)
        if kept := host.recall(key):
            try:
                return await _with_service_device(client, kept, host, is_bot=is_bot)
            except UnusableDevice:
                log.warning("the keys of an account's device are lost, so it gets a new device", account=user)
                client.device_id = ""
                with suppress(ChatError):  # Else people would go on encrypting for it.
                    await client.call("DELETE", "devices", kept, body={})
        host.remember(key, new := secrets.token_hex(5).upper())
        return await _with_service_device(client, new, host, is_bot=is_bot)


def service_device_key(user: str) -> str:
    return f"service device {user}"


async def _with_service_device(client: MatrixClient, device_id: str, host: Host, *, is_bot: bool) -> DeviceLogin:
    await client.call("PUT", "devices", device_id, body={"display_name": _DEVICE_NAME})
    client.device_id = device_id
    # The bot's identity may be one that a person made. An agent's can only be an earlier one of the bridge's.
    return await _open_device(client, host, replaces_identity=not is_bot)


async def _with_own_login(settings: MatrixSettings, host: Host) -> DeviceLogin:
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
        "initial_device_display_name": _DEVICE_NAME,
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
    await _notice_restore(client, host)
    return await _open_device(client, host)


async def _notice_restore(client: MatrixClient, host: Host) -> None:
    await check_stamps(client, host)
    discard_restored_devices(host)


async def _open_device(client: MatrixClient, host: Host, *, replaces_identity: bool = False) -> DeviceLogin:
    device = BotDevice(host.folder, client.user_id, client.device_id, host)
    try:
        prekeys = await _publish(client, device, replaces_identity=replaces_identity)
        return DeviceLogin(client.access_token, device, prekeys, client.is_service)
    except BaseException:
        device.store.close()
        raise


async def _publish(client: MatrixClient, device: BotDevice, *, replaces_identity: bool) -> PrekeyPublisher:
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
    await identity.cross_sign(client, device, keys, replaces=replaces_identity)
    return prekeys
