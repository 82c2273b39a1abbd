"""Signs the bot in, on one stable device."""

import json
from contextlib import suppress

from sidekicks_bridge.chat.port import Host, Refused, Unauthorized
from sidekicks_matrix.api import Client
from sidekicks_matrix.settings import MatrixSettings


async def sign_in(client: Client, settings: MatrixSettings, host: Host) -> None:
    """A password is used once: the token that it gives is kept, and replaced only when it stops working."""
    if settings.access_token:
        try:
            return await _use(client, settings.access_token.get_secret_value(), settings)
        except Unauthorized as error:
            if not settings.password:
                raise Unauthorized(f"{error} Give matrix.accessToken a valid one, or use matrix.password.") from error
    assert settings.password
    key = f"login {settings.user}"
    kept = json.loads(host.recall(key) or "{}")
    if kept:
        host.hide(kept["access_token"])
        with suppress(Unauthorized):
            return await _use(client, kept["access_token"], settings)
    client.access_token = ""
    request = {
        "type": "m.login.password",
        "identifier": {"type": "m.id.user", "user": settings.user},
        "password": settings.password.get_secret_value(),
        "initial_device_display_name": "Sidekicks Bridge",
    }
    try:
        login = await client.call("POST", "login", body=request)
    except Refused as error:
        raise Refused(f"{settings.user} could not sign in. {error}. Check matrix.user and matrix.password.") from error
    host.hide(login["access_token"])
    host.remember(key, json.dumps({"access_token": login["access_token"]}))
    return await _use(client, login["access_token"], settings)


async def _use(client: Client, token: str, settings: MatrixSettings) -> None:
    """The bot's id is the server's word, so that it knows its own messages however the configuration spells it."""
    client.access_token = token
    me = await client.call("GET", "account", "whoami")
    if me["user_id"].lower() != settings.user.lower():
        raise Refused(f"The Matrix token belongs to {me['user_id']}, but matrix.user is {settings.user}.")
    client.user_id, client.device_id = me["user_id"], me.get("device_id", "")
