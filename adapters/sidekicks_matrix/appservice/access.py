"""Creates accounts through the application service, and acts as them."""

from sidekicks_bridge.chat.port import Refused, Unauthorized
from sidekicks_matrix.api import MatrixClient, MatrixRefused, TokenRejected
from sidekicks_matrix.settings import MatrixSettings

INSTALL = "Install the file that `sidekicks-bridge registration` prints, and restart the homeserver."


def service_client(settings: MatrixSettings, user: str) -> MatrixClient:
    """Return a client that acts as the user, so far with no device. The caller closes its session."""
    assert settings.appservice
    client = MatrixClient(settings.homeserver, user)
    client.access_token, client.is_service, client.user_id = settings.appservice.token.get_secret_value(), True, user
    return client


async def require_account(client: MatrixClient) -> None:
    """Check that the service may act as the client's user, and create that account if it does not exist."""
    try:
        try:
            await _check_user(client)
        except MatrixRefused:
            await _register(client)
            await _check_user(client)
    except TokenRejected as error:
        raise Unauthorized(f"The homeserver does not accept matrix.appservice.token. {INSTALL}") from error
    except Refused as error:
        raise Unauthorized(f"The application service may not act as {client.user_id}. {error}. {INSTALL}") from error


async def _check_user(client: MatrixClient) -> None:
    me = await client.call("GET", "account", "whoami")
    if me.get("user_id") != client.user_id:  # A server ignores `user_id` beside an ordinary token.
        raise Refused(f"The token is not a service's, but that of {me.get('user_id')}")


async def _register(client: MatrixClient) -> None:
    name = client.user_id[1:].partition(":")[0]
    body = {"type": "m.login.application_service", "username": name, "inhibit_login": True}
    try:
        await client.call("POST", "register", body=body, query={"user_id": None, "device_id": None})
    except MatrixRefused as error:
        if error.body.get("errcode") != "M_USER_IN_USE":
            raise
