"""An HTTPS proxy with a CA of its own. It ends each tunnel's TLS itself, and passes it to one server on loopback."""

import asyncio
import base64
import ssl
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOST = "chat.test"
"""Only the proxy can reach it."""
PASSWORD = "proxy-secret"


class TlsProxy:
    def __init__(self, folder, port):
        self.ca_file = folder / "ca.pem"
        self._port = port
        self._context = _server_context(self.ca_file, folder / "server.pem")
        self._tunnels = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://ana:{PASSWORD}@127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for writer in self._tunnels:
            writer.close()

    async def _serve(self, reader, writer):
        self._tunnels.add(writer)
        with suppress(OSError, asyncio.IncompleteReadError):
            head = await reader.readuntil(b"\r\n\r\n")
            if (
                head.startswith(f"CONNECT {HOST}:443 ".encode())
                and base64.b64encode(f"ana:{PASSWORD}".encode()) in head
            ):
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                await writer.start_tls(self._context)
                answers, requests = await asyncio.open_connection("127.0.0.1", self._port)
                await asyncio.gather(_pipe(reader, requests), _pipe(answers, writer))
            else:
                writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        self._tunnels.discard(writer)
        writer.close()


async def _pipe(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    writer.close()


def _server_context(ca_file, server_file):
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    ca_file.write_bytes(_certificate("Test CA", ca_key, ca_key, x509.BasicConstraints(True, None), usage))
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    server_file.write_bytes(secret + _certificate(HOST, key, ca_key, x509.SubjectAlternativeName([x509.DNSName(HOST)])))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server_file)
    return context


def _certificate(subject, key, ca_key, *extensions):
    issuer, name = (x509.Name.from_rfc4514_string(f"CN={name}") for name in ("Test CA", subject))
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(issuer, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
    own_id = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key())
    for extension in (*extensions, own_id, issuer_id):
        builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
    return builder.sign(ca_key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
