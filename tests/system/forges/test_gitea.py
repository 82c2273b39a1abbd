"""The client, on a real Gitea."""

from contextlib import aclosing

import pytest

from sidekicks_bridge.forges.clients import ForgeClients
from sidekicks_bridge.forges.port import PullRequestText, RepositoryAccess
from tests.support.bridge import make_repository
from tests.support.forges.contract import check_contract
from tests.support.forges.gitea import add_workflow


@pytest.mark.parametrize(("owner", "private"), [("acme", False), ("bot", True)])
async def test_the_contract_holds(gitea, tmp_path, owner, private):
    """These are the two ways in which Gitea gives a job's log."""
    site = await gitea.new_site(owner, private)
    make_repository(tmp_path / "work")
    await add_workflow(tmp_path / "work")
    await site.adopt(tmp_path / "work")
    await check_contract(site, tmp_path / "clone")


async def test_in_an_organization_a_team_that_only_reads_is_never_taken_to_write(gitea, tmp_path):
    await gitea.call("POST", "/orgs", username="guild")
    site = await gitea.new_site("guild")
    readers = {"name": "readers", "permission": "read", "units": ["repo.code", "repo.pulls"]}
    team = await gitea.call("POST", "/orgs/guild/teams", **readers, includes_all_repositories=True)
    await gitea.call("PUT", f"/teams/{team['id']}/members/rita")
    make_repository(tmp_path / "work")
    await site.adopt(tmp_path / "work")
    await site.commit(tmp_path / "clone", "b", "app.py", "LIMIT = 2\n")
    async with aclosing(ForgeClients()) as clients:
        repository = clients.repository(site.address())
        await repository.create("b", "main", PullRequestText("T", "", False))
        await site.review(1, "rita", "No.")
        await site.review(1, "wren", "", line_comment="Why?")
        await site.review(1, "wren", "No.")
        reviews = await repository.reviews(1)
        assert await repository.access() == RepositoryAccess(
            can_push=True, can_check_reviewers=False, can_read_logs=False
        )
        assert [await repository.may_write(review) for review in reviews] == [None, None, True]
        await site.call("PUT", "/collaborators/bot", permission="admin")
        assert await repository.access() == RepositoryAccess(
            can_push=True, can_check_reviewers=True, can_read_logs=False
        )
        assert [await repository.may_write(review) for review in reviews] == [False, True, True]
