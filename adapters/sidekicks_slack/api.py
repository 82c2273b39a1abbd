"""Web API calls through the SDK, with every failure as one of the port's errors."""

import time
from collections.abc import AsyncGenerator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

import aiohttp
import anyio
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from sidekicks_bridge import metrics
from sidekicks_bridge.chat.port import ChatError, Forbidden, RateLimited, Refused, Unauthorized, Unavailable
from sidekicks_bridge.chat.retry import with_retries

Json = dict[str, Any]

_BAD_TOKEN = {
    "invalid_auth",
    "not_authed",
    "token_revoked",
    "token_expired",
    "account_inactive",
    "not_allowed_token_type",
}
_OPTIONAL_METHODS = ("assistant.threads.setStatus", "views.open", "blocks.validate")
# Slack says of these that part of the call may have succeeded.
_TEMPORARY_ERRORS = {"fatal_error", "internal_error", "service_unavailable", "request_timeout", "team_added_to_org"}
# Not the errors of one locked thread: the rest of its channel is still open.
_NO_RIGHT_TO_POST = {
    *("not_in_channel", "channel_not_found", "is_archived", "posting_to_channel_denied", "messages_tab_disabled"),
    *("restricted_action", "restricted_action_read_only_channel", "ekm_access_denied", "team_access_not_granted"),
}


class SlackRefused(Refused):
    """Slack refused a call, with the error in `code`."""

    def __init__(self, method: str, answer: Json) -> None:
        self.code: str = answer["error"]
        needed = f": the app needs the scope {answer.get('needed')}" if self.code == "missing_scope" else ""
        super().__init__(f"Slack answered {method} with {self.code}{needed}")


class SlackForbidden(SlackRefused, Forbidden):
    """Slack keeps the bot out of a channel."""


class SlackApi:
    """Calls the Web API with one token, and keeps track of Slack's clock and rate limits."""

    def __init__(self, url: str, token: str, key: str, session: aiohttp.ClientSession) -> None:
        """`key` is the token's name in `bridge.yaml`."""
        # The SDK's own retry would post twice when a connection drops after the request was read.
        self.client = AsyncWebClient(token, base_url=url, session=session, retry_handlers=[])
        self.client.proxy = None  # The session chooses it. The SDK would ignore NO_PROXY.
        self.scopes: set[str] | None = None
        self.workspace_url = "https://slack.com/"
        """The workspace's own, once `auth.test` has told it."""
        self._key = key
        self._refused = anyio.Event()
        self._refusal = ""
        self._blocked_until: dict[str, float] = {}
        self._clock = time.time() - time.monotonic()
        self._has_clock = False

    def now(self) -> float:
        """Return the time on Slack's clock, up to a second behind."""
        return self._clock + time.monotonic()

    def has_scope(self, scope: str) -> bool:
        """Return False only if Slack has listed the app's scopes, and this is not among them."""
        return self.scopes is None or scope in self.scopes

    async def revoked(self) -> Unauthorized:
        """Wait until a call finds that the token no longer works."""
        await self._refused.wait()
        return Unauthorized(self._refusal)

    async def read(self, method: str, **params: object) -> Json:
        """Call a method that only reads. After a 429 it raises for all callers, as they share the method's budget."""
        if (wait := self._blocked_until.get(method, 0) - time.monotonic()) > 0:
            raise RateLimited(wait)
        try:
            return await self._call(method, params={key: value for key, value in params.items() if value is not None})
        except RateLimited as error:
            self._blocked_until[method] = time.monotonic() + error.wait
            raise

    async def write(self, method: str, body: Json) -> Json:
        return await self._call(method, json=body)

    async def pages(
        self, method: str, key: str, *, patient: bool = False, **params: object
    ) -> AsyncGenerator[list[Json]]:
        """Yield each page. `patient` retries a page through outages and limits, where starting over might never end."""
        cursor = None
        while True:
            read = partial(self.read, method, cursor=cursor, limit=999, **params)
            page = await (with_retries(read) if patient else read())
            yield page.get(key, [])
            if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
                return

    async def every(self, method: str, key: str, *, patient: bool = False, **params: object) -> list[Json]:
        return [item async for page in self.pages(method, key, patient=patient, **params) for item in page]

    async def _call(self, method: str, **arguments: Any) -> Json:
        try:
            response = await self.client.api_call(method, **arguments)
        except SlackApiError as error:
            raise self._failure(method, error.response) from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"Slack's {method}: {str(error) or 'no answer in time'}") from error
        if not isinstance(response.data, dict):
            raise Unavailable(f"{self.client.base_url} did not answer as Slack does")
        self._learn(response.headers)
        if method == "chat.postMessage":
            self._clock = max(self._clock, float(response.data["ts"]) - time.monotonic())
        elif method == "auth.test":
            self.workspace_url = response.data.get("url") or self.workspace_url
        return response.data

    def _learn(self, headers: Mapping[str, str]) -> None:
        with suppress(KeyError, ValueError):
            # The header is cut to the second, so a finer reading from that second stands.
            clock = parsedate_to_datetime(headers["date"]).timestamp() - time.monotonic()
            if not (self._has_clock and 0 <= self._clock - clock < 1):
                self._clock = clock
            self._has_clock = True
        if "x-oauth-scopes" in headers:
            self.scopes = {scope.strip() for scope in headers["x-oauth-scopes"].split(",")}

    def _failure(self, method: str, response: object) -> ChatError:
        if not isinstance(response, AsyncSlackResponse):
            return Unavailable(f"Slack's answer to {method} could not be read")
        answer = response.data if isinstance(response.data, dict) else {}
        code = answer.get("error")
        if response.status_code == 429 or code in ("ratelimited", "rate_limited"):
            metrics.RATE_LIMITED.labels("slack").inc()
            wait = str(response.headers.get("retry-after", ""))
            return RateLimited(int(wait) if wait.isdigit() else 30, f"Slack limited {method}.")
        is_only_this_method = code == "not_allowed_token_type" and method in _OPTIONAL_METHODS
        if code in _BAD_TOKEN and not is_only_this_method:
            self._refusal = f"Slack does not accept slack.{self._key} ({code})."
            self._refused.set()
            return Unauthorized(self._refusal)
        if code is None or code in _TEMPORARY_ERRORS or response.status_code >= 500:
            return Unavailable(f"Slack answered {method} with {code or response.status_code}")
        if code in _NO_RIGHT_TO_POST:
            return SlackForbidden(method, answer)
        return SlackRefused(method, answer)
