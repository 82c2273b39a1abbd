from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from sidekicks_bridge.config.forge_remotes import match_remote
from sidekicks_bridge.config.forges import ForgeList, ForgeSettings
from sidekicks_bridge.forges.api import api_url
from sidekicks_bridge.forges.job_logs import end_of_log
from sidekicks_bridge.forges.rate_limit import ForgeRateLimit


def forge(kind, url):
    return ForgeSettings(type=kind, url=url, token="t")


FORGES = [
    forge("github", "https://github.com/"),
    forge("gitlab", "https://example.org/gitlab"),
    forge("gitea", "http://example.org:3000"),
]


@pytest.mark.parametrize(
    ("remote", "pushed_to"),
    [
        ("git@github.com:acme/shop.git", "https://github.com/acme/shop.git"),
        ("ssh://git@ssh.github.com:443/acme/shop", "https://github.com/acme/shop.git"),
        ("https://ana:secret@GitHub.com:443/acme/shop.js/", "https://github.com/acme/shop.js.git"),
        ("https://example.org/gitlab/a/b/c.git", "https://example.org/gitlab/a/b/c.git"),
        ("ssh://git@example.org:2222/a/b/c.git", "https://example.org/gitlab/a/b/c.git"),
        ("http://example.org:3000/a/b", "http://example.org:3000/a/b.git"),
        ("https://github.com.example.net/acme/shop", None),
        ("https://github.com@example.net/acme/shop", None),
        ("https://github.com/acme/../user", None),
        ("https://github.com/acme/shop%3Fx", None),
        ("https://example.org/a/b", None),
        ("https://github.com:x/a/b", None),
        ("/srv/github.com:acme/shop", None),
        ("../shop.git", None),
    ],
)
def test_a_remote_is_matched_with_its_forge(remote, pushed_to):
    found = match_remote(remote, FORGES)
    assert (found and found.url) == pushed_to


@given(st.lists(st.sampled_from(["https://", "git@", "github.com", *":/@[]%?#.\\ a", ".."]), max_size=12).map("".join))
def test_no_remote_leads_the_token_anywhere_but_to_a_repository_of_a_forge(remote):
    if found := match_remote(remote, FORGES):
        assert found.url.startswith("https://github.com/") and not set(found.name) & set(":@[]%?#\\ ")


def test_each_kind_of_forge_has_its_api_in_its_own_place():
    more = [forge("github", "https://acme.ghe.com"), forge("github", "https://git.example.org")]
    assert [api_url(each) for each in FORGES + more] == [
        "https://api.github.com",
        "https://example.org/gitlab/api/v4",
        "http://example.org:3000/api/v1",
        "https://api.acme.ghe.com",
        "https://git.example.org/api/v3",
    ]


@pytest.mark.parametrize(
    ("urls", "problem"),
    [
        (["github.com"], "is not a forge's web address"),
        (["https://example.org:x"], "is not a forge's web address"),
        (["https://ana:secret@example.org"], "holds a user or a password"),
        (["https://api.github.com"], "is the address of an API"),
        (["https://example.org/api/v4/"], "is the address of an API"),
        (["https://github.com/acme/shop"], "names a repository"),
        (["https://github.com", "https://GitHub.com/"], "has the same url twice"),
    ],
)
def test_a_wrong_address_is_explained(urls, problem):
    with pytest.raises(ValidationError, match=problem):
        TypeAdapter(ForgeList).validate_python([{"type": "github", "url": url, "token": "t"} for url in urls])


@pytest.mark.parametrize("counted_share", [0, 0.1, 1])
def test_polling_without_a_pause_stays_within_both_of_githubs_limits(counted_share):
    """For an hour on a simulated clock, however many pull requests wait, and whether or not ETags help."""
    limit, now, used, times = ForgeRateLimit(gap=0.08), 0.0, 0, []
    while now < 3600:
        times.append(now)
        is_counted = used < len(times) * counted_share
        used += is_counted
        state = {"X-RateLimit-Limit": "5000", "X-RateLimit-Remaining": str(5000 - used), "X-RateLimit-Reset": "3600"}
        limit.record(now, 200 if is_counted else 304, {**state, "Date": formatdate(now, usegmt=True)})
        if len(times) % 4 == 0:  # The calls for one pull request are made together.
            now = limit.poll_after
    assert used <= 3100
    assert len(times) > 2800
    assert all(later - earlier > 60 for earlier, later in zip(times, times[900:], strict=False))


@given(
    st.sampled_from([200, 304, 403, 429]), st.lists(st.sampled_from(["", "0", "-1", "nan", "1e99", "soon"]), min_size=4)
)
def test_no_header_stops_polling_for_more_than_an_hour(status, values):
    names = ["Retry-After", "RateLimit-Limit", "RateLimit-Remaining", "RateLimit-Reset"]
    limit = ForgeRateLimit(gap=1)
    limit.record(0, status, {**dict(zip(names, values, strict=False)), "Date": formatdate(0, usegmt=True)})
    assert 0 < limit.poll_after <= 3601


@given(st.lists(st.integers(0, 3000), max_size=100))
def test_the_end_of_a_log_is_bounded_and_cuts_no_line(lengths):
    lines = [f"<{'x' * length}>" for length in lengths]
    end = end_of_log("\n".join(lines))
    assert len(end) < 8200
    assert all(line in lines or line.startswith("(a line of") for line in end.splitlines())
