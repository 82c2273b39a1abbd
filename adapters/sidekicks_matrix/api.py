"""Requests to the homeserver, with every failure as one of the port's errors."""

import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
import anyio
from nio import AsyncClient, AsyncClientConfig

from sidekicks_bridge.chat.port import ChatError, RateLimited, Refused, Unauthorized, Unavailable

Json = dict[str, Any]

_TIMEOUT = 30.0


class MatrixRefused(Refused):
    def __init__(self, status: int, body: Json) -> None:
        super().__init__(f"Matrix answered {status} {body.get('errcode', '')}: {body.get('error', 'no reason given')}")
        self.status = status
        self.body = body


class TokenRejected(Unauthorized):
    def __init__(self, body: Json) -> None:
        super().__init__(f"Matrix does not accept the bridge's access token ({body['errcode']}).")
        self.keeps_device = bool(body.get("soft_logout"))


class Client(AsyncClient):  # type: ignore[misc]
    """By itself nio returns failures as values, or retries for ever; here they raise."""

    def __init__(self, homeserver: str, user: str) -> None:
        super().__init__(homeserver, user, config=AsyncClientConfig(request_timeout=_TIMEOUT))
        self.client_session = aiohttp.ClientSession(trust_env=False)
        self.revoked: anyio.Event | None = None
        """For a task that deals with a rejected token. To all other callers, that is then only an outage."""

    async def call(
        self,
        method: str,
        *path: str,
        body: Json | None = None,
        query: Mapping[str, object] | None = None,
        version: str = "v3",
        wait: float = 0,
    ) -> Json:
        """`wait` is how long the server was asked to hold the request."""
        url = "/".join(["/_matrix/client", version, *(quote(part, safe="") for part in path)])
        if query:
            url += "?" + urlencode({key: value for key, value in query.items() if value is not None})
        headers = {"Content-Type": "application/json"}
        if self.access_token:
            headers["Authorization"] = f"Bearer {self.access_token}"
        data = None if body is None else compact(body).encode(errors="replace")
        token = self.access_token
        try:
            response = await self.send(method, url, data, headers, timeout=_TIMEOUT + wait)
        except TokenRejected as error:
            if self.revoked is None:
                raise
            if token == self.access_token:
                self.revoked.set()
            raise Unavailable(str(error)) from error
        answer = _parse(await response.text(errors="replace"))
        if answer is None:
            raise Unavailable(f"{self.homeserver} did not answer as a Matrix server does")
        return answer

    async def call_for(self, field: str, method: str, *path: str, body: Json | None = None) -> str:
        """The one field of the answer that matters."""
        value = (await self.call(method, *path, body=body)).get(field)
        if not isinstance(value, str):
            raise Unavailable(f"{self.homeserver} answered without {field}")
        return value

    async def send(
        self,
        method: str,
        path: str,
        data: object = None,
        headers: Mapping[str, str] | None = None,
        trace_context: object = None,
        timeout: float | None = None,
    ) -> aiohttp.ClientResponse:
        """All requests pass here, nio's own too."""
        limit = aiohttp.ClientTimeout(total=timeout or _TIMEOUT)
        try:
            response: aiohttp.ClientResponse = await self.client_session.request(
                method, self.homeserver + path, data=data, headers=headers, timeout=limit
            )
            raw = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"{self.homeserver}: {str(error) or 'no answer in time'}") from error
        if response.status >= 300:
            raise self._failure(response, _parse(raw) or {})
        return response

    def _failure(self, response: aiohttp.ClientResponse, body: Json) -> ChatError:
        """By status and error code, never by the text. A page that is not Matrix's comes from a proxy in trouble."""
        if response.status == 429:
            header, given = response.headers.get("Retry-After", ""), body.get("retry_after_ms")
            wait = given / 1000 if isinstance(given, int | float) else int(header) if header.isdecimal() else 5
            return RateLimited(wait, self._how_to_lift_the_limit())
        if body.get("errcode") in ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN", "M_USER_LOCKED"):
            return TokenRejected(body)
        # A request for interactive authentication has flows, and no error code.
        if response.status == 413 or (400 <= response.status < 500 and body.keys() & {"errcode", "flows"}):
            return MatrixRefused(response.status, body)
        return Unavailable(f"{self.homeserver} answered {response.status}")

    def _how_to_lift_the_limit(self) -> str:
        user = quote(self.user_id or self.user, safe="")
        return (
            'A Synapse admin lifts the limit with: curl -X POST -H "Authorization: Bearer $ADMIN_TOKEN" '
            """-d '{"messages_per_second":0,"burst_count":0}' """
            f"{self.homeserver}/_synapse/admin/v1/users/{user}/override_ratelimit"
        )


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _parse(raw: str | bytes) -> Json | None:
    try:
        value = json.loads(raw)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
