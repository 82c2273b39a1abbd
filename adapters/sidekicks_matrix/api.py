"""Requests to the homeserver, with every failure as one of the port's errors."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import IO, Any
from urllib.parse import quote, urlencode

import aiohttp
import anyio
from nio import AsyncClient, AsyncClientConfig

from sidekicks_bridge import metrics
from sidekicks_bridge.chat.http_session import http_session
from sidekicks_bridge.chat.port import ChatError, RateLimited, Refused, Unauthorized, Unavailable

Json = dict[str, Any]

_TIMEOUT = 30.0
# An application service's token outlasts the device that it acts as.
_SIGNED_OUT = ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN", "M_USER_LOCKED", "M_UNKNOWN_DEVICE")
# A homeserver says nothing while it fetches a file from another.
_TRANSFER_TIMEOUT = aiohttp.ClientTimeout(total=900, sock_connect=_TIMEOUT, sock_read=120)


class MatrixRefused(Refused):
    """The homeserver refused a request, with this status and body."""

    def __init__(self, status: int, body: Json) -> None:
        super().__init__(f"Matrix answered {status} {body.get('errcode', '')}: {body.get('error', 'no reason given')}")
        self.status = status
        self.body = body


class TokenRejected(Unauthorized):
    """The homeserver does not accept the access token."""

    def __init__(self, body: Json) -> None:
        super().__init__(f"Matrix does not accept the bridge's access token ({body['errcode']}).")
        self.keeps_device = bool(body.get("soft_logout"))


class MatrixClient(AsyncClient):  # type: ignore[misc]
    """An HTTP client for the homeserver that raises on failure, where nio would return it or retry for ever."""

    def __init__(self, homeserver: str, user: str) -> None:
        super().__init__(homeserver, user, config=AsyncClientConfig(request_timeout=_TIMEOUT))
        self.client_session = http_session()
        self.is_service = False
        """The token is an application service's, so each request names the user and the device that it acts as."""
        self.revoked: anyio.Event | None = None
        """Set when the token is rejected, for the task that signs in again. Other callers then see only an outage."""

    async def call(
        self,
        method: str,
        *path: str,
        body: Json | None = None,
        query: Mapping[str, object] | None = None,
        version: str = "v3",
        wait: float = 0,
    ) -> Json:
        """Make a client API request and return its JSON. `wait` is how long the server was asked to hold it."""
        url = "/".join(["/_matrix/client", version, *(quote(part, safe="") for part in path)])
        url += self._query_string(query or {})
        headers = {"Content-Type": "application/json"}
        if self.access_token:
            headers["Authorization"] = f"Bearer {self.access_token}"
        data = None if body is None else compact(body).encode(errors="replace")
        with self._noting_revocation():
            response = await self.send(method, url, data, headers, timeout=_TIMEOUT + wait)
        answer = parse(await response.text(errors="replace"))
        if answer is None:
            raise Unavailable(f"{self.homeserver} did not answer as a Matrix server does")
        return answer

    async def call_for(self, field: str, method: str, *path: str, body: Json | None = None) -> str:
        """Make a request and return one string field of the answer."""
        value = (await self.call(method, *path, body=body)).get(field)
        if not isinstance(value, str):
            raise Unavailable(f"{self.homeserver} answered without {field}")
        return value

    @asynccontextmanager
    async def transfer(
        self, method: str, path: str, data: IO[bytes] | None = None, mime: str = "", **query: str
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Upload or download a file, which may take minutes. The answer is left for the caller to read.

        aiohttp drops the token on a redirect to another origin.
        """
        headers = {"Authorization": f"Bearer {self.access_token}"} | ({"Content-Type": mime} if mime else {})
        url = self.homeserver + path + self._query_string(query)
        try:
            with self._noting_revocation():
                async with self.client_session.request(
                    method, url, data=data, headers=headers, timeout=_TRANSFER_TIMEOUT
                ) as response:
                    if response.status >= 300:
                        raise self._transfer_failure(response, parse(await response.content.read(1 << 16)) or {})
                    yield response
        except (aiohttp.TooManyRedirects, aiohttp.RedirectClientError) as error:
            raise Refused("The homeserver's redirect for the file leads nowhere.") from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"{self.homeserver}: {str(error) or 'no answer in time'}") from error

    async def send(
        self,
        method: str,
        path: str,
        data: object = None,
        headers: Mapping[str, str] | None = None,
        trace_context: object = None,
        timeout: float | None = None,
    ) -> aiohttp.ClientResponse:
        """Make one HTTP request. All requests but file transfers pass here, nio's own too."""
        limit = aiohttp.ClientTimeout(total=timeout or _TIMEOUT)
        try:
            response: aiohttp.ClientResponse = await self.client_session.request(
                method, self.homeserver + path, data=data, headers=headers, timeout=limit
            )
            raw = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(f"{self.homeserver}: {str(error) or 'no answer in time'}") from error
        if response.status >= 300:
            raise self._failure(response, parse(raw) or {})
        return response

    def _query_string(self, query: Mapping[str, object]) -> str:
        if self.is_service:
            query = {"user_id": self.user_id or None, "device_id": self.device_id or None, **query}
        given = [(key, value) for key, value in query.items() if value is not None]
        return "?" + urlencode(given, doseq=True, errors="replace") if given else ""

    @contextmanager
    def _noting_revocation(self) -> Iterator[None]:
        login = self.access_token, self.device_id
        try:
            yield
        except TokenRejected as error:
            if self.revoked is None:
                raise
            if login == (self.access_token, self.device_id):
                self.revoked.set()
            raise Unavailable(str(error)) from error

    def _transfer_failure(self, response: aiohttp.ClientResponse, body: Json) -> ChatError:
        """Return the error for a failed transfer. A host that was not given the token cannot reject it."""
        if "Authorization" not in response.request_info.headers:
            kind = Refused if response.status < 500 and response.status not in (408, 429) else Unavailable
            return kind(f"The homeserver's file store answered {response.status}.")
        if body.get("errcode") == "M_TOO_LARGE":  # Synapse gives it with a 502 for another server's file.
            return MatrixRefused(response.status, body)
        if response.status in (403, 404, 405) and "errcode" not in body:  # Else a thread would wait for ever.
            return Refused(f"{self.homeserver} answered {response.status}: a proxy may not pass on its media paths.")
        return self._failure(response, body)

    def _failure(self, response: aiohttp.ClientResponse, body: Json) -> ChatError:
        """Return the error for a failed request, going by status and error code, never by the text.

        A page that is not Matrix's comes from a proxy in trouble, and counts as an outage.
        """
        if response.status == 429:
            metrics.RATE_LIMITED.labels("matrix").inc()
            return RateLimited(_retry_after(response, body), self.how_to_lift_the_limit())
        if body.get("errcode") in _SIGNED_OUT:
            return TokenRejected(body)
        # A request for interactive authentication has flows, and no error code.
        if response.status == 413 or (400 <= response.status < 500 and body.keys() & {"errcode", "flows"}):
            return MatrixRefused(response.status, body)
        return Unavailable(f"{self.homeserver} answered {response.status}")

    def how_to_lift_the_limit(self) -> str:
        if self.is_service:
            return "Set `rate_limited: false` in the application service's registration file, and restart the server."
        user = quote(self.user_id or self.user, safe="")
        return (
            'A Synapse admin lifts the limit with: curl -X POST -H "Authorization: Bearer $ADMIN_TOKEN" '
            """-d '{"messages_per_second":0,"burst_count":0}' """
            f"{self.homeserver}/_synapse/admin/v1/users/{user}/override_ratelimit"
        )


def _retry_after(response: aiohttp.ClientResponse, body: Json) -> float:
    milliseconds = body.get("retry_after_ms")
    if isinstance(milliseconds, int | float):
        return milliseconds / 1000
    header = response.headers.get("Retry-After", "")
    return int(header) if header.isdecimal() else 5


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def parse(raw: str | bytes) -> Json | None:
    try:
        value = json.loads(raw)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None
