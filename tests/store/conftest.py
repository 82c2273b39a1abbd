import pytest

from sidekicks_bridge.store.database import open_database


@pytest.fixture
def db(database):
    with open_database(database) as db:
        yield db
