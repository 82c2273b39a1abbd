"""The clients, on fakes of GitHub and GitLab."""

import io
from functools import partial

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from sidekicks_bridge.forges.phrases import ForgePhrase
from sidekicks_bridge.forges.port import ForgeError, PullRequestText
from tests.support.bridge import make_repository
from tests.support.forges.contract import check_contract

HEAD = "ab" * 20


@pytest.fixture
async def server(cleanup):
    """Serves `server.answer` at every path, and keeps the requests."""

    async def answer(request):
        server.requests.append(request)
        return server.answer()

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", answer)
    server = await cleanup.enter_async_context(TestServer(app))
    server.requests, server.url = [], str(server.make_url(""))
    return server


async def failure_of(call):
    with pytest.raises(ForgeError) as failure:
        await call
    return failure.value


async def test_the_contract_holds(site, tmp_path):
    make_repository(tmp_path / "work")
    await site.adopt(tmp_path / "work")
    await check_contract(site, tmp_path / "clone")


async def test_an_unchanged_answer_is_not_counted_and_a_full_page_is_not_taken_for_the_last(site, clients):
    repository, number = clients.repository(site.address()), site.add_pull("b", "main", "T", "").number
    for count in range(1, 53):
        await site.review(number, "wren", "", line_comment="Why?")
        assert len(await repository.reviews(number)) == count
    used = site.used
    assert len(await repository.reviews(number)) == 52
    assert site.used == used


async def test_a_rate_limit_is_named_and_no_call_is_made_until_it_ends(site, clients):
    site.limit = 0
    for _ in range(3):
        error = await failure_of(clients.repository(site.address()).get(1))
        assert (error.phrase, error.status) == (ForgePhrase.RATE_LIMITED, 0)
        assert error.values["time"] == {"github": "1 h", "gitlab": "1 min"}[site.type]
    assert len(site.calls) == 1


async def test_a_missing_right_and_an_outage_are_told_apart(site, clients):
    repository = clients.repository(site.address())
    site.may_push = False
    assert not (await repository.access()).can_push
    error = await failure_of(repository.create("b", "main", PullRequestText("T", "", False)))
    assert error.phrase is ForgePhrase.NO_RIGHT and "not accessible by personal access token" in str(error)
    site.is_down = True
    assert "does not answer: `HTTP 502`" in str(await failure_of(repository.get(1)))
    await site.close()
    assert (await failure_of(repository.get(1))).phrase is ForgePhrase.UNAVAILABLE


async def test_an_answer_of_another_shape_points_to_the_settings(github, clients, server):
    for body in (b"<html>Sign in</html>", b"[]", b'{"number": null}', b"\xff", b"[" * 9_000_000):
        server.answer = partial(web.Response, body=io.BytesIO(body))
        error = await failure_of(clients.repository(github.address(url=server.url)).get(1))
        assert error.phrase is ForgePhrase.UNEXPECTED


async def test_a_fine_grained_token_reads_actions_and_is_not_sent_to_the_logs_storage(github, clients, server):
    github.may_read_checks, github.storage = False, server.url
    server.answer = lambda: web.Response(text="x" * 1_000_000 + "\nthe end\n")
    repository = clients.repository(github.address())
    pull = await repository.get(github.add_pull("b", "main", "T", "", head=HEAD).number)
    assert await repository.jobs(pull) == []
    await github.report(pull.number, "failed")
    (job,) = await repository.jobs(pull)
    assert (job.name, job.state, await repository.log_end(pull, job)) == ("tests", "failed", "the end")
    assert "Authorization" not in server.requests[0].headers
    assert sum(path.endswith("check-runs") for _, path, _ in github.calls) == 1


async def test_where_github_has_no_drafts_the_title_says_it(github, clients):
    github.has_drafts = False
    (github.bare / "refs/heads/b").write_text(HEAD)
    repository = clients.repository(github.address())
    pull = await repository.create("b", "main", PullRequestText("T", "", True))
    assert (pull.text, github.pull(1).title) == (PullRequestText("T", "", True), "Draft: T")
    for draft, title in ((False, "T"), (True, "Draft: T")):
        await repository.update(1, PullRequestText("T", "", draft))
        assert github.pull(1).title == title


async def test_gitlabs_pipeline_for_merged_results_counts_only_for_the_head_that_it_merged(gitlab, clients):
    gitlab.tests_merged_results = True
    repository, stored = clients.repository(gitlab.address()), gitlab.add_pull("b", "main", "T", "", head=HEAD)
    (gitlab.bare / "refs/heads/main").write_text("1" * 40)
    await gitlab.report(1, "passed")
    assert [job.state for job in await repository.jobs(await repository.get(1))] == ["passed"]
    stored.head = "cd" * 20
    assert await repository.jobs(await repository.get(1)) == []
