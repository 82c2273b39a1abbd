"""What `init` asks for Matrix."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar
from urllib.parse import parse_qs, unquote, urlencode, urlsplit

from sidekicks_bridge.chat.onboarding import InitPrompter, PlatformSection
from sidekicks_bridge.chat.port import ChatError, Refused
from sidekicks_bridge.config.status import is_loopback
from sidekicks_matrix.api import MatrixClient, parse
from sidekicks_matrix.login import use_token
from sidekicks_matrix.onboarding.login import with_password
from sidekicks_matrix.settings import MatrixSettings

T = TypeVar("T")

_TOKEN, _PASSWORD = "MATRIX_ACCESS_TOKEN", "MATRIX_PASSWORD"
_SERVICE_TOKEN = "MATRIX_SERVICE_TOKEN"
_OFFER = (
    "If you run this homeserver, an application service gives each agent its own account, name and avatar.\n"
    "Without it, they all speak through the bot. Synapse's default limit then allows them 10 messages or edits, "
    "and one more every 5 s, between them."
)
_LINK = "https://matrix.to/#/"


def interview(person: InitPrompter) -> PlatformSection:
    person.say(
        "The bot needs an account of its own on your homeserver. If you run that server, it can be made for you."
    )
    bot = person.ask("bot", "Its id, such as @sidekicks:example.org", partial(MatrixSettings.checked, "user"))
    domain = bot.partition(":")[2]

    def call(url: str, request: Callable[[MatrixClient], Awaitable[T]]) -> T:
        async def connected() -> T:
            client = MatrixClient(url, bot)
            async with client.client_session:
                return await request(client)

        return person.wait(connected)

    def server(answer: str) -> tuple[str, bool]:
        return call(_homeserver(answer), _discover)

    url, takes_password = person.ask("server", "The homeserver's URL", server, f"https://{domain}")
    person.say(_OFFER)
    has_service = person.ask("appservice", "Use an application service, yes or no", _is_yes, "no")
    admin = person.ask("admin", f"Your own id, such as @ana:{domain}", partial(_admin, bot))
    users = person.ask("users", f"Who else may use the agents: ids, or *:{domain} for all there", _users, "")
    room = person.ask("room", f"The room, such as #dev:{domain}", partial(_room, domain))
    values = {"users": users, "admins": [admin]}
    comments = {"users": f'Ids, or "*:{domain}" for everyone on that server. Admins are users too.'}
    invitation = f"As {admin}, invite {bot} to {room}."
    if has_service:
        person.new_secret(_SERVICE_TOKEN)
        account = {"homeserver": url, "user": bot, "appservice": {"token": f"${{{_SERVICE_TOKEN}}}"}}
        install = "Install on the homeserver the file that `sidekicks-bridge registration` prints."
        return PlatformSection(account | values, comments, room, f"{install} {invitation}")
    # Last, because servers allow few logins, and a missing flag would spend one.
    attempt: Callable[[MatrixClient, str], Awaitable[None]]
    if takes_password and not person.has_secret(_TOKEN):
        key, variable, question, attempt = "password", _PASSWORD, "The bot's password", _try_password
    else:
        key, variable, question, attempt = "accessToken", _TOKEN, "A token that no client has used", _try_token
    person.secret(variable, question, lambda secret: call(url, lambda client: attempt(client, secret)))
    return PlatformSection(
        {"homeserver": url, "user": bot, key: f"${{{variable}}}", **values}, comments, room, invitation
    )


def _is_yes(answer: str) -> bool:
    if answer.lower() not in ("y", "yes", "n", "no"):
        raise ValueError("Answer yes or no.")
    return answer.lower().startswith("y")


async def _discover(client: MatrixClient) -> tuple[str, bool]:
    """Return the client API's URL, and whether it takes passwords.

    The given address may only point to it, but not from https to http.
    """
    try:
        ways = await client.call("GET", "login")
    except ChatError as failure:
        pointer = None
        with suppress(ChatError):
            pointer = parse(await (await client.send("GET", "/.well-known/matrix/client")).read())
        match pointer:
            case {"m.homeserver": {"base_url": str(url)}} if url.startswith(("https:", client.homeserver[:5])):
                client.homeserver = MatrixSettings.checked("homeserver", url)
                ways = await client.call("GET", "login")
            case _ if isinstance(failure, Refused):  # A server that signs in only through OAuth has no such list.
                await _refuse_unless_matrix(client)
                ways = {}
            case _:
                raise
    return client.homeserver, any(way.get("type") == "m.login.password" for way in ways.get("flows", []))


async def _refuse_unless_matrix(client: MatrixClient) -> None:
    try:
        await client.send("GET", "/_matrix/client/versions")
    except Refused:
        raise Refused(f"{client.homeserver} is not a homeserver's URL. Try it without its path.") from None


async def _try_token(client: MatrixClient, token: str) -> None:
    await use_token(client, MatrixSettings.checked("access_token", token).get_secret_value())


async def _try_password(client: MatrixClient, password: str) -> None:
    async with with_password(client, password):
        pass


def _homeserver(answer: str) -> str:
    """Return the answer as a URL. A server on this machine seldom has TLS, and Synapse would leave it unanswered."""
    if "://" not in answer:
        answer = f"{'http' if is_loopback(urlsplit(f'//{answer}').hostname or '') else 'https'}://{answer}"
    return str(MatrixSettings.checked("homeserver", answer))


def _admin(bot: str, answer: str) -> str:
    MatrixSettings.checked("admins", [answer])
    if answer.lower() == bot.lower():
        raise ValueError("That is the bot, which never answers itself. Give a person's id.")
    return answer


def _users(answer: str) -> list[str]:
    return list(MatrixSettings.checked("users", answer.replace(",", " ").split()))


def _room(domain: str, answer: str) -> str:
    """Return the room's alias or id. An alias may lack its # (a comment to a shell) or its server, or be a link."""
    if answer.startswith(_LINK):
        path, _, query = answer.removeprefix(_LINK).partition("?")
        answer = unquote(path.partition("/")[0])
        servers = parse_qs(query).get("via", [domain])
        if answer.startswith("!") and domain not in servers:  # An id alone does not say where to find the room.
            answer += "?" + urlencode({"via": servers}, doseq=True, safe=":")
    alias = answer.removeprefix("#") if ":" in answer else f"{answer.removeprefix('#')}:{domain}"
    room = answer if answer.startswith("!") else f"#{alias}"
    MatrixSettings.checked("rooms", {"": room})
    return room
