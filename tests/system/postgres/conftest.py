import pytest

from tests.support.bridge import Bridge


@pytest.fixture
def on_postgres(postgres, monkeypatch):
    """The test's bridges keep their state on the server."""
    monkeypatch.setattr(Bridge, "new_database", postgres.new_database)
    return postgres
