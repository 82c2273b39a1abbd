import os
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sidekicks_bridge.masking import Masker, secrets_in


@settings(max_examples=500)
@given(st.lists(st.text("ab", min_size=2, max_size=6), min_size=1, max_size=3), st.lists(st.text("ab ", max_size=5)))
def test_masking_chunk_by_chunk_is_masking_the_whole(secrets, chunks):
    mask, done, held = Masker(secrets), "", ""
    for chunk in chunks:
        settled, held = mask.settle(held + chunk)
        done += settled
    assert done + mask(held) == mask("".join(chunks))
    assert not any(secret in done for secret in secrets)


def test_secrets_are_told_from_settings():
    variables = {
        "OPENAI_API_KEY": "sk-12345678",
        "DATABASE_URL": "postgres://app:hunter22@db/app",
        "GH": "ghp_a1b2c3d4e5f6g7h8",
        "AWS_SECRET_ACCESS_KEY": "/JalrXUtnFEMI",
        "SSH_KEY_FILE": "/home/app/.ssh/id",
        "GOOSE_DISABLE_KEYRING": "1",
        "GIT_AUTHOR_NAME": "Build Robot",
        "MAX_TOKENS": "10000000",
    }
    assert set(secrets_in(variables)) == {"sk-12345678", "hunter22", "/JalrXUtnFEMI"}
    assert set(secrets_in(variables, by_shape=True)) - set(secrets_in(variables)) == {"ghp_a1b2c3d4e5f6g7h8"}


@pytest.mark.parametrize(
    ("url", "secrets"),
    [
        ("postgres://app:p@ssword@db/app", {"p@ssword"}),
        ("postgres://app:p%40ssword@db/app", {"p%40ssword", "p@ssword"}),
        ("https://ghp_a1b2c3d4e5f6g7h8@x.org/a.git", {"ghp_a1b2c3d4e5f6g7h8"}),
        ("ssh://continuous-integration@x.org:2222/a@b", set()),
    ],
)
def test_a_urls_credential_is_found_however_it_is_written(url, secrets):
    assert set(secrets_in({"URL": url})) == secrets


def test_a_secret_is_masked_without_its_newline_and_as_a_shell_quotes_it():
    assert Masker(["it's-4f9a\n"])("it's-4f9a " + shlex.quote("it's-4f9a")) == "••• '•••'"


def test_a_secret_that_is_not_utf_8_is_masked_in_a_file():
    assert Masker([os.fsdecode(b"caf\xe9-4f9a")]).in_file(b"a caf\xe9-4f9a") == b"a *********"


def test_a_secret_that_overlaps_itself_holds_back_only_so_much():
    settled, held = Masker(["x" * 8]).settle("x" * 100_000)
    assert len(held) < 1000
    assert "x" * 8 not in settled
