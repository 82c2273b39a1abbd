"""A Synapse that listens on loopback only and talks to no other server."""

import base64
import hmac
import json
import re
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import aiohttp
import anyio

from sidekicks_bridge.chat.demo import DemoError
from sidekicks_bridge.config.extras import how_to_install
from sidekicks_matrix.api import Json
from sidekicks_matrix.appservice.registration import registration_file

SERVER_NAME = "localhost"
_LIFTED = {"per_second": 10_000, "burst_count": 10_000}


class LocalSynapse:
    """A Synapse process. Messages keep its default rate limit, which `register` lifts for each account."""

    def __init__(self, folder: Path, service_bots: str = "", settings: Json | None = None) -> None:
        """`service_bots` installs the application service, for the bots whose names this pattern matches.

        `settings` replace Synapse's keys of the same name, but `listeners` are added to the client's.
        """
        if find_spec("synapse") is None:
            raise DemoError(f"The demo needs the `demo` extra: {how_to_install('demo')}")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._folder = folder
        self._secret = secrets.token_hex()
        self._admin_token = ""
        self._process: subprocess.Popen[bytes] | None = None
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "signing.key").write_text(f"ed25519 a_1 {base64.b64encode(secrets.token_bytes(32)).decode()[:-1]}")
        self.service_token = secrets.token_hex()
        own, more = self._config(), settings or {}
        config: Json = own | more | {"listeners": [*own["listeners"], *more.get("listeners", ())]}
        if service_bots:
            name = config["server_name"]
            text = registration_file(self.service_token, "sk_", name, f"@(?:{service_bots}):{re.escape(name)}")
            (folder / "service.yaml").write_text(text)
            config["app_service_config_files"] = ["service.yaml"]
        (folder / "homeserver.yaml").write_text(json.dumps(config))

    @contextmanager
    def running(self) -> Iterator[None]:
        self.start()
        try:
            yield
        finally:
            self.stop()

    def start(self) -> None:
        with (self._folder / "synapse.log").open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "synapse.app.homeserver", "-c", "homeserver.yaml"],
                cwd=self._folder,
                env={},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C is for the demo, which stops the bridge first.
            )

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    async def ready(self) -> None:
        with anyio.move_on_after(90):
            while self._process and self._process.poll() is None:
                try:
                    await self._call("GET", "/_matrix/client/versions")
                    return
                except aiohttp.ClientError:
                    await anyio.sleep(0.1)
        raise DemoError(f"Synapse did not start:\n{(self._folder / 'synapse.log').read_text()[-2000:]}")

    async def register(self, name: str, password: str, *, limited: bool = False) -> Json:
        """Create an account, and return its `user_id`, `access_token` and `device_id`."""
        account = await self._register(name, password, admin=False)
        if not limited:
            lifted = {"messages_per_second": 0, "burst_count": 0}
            await self.admin("POST", f"v1/users/{account['user_id']}/override_ratelimit", lifted)
        return account

    async def admin(self, method: str, path: str, body: Json | None = None) -> Json:
        if not self._admin_token:
            admin = await self._register(f"admin-{secrets.token_hex(4)}", secrets.token_hex(), admin=True)
            self._admin_token = admin["access_token"]
        return await self._call(method, f"/_synapse/admin/{path}", body, self._admin_token)

    async def _register(self, name: str, password: str, *, admin: bool) -> Json:
        path = "/_synapse/admin/v1/register"
        nonce = (await self._call("GET", path))["nonce"]
        signed = "\0".join((nonce, name, password, "admin" if admin else "notadmin"))
        mac = hmac.new(self._secret.encode(), signed.encode(), "sha1").hexdigest()
        body = {"nonce": nonce, "username": name, "password": password, "admin": admin, "mac": mac}
        return await self._call("POST", path, body)

    async def _call(self, method: str, path: str, body: Json | None = None, token: str = "") -> Json:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        async with aiohttp.request(
            method, self.url + path, json=body, headers=headers, raise_for_status=True
        ) as answer:
            result: Json = await answer.json()
            return result

    def _config(self) -> Json:
        log_config = self._folder / "log.yaml"
        handlers = {"console": {"class": "logging.StreamHandler"}}
        log_config.write_text(
            json.dumps({"version": 1, "handlers": handlers, "root": {"level": "WARNING", "handlers": ["console"]}})
        )
        resources = [{"names": ["client"], "compress": False}]
        return {
            "server_name": SERVER_NAME,
            "listeners": [{"port": self.port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": resources}],
            "database": {"name": "sqlite3", "args": {"database": "homeserver.db"}},
            "log_config": str(log_config),
            "media_store_path": "media",
            "signing_key_path": "signing.key",
            "registration_shared_secret": self._secret,
            "macaroon_secret_key": secrets.token_hex(),
            "bcrypt_rounds": 4,
            "report_stats": False,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "send_federation": False,
            "url_preview_enabled": False,
            "rc_login": dict.fromkeys(("address", "account", "failed_attempts"), _LIFTED),
            "rc_joins": dict.fromkeys(("local", "remote"), _LIFTED),
            "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _LIFTED),
            **dict.fromkeys(("rc_registration", "rc_joins_per_room", "rc_room_creation"), _LIFTED),
        }
