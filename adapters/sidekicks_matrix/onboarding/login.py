"""Signs in for `init` and `doctor`. Unlike the bridge's own sign-in, it publishes no keys."""

import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio

from sidekicks_bridge.chat.onboarding import DoctorHost
from sidekicks_bridge.chat.port import ChatError, RateLimited
from sidekicks_matrix.api import MatrixClient, TokenRejected
from sidekicks_matrix.login import log_in, use_token


@asynccontextmanager
async def with_password(client: MatrixClient, password: str, host: DoctorHost | None = None) -> AsyncIterator[None]:
    """Use the bridge's stored login, or make one. A new one is kept for the bridge, or else ends with the context.

    Synapse allows five logins and then one in five minutes, so a new one each time could hold up the bridge's start.
    """
    key = f"login {client.user}"
    kept = json.loads((host and host.recall(key)) or "{}")
    if host and (token := kept.get("access_token")):
        host.hide(token)
        with suppress(TokenRejected):
            await use_token(client, token)
    if client.device_id:
        yield
        return
    login = {"device_id": secrets.token_hex(5).upper()}
    try:
        token = client.access_token = await log_in(client, password, login["device_id"])
    except RateLimited as error:
        raise RateLimited(error.wait, "The server limits how often one may sign in.") from error
    stays = False
    try:
        await use_token(client, token)
        if host:
            host.hide(token)
            # A device that the bridge already has may come back with its keys, and is not replaced.
            stays = not kept and host.keep(key, json.dumps(login | {"access_token": token}))
        yield
    finally:
        if not stays:
            with anyio.move_on_after(5, shield=True), suppress(ChatError):
                await client.call("POST", "logout", body={})
