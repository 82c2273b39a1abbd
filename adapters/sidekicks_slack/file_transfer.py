"""Moves a file's bytes to and from Slack's file hosts, and decides where the token may go."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO

import aiohttp
from yarl import URL

from sidekicks_bridge.chat.port import RateLimited, Refused, TooLarge, Unavailable
from sidekicks_slack.api import SlackApi

_FILE_HOSTS = ("files.slack.com", "files-origin.slack.com", "slack-files.com", "files.slack-gov.com")
_REDIRECTS = (301, 302, 303, 307, 308)
_HOPS = 5
_TIMEOUT = aiohttp.ClientTimeout(total=1800, sock_connect=30, sock_read=60)
"""Half an hour moves 25 MB at 14 kB a second. A link that falls silent is given up on much sooner."""
NO_ACCESS = "Check that the Slack app has the scope files:read."


@dataclass(frozen=True, slots=True)
class DownloadedFile:
    """The bytes of a download, and how they were served."""

    data: bytes
    mime: str
    as_attachment: bool
    """Served to be saved, not shown."""


def may_have_token(url: URL, api: URL) -> bool:
    return _origin(url) in (_origin(api), *(("https", host, 443) for host in _FILE_HOSTS))


class FileTransfer:
    """Makes the HTTP requests that carry a file's bytes."""

    def __init__(self, api: SlackApi, session: aiohttp.ClientSession) -> None:
        self._client = api.client
        self._home = URL(api.client.base_url)
        self._session = session

    async def get(self, address: str, limit: int) -> DownloadedFile:
        """Download from an address at Slack. A redirect elsewhere is followed over https, and without the token."""
        with _failures():
            url = URL(address)
            if not may_have_token(url, self._home):
                raise Refused("The file is not kept at Slack.")
            for _ in range(_HOPS):
                token = {"Authorization": f"Bearer {self._client.token}"} if may_have_token(url, self._home) else {}
                async with await self._request("GET", url, token) as response:
                    if response.status not in _REDIRECTS or "Location" not in response.headers:
                        return await _read(response, limit)
                    url = url.join(URL(response.headers["Location"]))
        raise Refused(f"Slack redirected the download too often. {NO_ACCESS}")

    async def put(self, address: str, data: bytes) -> None:
        """Upload the bytes. The address is its own credential, so no token goes with it."""
        with _failures():
            async with await self._request("POST", URL(address), {}, data) as response:
                _check(response)

    async def _request(
        self, method: str, url: URL, headers: dict[str, str], data: bytes | None = None
    ) -> aiohttp.ClientResponse:
        if url.scheme != "https" and _origin(url) != _origin(self._home):
            raise Refused("Slack gave an address for the file that is not https.")
        body = None if data is None else BytesIO(data)  # Sent in pieces, so that other tasks run meanwhile.
        return await self._session.request(
            method, url, headers=headers, data=body, allow_redirects=False, timeout=_TIMEOUT
        )


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port


@contextmanager
def _failures() -> Iterator[None]:
    """Raise HTTP errors as the port's. Only the kind of error is told, as its text may hold a signed address."""
    try:
        yield
    except ValueError as error:
        raise Refused(f"Slack's address for the file cannot be used ({type(error).__name__}).") from error
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unavailable(f"Slack's file host did not answer ({type(error).__name__})") from error


def _check(response: aiohttp.ClientResponse) -> None:
    status = response.status
    if status == 429:
        wait = response.headers.get("Retry-After", "")
        raise RateLimited(int(wait) if wait.isdigit() else 30, "Slack limited a file transfer.")
    if status >= 500 or status == 408:
        raise Unavailable(f"Slack's file host answered {status}")
    if status != 200:
        hints = {401: NO_ACCESS, 403: NO_ACCESS, 404: "The file may have been deleted."}
        hint = hints.get(status, "") if response.method == "GET" else ""
        raise Refused(f"Slack's file host answered {status}. {hint}".strip())


async def _read(response: aiohttp.ClientResponse, limit: int) -> DownloadedFile:
    _check(response)
    data = bytearray()
    async for chunk in response.content.iter_chunked(2**16):
        data += chunk
        if len(data) > limit:
            raise TooLarge(f"The file is over {limit} bytes.")
    disposition = response.headers.get("Content-Disposition", "")
    return DownloadedFile(bytes(data), response.content_type, disposition.lower().startswith("attachment"))
