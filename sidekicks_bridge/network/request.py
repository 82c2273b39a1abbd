"""Reads what a program asks of the proxy, and words the proxy's own answers. Pure."""

import re
from dataclasses import dataclass
from http import HTTPStatus

from sidekicks_bridge.config.hosts import WEB_PORTS, normal_host, split_port, with_port

END_OF_HEAD = b"\r\n\r\n"
_TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"
_REQUEST_LINE = re.compile(rf"({_TOKEN}) ([!-~]+) (HTTP/1\.[01])")
_HEADER = re.compile(rf"({_TOKEN}):([^\x00-\x08\x0a-\x1f\x7f]*)")
_URL = re.compile(r"(?i:http)://([^/?#@]*)([/?][^#]*)?")
_LENGTH = re.compile(r"[0-9]{1,15}")
_NOT_PASSED_ON = ("host", "connection", "keep-alive", "upgrade", "proxy-connection", "proxy-authorization")


class ProxyRefusal(Exception):
    """The proxy does not carry out a request."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status

    def response(self) -> bytes:
        """The reason is in the status line too, since no tool shows the body of a refused CONNECT."""
        reason = re.sub(r"[^ -~]", "?", str(self))
        headers = f"Content-Type: text/plain\r\nContent-Length: {len(reason) + 1}\r\nConnection: close"
        return f"HTTP/1.1 {self.status.value} {reason}\r\n{headers}\r\n\r\n{reason}\n".encode()


@dataclass(frozen=True, slots=True)
class ProxyRequest:
    """A CONNECT, or one request in plain http."""

    method: str
    host: str
    port: int
    path: str = ""
    version: str = ""
    headers: tuple[str, ...] = ()
    body_size: int = 0

    @property
    def is_tunnel(self) -> bool:
        return self.method == "CONNECT"

    def head(self, *, for_proxy: bool, more_headers: tuple[str, ...] = ()) -> bytes:
        """Return the request as it is sent on. It is the connection's last, since only it has been checked."""
        authority = with_port(self.host, self.port)
        if self.is_tunnel:
            lines = [f"CONNECT {authority} HTTP/1.1", f"Host: {authority}"]
        else:
            authority = authority.removesuffix(f":{WEB_PORTS['http']}")
            target = f"http://{authority}{self.path}" if for_proxy else self.path
            lines = [f"{self.method} {target} {self.version}", f"Host: {authority}", *self.headers, "Connection: close"]
        return "\r\n".join([*lines, *more_headers]).encode("latin-1") + END_OF_HEAD


def read_request(head: bytes) -> ProxyRequest:
    """Read a request's head, without its final empty line. Raise `ProxyRefusal` if it is malformed."""
    first, *lines = head.decode("latin-1").split("\r\n")
    request_line = _REQUEST_LINE.fullmatch(first)
    headers = [header for header in map(_HEADER.fullmatch, lines) if header]
    if not request_line or len(headers) < len(lines):
        raise ProxyRefusal(HTTPStatus.BAD_REQUEST, "This is not an HTTP/1.1 request")
    method, target, version = request_line.groups()
    if method == "CONNECT":
        return ProxyRequest(method, *_destination(target, WEB_PORTS["https"]))
    url = _URL.fullmatch(target)
    if not url:
        raise ProxyRefusal(HTTPStatus.BAD_REQUEST, "This proxy takes CONNECT, or a request for a whole http:// URL")
    path = "/" + (url[2] or "").removeprefix("/")
    passed_on = tuple(header[0] for header in headers if header[1].lower() not in _NOT_PASSED_ON)
    return ProxyRequest(method, *_destination(url[1], WEB_PORTS["http"]), path, version, passed_on, _body_size(headers))


def _destination(authority: str, usual_port: int) -> tuple[str, int]:
    try:
        host, port = split_port(authority)
        return normal_host(host), port or usual_port
    except ValueError:
        raise ProxyRefusal(HTTPStatus.BAD_REQUEST, "The request names no valid host and port") from None


def _body_size(headers: list[re.Match[str]]) -> int:
    """Only a stated length is taken, so that the proxy and the next server agree on where the request ends."""
    if any(header[1].lower() == "transfer-encoding" for header in headers):
        raise ProxyRefusal(HTTPStatus.LENGTH_REQUIRED, "Send a Content-Length, or use https")
    sizes = ",".join(header[2].strip() for header in headers if header[1].lower() == "content-length") or "0"
    if not _LENGTH.fullmatch(sizes):
        raise ProxyRefusal(HTTPStatus.BAD_REQUEST, "The request has no valid Content-Length")
    return int(sizes)
