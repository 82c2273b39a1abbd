"""Offers a forge for `!pr`, if a workspace has a remote."""

import os
from collections.abc import Iterable
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import cast, get_args

import anyio
from pydantic import ValidationError

from sidekicks_bridge.config.forge_remotes import RepositoryAddress, match_remote, parse_remote
from sidekicks_bridge.config.forges import PUBLIC_FORGES, ForgeSettings, ForgeType, forge_url
from sidekicks_bridge.forges.clients import ForgeClients
from sidekicks_bridge.forges.port import ForgeError
from sidekicks_bridge.forges.rights import NEEDED_RIGHTS
from sidekicks_bridge.onboarding.prompter import OnboardingError, TerminalPrompter, one_of
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.workspace.remote import origin_url

_VARIABLE = "FORGE_TOKEN"
_NONE = "none"


def offer_forge(workspaces: Iterable[Path], prompter: TerminalPrompter) -> list[dict[str, str]]:
    """Return the value of `forges`: one forge whose token was accepted, or none."""
    runtime = LocalRuntime(os.environ, {})
    urls = (anyio.run(origin_url, runtime, folder) for folder in dict.fromkeys(workspaces) if folder.is_dir())
    remotes = ((url, parse_remote(url)) for url in urls if url)
    url, remote = next(((url, remote) for url, remote in remotes if remote), ("", None))
    if remote is None:
        if prompter.given("forge") not in (None, _NONE):
            raise OnboardingError("--forge: no workspace has an origin on a forge. Add one with `git remote add`.")
        return []

    known = PUBLIC_FORGES.get(remote.host)
    choices = [*([known] if known else get_args(ForgeType)), _NONE]
    prompter.say(f"The workspace's origin is on {remote.host}. With a token for it, !pr opens pull requests there.")
    answer = prompter.ask("forge", f"The forge to set up, {' or '.join(choices)}", partial(one_of, choices), _NONE)
    if answer == _NONE:
        return []
    kind = cast(ForgeType, answer)
    site = f"https://{remote.host}"
    if not known:
        site = prompter.ask("forge-url", "Its web address", partial(_accept_site, kind, url), remote.likely_forge_url)

    def accept_token(token: str) -> None:
        prompter.wait(partial(_try_token, _address(kind, site, token, url)))

    prompter.secret(_VARIABLE, f"A token with {NEEDED_RIGHTS[kind]}", accept_token)
    return [{"type": kind, "url": site, "token": f"${{{_VARIABLE}}}"}]


def _accept_site(kind: ForgeType, remote_url: str, answer: str) -> str:
    try:
        site = forge_url(answer)
    except ValueError as error:
        raise ValueError(f"That {error}.") from None
    return _address(kind, site, "unused", remote_url).forge.url


def _address(kind: ForgeType, site: str, token: str, remote_url: str) -> RepositoryAddress:
    try:
        forge = ForgeSettings.model_validate({"type": kind, "url": site, "token": token})
    except ValidationError:
        raise ValueError("That is not a token. Give the token alone.") from None
    address = match_remote(remote_url, [forge])
    if address is None:
        raise ValueError(f"{remote_url} is not a repository on {site}.")
    return address


async def _try_token(address: RepositoryAddress) -> None:
    async with aclosing(ForgeClients()) as clients:
        try:
            access = await clients.repository(address).access()
        except ForgeError as error:
            raise ValueError(str(error).removeprefix("⚠️ ").partition(" The operator")[0]) from None
    if not access.can_push:
        raise ValueError(f"That token's account may not push to {address.name}.")
