"""What `doctor` tries on Slack."""

from functools import partial
from itertools import chain

import aiohttp

from sidekicks_bridge.chat.events import RoomId
from sidekicks_bridge.chat.http_session import http_session
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.chat.port import RateLimited, Refused
from sidekicks_slack.adapter import SlackAdapter
from sidekicks_slack.api import SlackApi
from sidekicks_slack.directory import GROUP_SCOPES, BotIdentity, identify
from sidekicks_slack.file_transfer import FileTransfer
from sidekicks_slack.onboarding import app
from sidekicks_slack.onboarding.live import try_live
from sidekicks_slack.settings import MEMBERS, SlackSettings
from sidekicks_slack.uploads import FileUploader

_BOT_FIX = f"Copy the Bot User OAuth Token from {app.BOT_TOKEN_PLACE}."
_APP_FIX = f"Generate a token in the same app, under {app.APP_TOKEN_PLACE}."
_SCOPE_FIX = "Add scopes under OAuth & Permissions, then reinstall the app."
_OPTIONAL_SCOPES = (
    (GROUP_SCOPES, "answer in direct messages with several people", "Subscribe to the bot event message.mpim. "),
    (("usergroups:read",), "take a user group that is named after an agent for a mention of it", ""),
)
"""The scopes that the bridge starts without, what they add, and what else that takes."""


class SlackCheckup(SlackAdapter):
    """Runs `doctor`'s checks with the adapter, without its socket, so the live test makes the calls of a reply."""

    async def examine(self, report: DoctorReport, live: str | None) -> None:
        settings = self._settings
        async with http_session() as session:
            self._api = SlackApi(settings.api_url, settings.bot_token.get_secret_value(), "botToken", session)
            self._uploads = FileUploader(self._api, FileTransfer(self._api, session), self._host)
            me = await report.step("The bot token", partial(self._identify, report), _BOT_FIX)
            await report.step("The app-level token", partial(self._app_token, report, session, me), _APP_FIX)
            self._configured_limits(report)
            if me is None:
                report.note("People and rooms are not tried without a bot token.")
                return
            self._identify_as(me)
            await self._people(report)
            await self._rooms(report)
            if live and (room := await self._room(report, live, quiet=True)):
                await try_live(self, self._api, room, report)

    async def _identify(self, report: DoctorReport) -> BotIdentity:
        """Return the bot's identity. Missing scopes are reported as one failure, and the rest is still tried."""
        me = await self._api.read("auth.test")
        if me.get("bot_id"):
            report.ok(f"The bot token is that of {me.get('user')} in the workspace {me.get('team')}.")
            await report.step("Scopes", partial(self._scopes, report), _SCOPE_FIX)
            return BotIdentity(me["user_id"], me["bot_id"], me["team_id"], me.get("enterprise_id"))
        return await identify(self._api)

    async def _scopes(self, report: DoctorReport) -> None:
        await identify(self._api)
        if self._api.scopes is None:
            report.note("Slack did not say which scopes the app has.")
            return
        has_all = self._api.scopes >= set(app.manifest()["oauth_config"]["scopes"]["bot"])
        report.ok("The app has all its scopes." if has_all else "The app has the scopes that it needs.")
        for scopes, gain, first_step in _OPTIONAL_SCOPES:
            if missing := [scope for scope in scopes if scope not in self._api.scopes]:
                report.note(f"With {' and '.join(missing)}, it would also {gain}.", first_step + _SCOPE_FIX)

    async def _app_token(self, report: DoctorReport, session: aiohttp.ClientSession, me: BotIdentity | None) -> None:
        token = self._settings.app_token.get_secret_value()
        await app.try_app_token(SlackApi(self._settings.api_url, token, "appToken", session))
        if me:
            await app.refuse_another_app(self._api, me.bot, token)
        report.ok("The app-level token is accepted for Socket Mode.")

    async def _people(self, report: DoctorReport) -> None:
        async def find(user: str) -> bool:
            if (await self._api.read("users.info", user=user))["user"].get("deleted"):
                raise Refused("That account is deactivated.")
            return True

        fix = "Copy the member ID from their profile, or remove it."
        found = [await report.step(f"The admin {user}", partial(find, user), fix) for user in self._settings.admins]
        if found and all(found):
            report.ok("The workspace knows every admin.")
        if MEMBERS in self._settings.users:
            report.note("Every full member of the workspace may use the agents.")

    async def _rooms(self, report: DoctorReport) -> None:
        references = chain.from_iterable(self._settings.rooms.values())
        if rooms := [room for reference in references if (room := await self._room(report, reference))]:
            await report.step("Reading history", partial(self._reading_limit, report, rooms[0]), _SCOPE_FIX)

    async def _room(self, report: DoctorReport, reference: str, *, quiet: bool = False) -> RoomId | None:
        async def enter() -> RoomId:
            room = await self.resolve(reference)
            channel = (await self._api.read("conversations.info", channel=room))["channel"]
            if channel.get("is_archived") or not channel.get("is_member"):
                raise Refused("It is archived." if channel.get("is_archived") else "The bot is not in it.")
            if not quiet:
                shared = " People from other organisations read it too." if channel.get("is_ext_shared") else ""
                report.ok(f"The bot is in {reference}.{shared}")
            return room

        return await report.step(reference, enter, "Type /invite in the channel and choose the app, or correct rooms.")

    async def _reading_limit(self, report: DoctorReport, room: RoomId) -> None:
        """Warn if history can be read only once a minute, as by an app distributed outside Slack's Marketplace."""
        try:
            for _ in range(2):
                await self._api.read("conversations.history", channel=room, limit=1)
        except RateLimited:
            fix = "Use an app made in your own workspace, with public distribution off."
            report.warn("Slack would not let the app read history twice in a row, so threads will be slow.", fix)
        else:
            report.ok("The app can read history, twice in a row.")

    def _configured_limits(self, report: DoctorReport) -> None:
        for name in ("posts_per_second", "edits_per_minute"):
            field = SlackSettings.model_fields[name]
            if getattr(self._settings, name) > field.default:
                text = f"slack.{field.alias} is above Slack's documented limit of {field.default}."
                report.warn(text, "Remove it, unless Slack has raised your app's limit.")
