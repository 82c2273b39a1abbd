"""Fetches a page, and searches through the operator's endpoint."""

import json
import socket
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from ipaddress import IPv4Network, IPv6Network, ip_address
from typing import Any

import anyio
from yarl import URL

from sidekicks_bridge.network.addresses import is_public, unwrapped
from sidekicks_bridge.persona.agent.tools.call import MAX_RESULT, PersonaTool, ToolError, ToolInvocation, input_schema
from sidekicks_bridge.persona.definition import Patterns

_MAX_BYTES = 2_000_000
_MAX_REDIRECTS = 5
_TIMEOUT = 30
_TIMEOUT_WITH_QUESTION = 120


def is_allowed(host: str, private: Sequence[IPv4Network | IPv6Network]) -> bool:
    """Return whether an address is public or in one of the operator's networks.

    An IPv6 address that stands for an IPv4 address counts as that.
    """
    try:
        address = ip_address(host)
    except ValueError:
        return False
    return is_public(address) or any(each in network for each in (address, unwrapped(address)) for network in private)


async def _fetch(call: ToolInvocation) -> str:
    url = _checked(URL(call.args["url"]), call.role.network)
    await call.require_permission()
    open_socket = partial(_open_socket, call.session.context.setup.private_networks)
    text, kind = await _get(url, lambda url: _checked(url, call.role.network), open_socket, _bridge_proxy(call))
    if "html" in kind:
        text = await anyio.to_thread.run_sync(_as_markdown, text, abandon_on_cancel=True)
    start = int(call.args.get("offset", 0))
    end = start + MAX_RESULT
    return text[start:end] + (f"\n(There is more: fetch on with offset {end}.)" if len(text) > end else "")


async def _search(call: ToolInvocation) -> str:
    url = URL(call.session.context.setup.options.search_url)
    url = url.with_path("/search", keep_query=True) if url.path == "/" else url
    text, _ = await _get(
        url.update_query(q=call.args["query"], format="json"), lambda url: url, None, _bridge_proxy(call)
    )
    match json.loads(text):
        case {"results": list(results)}:
            found = [item for item in results[:8] if isinstance(item, dict)]
            entries = ("\n".join(str(item.get(key, "")) for key in ("title", "url", "content")) for item in found)
            return "\n\n".join(entries) or "Nothing was found."
    raise ToolError("The search endpoint's answer has no results.")


def _bridge_proxy(call: ToolInvocation) -> str | None:
    """Return the only way out of a closed network. It keeps private addresses closed by itself."""
    environ = call.session.context.setup.environ
    return environ.get("HTTPS_PROXY") if environ.get("SIDEKICKS_NETWORK") == "closed" else None


def _checked(url: URL, network: Patterns) -> URL:
    if url.scheme not in ("http", "https") or not url.host:
        raise ToolError("Only http and https addresses can be fetched.")
    names = (url.host, f"{url.host}:{url.port}")
    if not any(fnmatchcase(name, pattern.lower()) for name in names for pattern in network):
        raise ToolError(f"The host {url.host} is not allowed. These are: {', '.join(network)}")
    return url


def _open_socket(private: Sequence[IPv4Network | IPv6Network], target: Any) -> socket.socket:
    """Open a socket if its address is allowed. Checking here leaves no way round for a redirect or a DNS answer."""
    family, kind, protocol, _, (host, *_) = target
    if not is_allowed(host, private):
        raise PermissionError(13, "it is a private address, which only the operator can allow (--allow-private)")
    return socket.socket(family, kind, protocol)


async def _get(url: URL, check: Callable[[URL], URL], open_socket: Any, proxy: str | None) -> tuple[str, str]:
    """Return a page's text and content type. Any proxy but the bridge's would hide the address from the check."""
    import aiohttp  # Slow to import, and most turns fetch nothing.

    connector = aiohttp.TCPConnector(socket_factory=None if proxy else open_socket)
    limit = aiohttp.ClientTimeout(_TIMEOUT_WITH_QUESTION if proxy else _TIMEOUT)
    try:
        async with aiohttp.ClientSession(connector=connector, timeout=limit) as http:
            for _ in range(_MAX_REDIRECTS + 1):
                async with http.get(url, allow_redirects=False, proxy=proxy) as response:
                    if response.status in (301, 302, 303, 307, 308) and "Location" in response.headers:
                        url = check(url.join(URL(response.headers["Location"])))
                        continue
                    if response.status >= 400:
                        raise ToolError(f"The server answered {response.status} {response.reason}.")
                    return await _text(response), response.content_type
    except (aiohttp.ClientError, TimeoutError, LookupError) as error:
        raise ToolError(str(error) or "The server did not answer in time.") from None
    raise ToolError("There are too many redirects.")


async def _text(response: Any) -> str:
    data = bytearray()
    async for chunk in response.content.iter_chunked(65536):
        data += chunk
        if len(data) > _MAX_BYTES:
            break
    text = data.decode(response.charset or "utf-8", "replace")
    if "\0" in text:
        raise ToolError(f"This is not text, but {response.content_type}.")
    return text + ("\n(The page is cut off at 2 MB.)" if len(data) > _MAX_BYTES else "")


def _as_markdown(page: str) -> str:
    from markdownify import markdownify

    try:
        return markdownify(page, heading_style="ATX", strip=["img"]).strip()
    except RecursionError:
        return page


_OFFSET = {"type": "integer", "minimum": 0, "description": "The character to start at."}
TOOLS = [
    PersonaTool(
        "web_fetch",
        "Fetch a web page as text.",
        input_schema("url", url="", offset=_OFFSET),
        "fetch",
        _fetch,
        "Fetch {url}",
    ),
    PersonaTool("web_search", "Search the web.", input_schema("query", query=""), "search", _search, "Search {query}"),
]
