"""The Bolt app. Its listeners only commit an event, and Bolt answers after they have."""

import re
from collections.abc import Awaitable, Callable

import structlog
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult

from sidekicks_bridge.chat.events import Event
from sidekicks_slack.api import Json, SlackApi
from sidekicks_slack.app_posts import AppPostClassifier
from sidekicks_slack.directory import WorkspaceDirectory
from sidekicks_slack.forms import FormDialogs
from sidekicks_slack.inbound import SlackEventParser

log = structlog.get_logger()


class BoltListener:
    """Passes each payload through Bolt, and commits the event in it."""

    def __init__(
        self,
        api: SlackApi,
        parser: SlackEventParser,
        directory: WorkspaceDirectory,
        app_posts: AppPostClassifier,
        forms: FormDialogs,
        receive: Callable[[Event], Awaitable[None]],
    ) -> None:
        self._api = api
        self._parser = parser
        self._directory = directory
        self._app_posts = app_posts
        self._forms = forms
        self._receive = receive
        self._failure: Exception | None = None

        async def authorize() -> AuthorizeResult:
            """Bolt would otherwise call Slack before it handles an event."""
            me = parser.me
            return AuthorizeResult(enterprise_id=me.enterprise, team_id=me.team, bot_id=me.bot, bot_user_id=me.user)

        self._app = AsyncApp(
            client=api.client,
            authorize=authorize,
            process_before_response=True,
            request_verification_enabled=False,
        )
        self._app.event(re.compile("message|app_mention|reaction_added"))(self._on_event)
        self._app.action(re.compile(""))(self._on_click)
        self._app.view(re.compile(""))(self._on_submission)
        self._app.error(self._on_error)

    async def handle(self, payload: Json) -> None:
        """Return once the payload may be acknowledged. Raise the error if it could not be stored."""
        await self._app.async_dispatch(AsyncBoltRequest(mode="socket_mode", body=payload or {"type": "none"}))
        if self._failure:
            raise self._failure

    async def _on_event(self, event: Json) -> None:
        self._directory.note_channel_type(event)
        event = await self._app_posts.classify(event)
        await self._commit(self._parser.event(event, self._api.now()))

    async def _on_click(self, body: Json, ack: AsyncAck) -> None:
        click = self._parser.click(body)
        if click and not await self._forms.open(click, body.get("trigger_id", "")):
            await self._commit(click)
        await ack()

    async def _on_submission(self, body: Json, ack: AsyncAck) -> None:
        await self._commit(self._forms.submission(body))
        await ack()

    async def _commit(self, event: Event | None) -> None:
        try:
            if event:
                await self._receive(event)
        except Exception as error:  # Bolt would swallow it.
            self._failure = error

    async def _on_error(self, error: Exception) -> None:
        """Log a payload that cannot be read, and let it be acknowledged: sending it again would not help."""
        log.error("a payload from Slack could not be read, and is passed over", exc_info=error)
