"""Tries each forge's token on the repositories of the workspaces. It only reads."""

from contextlib import aclosing, suppress
from urllib.parse import urlsplit

import anyio

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.config.forge_remotes import RepositoryAddress, match_remote, parse_remote
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.config.status import is_loopback
from sidekicks_bridge.forges.clients import ForgeClients
from sidekicks_bridge.forges.rights import NEEDED_RIGHTS
from sidekicks_bridge.language import UserFacingError
from sidekicks_bridge.onboarding.doctor.report import ReportSection
from sidekicks_bridge.workspace.remote import origin_url

_READ_TIMEOUT = 10


async def check_forges(config: Config, report: ReportSection) -> None:
    forges = config.bridge.forges
    matches = {url: match_remote(url, forges) for url in await _remote_urls(config)}
    addresses = list(dict.fromkeys(filter(None, matches.values())))
    async with aclosing(ForgeClients()) as clients:
        for address in addresses:
            await _check_repository(clients, address, report)
    for forge in forges:
        site = urlsplit(forge.url)
        if site.scheme == "http" and not is_loopback(site.hostname or ""):
            report.warn(f"The token goes to {forge.url} unencrypted.", "Use its https address.")
        if all(address.forge != forge for address in addresses):
            report.warn(f"No workspace has its origin on {forge.url}, so its token was not tried.", "Check its url.")
    for url, found in matches.items():
        remote = parse_remote(url)
        if remote and not found:
            report.note(f"{remote.host} is not in forges, so there !pr pushes a branch and opens no pull request.")


async def _check_repository(clients: ForgeClients, address: RepositoryAddress, report: ReportSection) -> None:
    name = f"{address.forge.url}/{address.name}"
    fix = f"Set the forge's token to one with {NEEDED_RIGHTS[address.forge.type]}."
    access = await report.step(name, clients.repository(address).access, fix)
    if access is None:
        return
    if not access.can_push:
        report.fail(f"The token's account may not push to {name}.", "Give it write access.")
        return
    report.ok(f"The token is accepted, and its account may push to {name}.")
    if not access.can_check_reviewers:
        problem = f"In {name}, the token cannot tell who may write, so only a request for changes wakes an agent."
        report.warn(problem, "Make its account an admin of the repository.")
    if not access.can_read_logs:
        report.note(f"If {name} uses Actions, an agent gets no log of a failed job: only an owner's token can find it.")


async def _remote_urls(config: Config) -> list[str]:
    """Return each origin once. A workspace that cannot be reached is reported under its agent."""
    urls = []
    for agent in config.agents.values():
        runtime = AgentLaunch(agent, config).runtime
        for folder in dict.fromkeys([agent.inner_workspace, *map(agent.workspace_for, agent.workspaces)]):
            with anyio.move_on_after(_READ_TIMEOUT), suppress(UserFacingError, OSError):
                urls.append(await origin_url(runtime, folder))
        await runtime.do(runtime.close)
    return list(dict.fromkeys(filter(None, urls)))
