"""Calls a forge's REST API: ETags, paging, rate limits, and an error for each kind of failure."""

import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import cache
from math import ceil
from typing import Any, TypeVar
from urllib.parse import unquote, urlencode

import aiohttp
import anyio
from cachetools import LRUCache
from pydantic import TypeAdapter, ValidationError
from yarl import URL

from sidekicks_bridge.chat.markdown import code, shorten
from sidekicks_bridge.config.forges import ForgeSettings
from sidekicks_bridge.forges.phrases import ForgePhrase
from sidekicks_bridge.forges.port import ForgeError
from sidekicks_bridge.forges.rate_limit import ForgeRateLimit
from sidekicks_bridge.language import duration

T = TypeVar("T")
Item = TypeVar("Item")

_MAX_ANSWER = 8 * 1024 * 1024
_LOG_KEPT = 256 * 1024
_PAGE_SIZE, _MAX_PAGES = 50, 20
"""Gitea gives no more than 50 at once."""
_CACHED_ANSWERS = 8192
_REFUSALS = {401: ForgePhrase.BAD_TOKEN, 403: ForgePhrase.NO_RIGHT, 404: ForgePhrase.NOT_FOUND}


class ForgeApi:
    """The API of one forge, with one token. It never repeats a call."""

    def __init__(self, forge: ForgeSettings, session: aiohttp.ClientSession) -> None:
        # GitHub allows 900 calls a minute, whether or not the hourly limit counts them.
        self.rate_limit = ForgeRateLimit(gap=0.08 if forge.type == "github" else 0.02)
        self.polling = anyio.Lock()
        self.site = str(URL(forge.url)).rstrip("/")
        self.base = api_url(forge)
        self._name = code(URL(forge.url).host or "")
        self._session = session
        self._size_parameter = "per_page" if forge.type in ("github", "gitlab") else "limit"
        self._headers = {"Authorization": f"Bearer {forge.token.get_secret_value()}", "User-Agent": "sidekicks-bridge"}
        self._cache: LRUCache[tuple[str, object], tuple[str, Any]] = LRUCache(_CACHED_ANSWERS)

    async def get(self, shape: type[T], path: str, **query: str | int) -> T:
        """Return the answer as `shape`. If it has not changed, that costs nothing of GitHub's hourly limit."""
        url = f"{path}?{urlencode(query)}".removesuffix("?")
        cached = self._cache.get((url, shape))
        async with self._request("GET", url, {"If-None-Match": cached[0]} if cached else {}) as response:
            answer: T = cached[1] if cached and response.status == 304 else await self._parse(shape, response)
        if etag := response.headers.get("ETag"):
            self._cache[url, shape] = etag, answer
        return answer

    async def get_all(self, shape: type[T], path: str, items: Callable[[T], list[Item]], **query: str) -> list[Item]:
        """Return the items of every page, up to 1,000.

        Pages are counted, since the link to a next page is missing from an answer that says "not modified".
        """
        found: list[Item] = []
        for number in range(1, _MAX_PAGES + 1):
            page = items(await self.get(shape, path, **query, page=number, **{self._size_parameter: _PAGE_SIZE}))
            found += page
            if len(page) != _PAGE_SIZE:
                break
        return found

    async def send(self, shape: type[T], method: str, url: str, body: Mapping[str, object]) -> T:
        """Make a change."""
        async with self._request(method, url, {}, body) as response:
            return await self._parse(shape, response)

    async def end_of(self, path: str) -> str:
        """Return the last whole lines of a text of any length."""
        end = b""
        async with self._request("GET", path, {}) as response:
            async for chunk in response.content.iter_any():
                end = (end + chunk)[-_LOG_KEPT:]
        if len(end) == _LOG_KEPT:
            end = end.partition(b"\n")[2]
        return end.decode(errors="replace")

    def refusal(self, status: int, message: str, path: str = "") -> ForgeError:
        values = {"forge": self._name, "detail": code(shorten(message or f"HTTP {status}", 300)), "path": code(path)}
        if status >= 500 or status == 408:
            return ForgeError(ForgePhrase.UNAVAILABLE, **values)
        return ForgeError(_REFUSALS.get(status, ForgePhrase.REFUSED), status, **values)

    @asynccontextmanager
    async def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: Mapping[str, object] | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yield a successful answer. `url` is a path under the API's, or a whole URL on the forge.

        aiohttp drops the token when it follows a redirect to another site.
        """
        self._refuse_while_limited()
        # Encoded, since the %2F in the name of a GitLab project must not become a slash.
        address = URL(self.base + url if url.startswith("/") else url, encoded=True)
        try:
            async with self._session.request(method, address, headers={**self._headers, **headers}, json=body) as got:
                message = _message_in(await _read(got)) if got.status >= 400 else ""
                if self.rate_limit.record(anyio.current_time(), got.status, got.headers, message):
                    self._refuse_while_limited()
                if got.status >= 400:
                    raise self.refusal(got.status, message, unquote(address.raw_path))
                yield got
        except (aiohttp.ClientError, TimeoutError) as error:
            # The text of an error about an answer holds its URL, which after a redirect is a signed one.
            detail = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
            raise self.refusal(503, detail or type(error).__name__) from None

    def _refuse_while_limited(self) -> None:
        wait = self.rate_limit.blocked_until - anyio.current_time()
        if wait > 0:
            rounded = ceil(wait) if wait < 60 else ceil(wait / 60) * 60
            raise ForgeError(ForgePhrase.RATE_LIMITED, forge=self._name, time=duration(rounded))

    async def _parse(self, shape: type[T], response: aiohttp.ClientResponse) -> T:
        try:
            answer: T = _adapter(shape).validate_json(await _read(response))  # type: ignore[arg-type]
        except ValidationError:
            path = code(response.url.path)
            raise ForgeError(ForgePhrase.UNEXPECTED, response.status, forge=self._name, path=path) from None
        return answer


def api_url(forge: ForgeSettings) -> str:
    site = URL(forge.url)
    if forge.type != "github":
        return f"{site}".rstrip("/") + ("/api/v4" if forge.type == "gitlab" else "/api/v1")
    if site.host == "github.com" or str(site.host).endswith(".ghe.com"):
        return f"https://api.{site.host}"
    return f"{site}".rstrip("/") + "/api/v3"


@cache
def _adapter(shape: type[Any]) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


async def _read(response: aiohttp.ClientResponse) -> bytes:
    """Return the body, or nothing if it is too long to be an API's answer."""
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > _MAX_ANSWER:
            return b""
    return bytes(body)


def _message_in(body: bytes) -> str:
    """Return what a forge says about a failure. A proxy's HTML page says nothing."""
    with suppress(ValueError, RecursionError):
        return "; ".join(_messages(json.loads(body))).rstrip(".")
    return ""


def _messages(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _messages(item)
    elif isinstance(value, dict):
        named = [value[key] for key in ("message", "error", "error_description", "errors") if value.get(key)]
        yield from _messages(named or [f"{key} {' '.join(_messages(item))}" for key, item in value.items()])
