"""What `doctor` tries on Matrix."""

from contextlib import AsyncExitStack, suppress
from functools import partial
from itertools import chain
from math import inf
from uuid import uuid4

from sidekicks_bridge.chat.events import RoomId, UserId
from sidekicks_bridge.chat.onboarding import DoctorHost, DoctorReport
from sidekicks_bridge.chat.port import Refused, Unauthorized
from sidekicks_matrix.adapter import MatrixAdapter
from sidekicks_matrix.api import Json, MatrixRefused
from sidekicks_matrix.appservice.access import INSTALL, require_account, service_client
from sidekicks_matrix.crypto.formats import MEGOLM
from sidekicks_matrix.login import service_device_key, use_token
from sidekicks_matrix.onboarding.keys import examine_keys
from sidekicks_matrix.onboarding.live import LivePostTest
from sidekicks_matrix.onboarding.login import with_password
from sidekicks_matrix.power_levels import may_invite, may_send
from sidekicks_matrix.settings import MatrixSettings
from sidekicks_matrix.sync import sync_filter

_LOGIN_FIX = "Correct the account in bridge.yaml, or its secret. A token must come from a login that no client uses."
_SERVICE_FIX = "For an account for each agent, with no limit, run `sidekicks-bridge registration`."
_SERVER_FIX = "Check matrix.homeserver, and the server's log."


