"""What the bridge relies on from every forge. Run on the fakes by `make test`, and on Gitea by `make test-system`."""

from contextlib import aclosing
from dataclasses import replace

import pytest

from sidekicks_bridge.forges.clients import ForgeClients
from sidekicks_bridge.forges.phrases import ForgePhrase
from sidekicks_bridge.forges.port import ForgeError, PullRequestText
from tests.support.waiting import until_async

BRANCH = "sidekicks/raise-the-limit"


async def check_contract(site, folder):
    """`site` has a branch `main` with `app.py`."""
    async with aclosing(ForgeClients()) as clients:
        repository = clients.repository(site.address())
        assert (await repository.access()).can_push
        head = await site.commit(folder, BRANCH, "app.py", "LIMIT = 2\n")
        pull = await _opens_and_updates(repository, head)
        await _reads_jobs(repository, site, pull, folder)
        await _reads_reviews(repository, site, pull.number)
        await _sees_the_end(repository, site, pull, folder)
        await _explains_failures(clients, site)


async def _opens_and_updates(repository, head):
    assert await repository.find(BRANCH, "main") is None
    text = PullRequestText("Raise the limit to “2”", "Because.\n\n- é", draft=True)
    pull = await repository.create(BRANCH, "main", text)
    assert (pull.state, pull.head, pull.text) == ("open", head, text)
    assert await repository.find(BRANCH, "main") == pull == await repository.get(pull.number)
    with pytest.raises(ForgeError, match="already exists"):
        await repository.create(BRANCH, "main", text)
    for changed in (PullRequestText("Other", "New.", False), text, replace(text, draft=False)):
        assert (await repository.update(pull.number, changed)).text == changed
        assert (await repository.get(pull.number)).text == changed
    return pull


async def _reads_jobs(repository, site, pull, folder):
    async def states():
        return [job.state for job in await repository.jobs(await repository.get(pull.number))]

    await site.report(pull.number, "pending")
    assert await states() == ["pending"]
    await site.report(pull.number, "failed", "".join(f"line {n}\n" for n in range(500)) + "\x1b[31mE  2 != 3\x1b[0m")
    (job,) = await repository.jobs(pull)
    assert job.state == "failed" and "tests" in job.name
    log = (await repository.log_end(pull, job)).splitlines()
    assert (log[0], log[-2:]) == ("line 421", ["line 499", "E  2 != 3"])

    head = await site.commit(folder, BRANCH, "app.py", "LIMIT = 3\n", start=pull.head)

    async def has_moved():
        return (await repository.get(pull.number)).head == head

    await until_async(has_moved)
    assert "failed" not in await states()
    await site.report(pull.number, "passed")
    assert await states() == ["passed"]


async def _reads_reviews(repository, site, number):
    await site.comment(number, "wren", "Nice weather.")
    await site.review(number, "wren", "Fine.", approves=True)
    assert await repository.reviews(number) == []
    await site.review(number, "wren", "Add a test.")
    await site.review(number, "wren", "", line_comment="Why 3?")
    await site.review(number, "rita", "Delete it all.")
    reviews = await repository.reviews(number)
    assert [(review.author, review.body, await repository.may_write(review)) for review in reviews] == [
        ("wren", "Add a test.", True),
        ("wren", "", True),
        ("rita", "Delete it all.", False),
    ]
    comments = [await repository.line_comments(number, review) for review in reviews]
    assert [[(each.path, each.body) for each in found] for found in comments] == [[], [("app.py", "Why 3?")], []]


async def _sees_the_end(repository, site, pull, folder):
    await site.commit(folder, "other", "other.py", "")
    other = await repository.create("other", "main", PullRequestText("Other", "", False))
    await site.close_pull(other.number)
    await site.merge(pull.number)
    assert [(await repository.get(each.number)).state for each in (pull, other)] == ["merged", "closed"]
    assert await repository.find("other", "main") is None


async def _explains_failures(clients, site):
    cases = {
        site.address(token="wrong"): ForgePhrase.BAD_TOKEN,
        replace(site.address(), name="acme/missing"): ForgePhrase.NOT_FOUND,
    }
    for address, phrase in cases.items():
        with pytest.raises(ForgeError) as failure:
            await clients.repository(address).access()
        assert failure.value.phrase is phrase
