"""What `init` asks for Slack."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from sidekicks_bridge.chat.http_session import http_session
from sidekicks_bridge.chat.onboarding import InitPrompter, PlatformSection
from sidekicks_slack.api import SlackApi
from sidekicks_slack.directory import BotIdentity, identify
from sidekicks_slack.onboarding import app
from sidekicks_slack.settings import MEMBERS, SlackSettings

T = TypeVar("T")

_BOT_TOKEN, _APP_TOKEN = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"


def interview(person: InitPrompter) -> PlatformSection:
    if not (person.has_secret(_BOT_TOKEN) and person.has_secret(_APP_TOKEN)):
        person.say(f"Create the app with this link, and install it in your workspace:\n\n{app.creation_link()}\n")
    server = person.given("server") and person.ask("server", "The Web API", partial(SlackSettings.checked, "api_url"))
    slack = _SlackAnswerChecker(person, server or SlackSettings.model_fields["api_url"].default)
    person.secret(_BOT_TOKEN, f"The bot token, xoxb-…, from {app.BOT_TOKEN_PLACE}", slack.take_bot_token)
    person.secret(_APP_TOKEN, f"An app-level token, xapp-…, from {app.APP_TOKEN_PLACE}", slack.take_app_token)
    admin = person.ask("admin", "Your member ID (in your profile, Copy member ID)", slack.admin)
    users = person.ask("users", f"Who else may use the agents: member IDs, or {MEMBERS} for all but guests", _users, "")
    room = person.ask("room", "The Slack channel, such as #dev", _room)
    values = {"botToken": f"${{{_BOT_TOKEN}}}", "appToken": f"${{{_APP_TOKEN}}}"}
    return PlatformSection(
        {**values, **({"apiUrl": slack.url} if server else {}), "users": users, "admins": [admin]},
        {"users": f"Member IDs, or {MEMBERS} for all but guests and outsiders. Admins are users too."},
        room,
        f"In {room}, type /invite and choose the app.",
    )


class _SlackAnswerChecker:
    _bot_token: str
    _me: BotIdentity

    def __init__(self, person: InitPrompter, url: str) -> None:
        self.url = url
        self._person = person

    def take_bot_token(self, token: str) -> None:
        token = SlackSettings.checked("bot_token", token).get_secret_value()
        self._bot_token, self._me = token, self._call(token, "botToken", identify)

    def take_app_token(self, token: str) -> None:
        token = SlackSettings.checked("app_token", token).get_secret_value()
        self._call(self._bot_token, "botToken", partial(app.refuse_another_app, bot=self._me.bot, app_token=token))
        self._call(token, "appToken", app.try_app_token)

    def admin(self, user: str) -> str:
        SlackSettings.checked("admins", [user])
        self._call(self._bot_token, "botToken", lambda api: api.read("users.info", user=user))
        return user

    def _call(self, token: str, key: str, request: Callable[[SlackApi], Awaitable[T]]) -> T:
        async def call() -> T:
            async with http_session() as session:
                return await request(SlackApi(self.url, token, key, session))

        return self._person.wait(call)


def _users(answer: str) -> list[str]:
    return list(SlackSettings.checked("users", answer.replace(",", " ").split()))


def _room(answer: str) -> str:
    """Return the channel's name or id. A name may lack its # (a comment to a shell). Only ids are in capitals."""
    room = answer if answer.startswith("#") or answer.isupper() else f"#{answer}"
    SlackSettings.checked("rooms", {"": room})
    return room
