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
