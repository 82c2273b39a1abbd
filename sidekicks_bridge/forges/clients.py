"""Keeps one client for each forge, so that all its users share the ETags and the rate limit."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cached_property

import aiohttp
import anyio

from sidekicks_bridge.chat.http_session import http_session
from sidekicks_bridge.config.forge_remotes import RepositoryAddress
from sidekicks_bridge.config.forges import ForgeSettings, ForgeType
from sidekicks_bridge.forges.api import ForgeApi
from sidekicks_bridge.forges.gitea import GiteaRepository
from sidekicks_bridge.forges.github import GitHubRepository
from sidekicks_bridge.forges.gitlab import GitLabRepository
from sidekicks_bridge.forges.port import ForgeRepository

_REPOSITORIES: dict[ForgeType, Callable[[ForgeApi, str], ForgeRepository]] = {
    "github": GitHubRepository,
    "gitlab": GitLabRepository,
    "gitea": GiteaRepository,
    "forgejo": GiteaRepository,
}


class ForgeClients:
    """Gives the repositories of all forges. Settings that a reload has changed get a new client."""

    def __init__(self) -> None:
        self._apis: dict[ForgeSettings, ForgeApi] = {}
        self._repositories: dict[RepositoryAddress, ForgeRepository] = {}

    def repository(self, address: RepositoryAddress) -> ForgeRepository:
        if address not in self._repositories:
            self._repositories[address] = _REPOSITORIES[address.forge.type](self._api(address.forge), address.name)
        return self._repositories[address]

    @asynccontextmanager
    async def polling(self, forge: ForgeSettings) -> AsyncIterator[None]:
        """Wait in line until the forge may be polled. Other calls do not wait."""
        api = self._api(forge)
        async with api.polling:
            await anyio.sleep_until(api.rate_limit.poll_after)
            yield

    async def close_when_cancelled(self) -> None:
        try:
            await anyio.sleep_forever()
        finally:
            with anyio.CancelScope(shield=True):
                await self.aclose()

    async def aclose(self) -> None:
        if self._apis:
            await self._session.close()

    def _api(self, forge: ForgeSettings) -> ForgeApi:
        if forge not in self._apis:
            self._apis[forge] = ForgeApi(forge, self._session)
        return self._apis[forge]

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return http_session(aiohttp.ClientTimeout(total=60, sock_connect=10, sock_read=30))