class MatrixCheckup(MatrixAdapter):
    """Runs `doctor`'s checks with the adapter, without its device and its sync loop."""

    _snapshot: Json

    def __init__(self, settings: MatrixSettings, host: DoctorHost) -> None:
        super().__init__(settings, host)
        self._doctor_host = host

    async def examine(self, report: DoctorReport, live: str | None) -> None:
        async with self._client.client_session, AsyncExitStack() as login:
            fix = _LOGIN_FIX if self._settings.has_login else INSTALL
            if not await report.step("Signing in", partial(self._sign_in, report, login), fix):
                report.note("Encryption and rooms are not tried without a login.")
                return
            keys = partial(self._examine_keys, report)
            await report.step("Encryption", keys, "Run doctor under the bridge's account, or restore the file.")
            if self._settings.appservice:
                await report.step("The application service", partial(self._examine_service, report), INSTALL)
            self._rate_limit(report)
            await report.step("Looking up the admins", partial(self._admins, report), _SERVER_FIX)
            if not await report.step("Reading the rooms", self._load_rooms, _SERVER_FIX):
                return
            fix = f"Have one of users invite {self._client.user_id}, or correct rooms."
            for reference in chain.from_iterable(self._settings.rooms.values()):
                await report.step(reference, partial(self._examine_room, report, reference), fix)
            if live and (room := await report.step(f"Testing in {live}", partial(self._enter, live), fix)):
                await LivePostTest(self._client, room, self._rooms.encryption(room) is not None, report).run()

    async def _sign_in(self, report: DoctorReport, login: AsyncExitStack) -> bool:
        client, token, password = self._client, self._settings.access_token, self._settings.password
        if token:
            try:
                await use_token(client, token.get_secret_value())
            except Unauthorized as error:
                if not password:
                    raise
                report.warn(f"{error} The password is used in its place.", "Remove matrix.accessToken, or renew it.")
        if password and not client.device_id:
            await login.enter_async_context(with_password(client, password.get_secret_value(), self._doctor_host))
        if self._settings.appservice and not self._settings.has_login:
            client.access_token = self._settings.appservice.token.get_secret_value()
            client.user_id, client.is_service = self._settings.user, True
            await require_account(client)
        report.ok(f"Signed in as {client.user_id}.")
        return True

    async def _examine_keys(self, report: DoctorReport) -> None:
        client, host = self._client, self._doctor_host
        if device := client.device_id or host.recall(service_device_key(client.user_id)):
            await examine_keys(client, device, host.folder, client.is_service or bool(self._settings.password), report)
        else:
            report.ok("The bot has no device yet. The bridge makes one when it starts.")

    async def _examine_service(self, report: DoctorReport) -> None:
        """Act as each account, which creates those that are missing, as the bridge's start would."""
        agents = self._agent_ids()
        for user in (self._client.user_id, *agents):
            client = service_client(self._settings, user)
            async with client.client_session:
                await require_account(client)
        report.ok(f"The application service acts as the bot, and as {', '.join(agents)}.")

    def _agent_ids(self) -> list[str]:
        return list(map(self._own.id_of, self._doctor_host.agent_names())) if self._settings.appservice else []

    async def _admins(self, report: DoctorReport) -> None:
        """Look up the admins of the bot's own server. Only warn, since some servers hide an empty profile too."""
        own = self._client.user_id.partition(":")[2]
        for admin in (admin for admin in self._settings.admins if admin.partition(":")[2] == own):
            try:
                await self._client.call("GET", "profile", admin)
            except MatrixRefused as error:
                if error.status == 404:
                    report.warn(f"The server knows no {admin}.", "Correct that id in matrix.admins.")

    def _rate_limit(self, report: DoctorReport) -> None:
        """Report the learned limit. The server tells only its admins, and a test would spend the bridge's budget."""
        rate = self._doctor_host.pace(self._budget)
        fix = f"{_SERVICE_FIX} {self._client.how_to_lift_the_limit()}"
        if self._settings.appservice:
            if rate < self._budget.per_second:
                report.warn(f"The server allows the service {rate:.2g} messages a second.", INSTALL)
        elif rate == inf:
            report.ok("The bridge has found no rate limit on the bot's messages.")
        elif rate == self._budget.per_second:
            text = f"The bridge assumes a limit of {rate:g} messages a second until it has learned the real one."
            report.note(f"{text} {_cost(rate)}" if rate < 1 else text, fix if rate < 1 else "")
        elif rate < 1:
            report.warn(f"The server allows the bot {rate:.2g} messages a second. {_cost(rate)}", fix)
        else:
            report.ok(f"The server allows the bot {rate:.0f} messages a second.")

    async def _load_rooms(self) -> bool:
        """Sync without a token, which acknowledges nothing, so every key and event is still there for the bridge."""
        query = {"timeout": 0, "set_presence": "offline", "filter": sync_filter(1, uuid4().hex)}
        self._snapshot = (await self._client.call("GET", "sync", query=query)).get("rooms", {})
        self._rooms.learn(self._snapshot, self._client.user_id)
        return True

    async def _examine_room(self, report: DoctorReport, reference: str) -> None:
        room = await self._latest(reference)
        if room not in self._rooms:
            report.ok(
                f"The bot joins {reference} when the bridge starts: {await self._how_bot_may_join(room, reference)}."
            )
            return
        encrypted = self._rooms.encryption(room)
        kind = "m.room.encrypted" if encrypted else "m.room.message"
        if encrypted and encrypted.settings.get("algorithm", MEGOLM) != MEGOLM:
            report.fail(f"{reference} is encrypted in a way that the bridge does not know.", "Use another room.")
        elif not may_send(self._snapshot["join"][room], self._client.user_id, kind):
            report.fail(f"The bot may not post in {reference}.", "Give it a higher power level there.")
        else:
            report.ok(f"The bot is in {reference}, which is {'' if encrypted else 'not '}encrypted.")
            self._examine_agents_rights(report, reference, room, kind)

    def _examine_agents_rights(self, report: DoctorReport, reference: str, room: RoomId, kind: str) -> None:
        state, agents = self._snapshot["join"][room], self._agent_ids()
        may_enter = self._rooms.is_public(room) or may_invite(state, self._client.user_id)
        if not may_enter and not all(self._rooms.has_joined(room, UserId(user)) for user in agents):
            text = f"The bot may not invite the agents to {reference}, so it speaks for those that are not there."
            report.warn(text, "Give it the power level to invite.")
        elif muted := [user for user in agents if not may_send(state, user, kind)]:
            text = f"{', '.join(muted)} may not post in {reference}, so the bot speaks for them."
            report.warn(text, "Give them a higher power level there.")

    async def _enter(self, reference: str) -> RoomId:
        """Return the room, after joining it if the bridge itself would."""
        room = await self._latest(reference)
        if room not in self._rooms:
            if not any(reference in rooms for rooms in self._settings.rooms.values()):
                raise Refused("The bot is not in that room.")
            await self._how_bot_may_join(room, reference)
            await self._membership.join(room if room in self._rooms.upgrades else reference)
            await self._load_rooms()
        return room

    async def _latest(self, reference: str) -> RoomId:
        room = await self.resolve(reference)
        replacements = {upgrade.room: upgrade.to for upgrade in self._rooms.upgrades.values()}
        while room in replacements:
            room = replacements.pop(room)
        return room

    async def _how_bot_may_join(self, room: RoomId, reference: str) -> str:
        for event in self._snapshot.get("invite", {}).get(room, {}).get("invite_state", {}).get("events", []):
            if (event.get("type"), event.get("state_key")) == ("m.room.member", self._client.user_id):
                inviter = UserId(event.get("sender", ""))
                allowed = {*self._settings.users, *self._settings.admins}
                if room in self._rooms.upgrades or allowed & {inviter, *await self.groups(inviter)}:
                    return f"{inviter} has invited it"
                raise Refused(f"The bot will decline the invitation of {inviter}, who is not among users.")
        with suppress(MatrixRefused):
            name = room if room in self._rooms.upgrades or reference.startswith("!") else reference
            via = {"via": self._membership.via(reference)}
            summary = await self._client.call("GET", "room_summary", name, query=via, version="v1")
            if summary.get("join_rule") == "public":
                return "anyone may"
        raise Refused("The bot is not in it, and is not invited.")


def _cost(rate: float) -> str:
    return f"All replies, edits and requests then share one message in {1 / rate:.0f} s, so replies grow in few steps."
