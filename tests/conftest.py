import os
import signal
from contextlib import AsyncExitStack

import pytest
from hypothesis import settings

from tests.support.bridge import Bridge, make_repository
from tests.support.matrix import MatrixTeam, synapse_with_service
from tests.support.slack import SlackTeam

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

Bridge.may_fork = True

# A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

PLATFORMS = ["matrix", "slack"]


def pytest_collection_modifyitems(items):
    """Tests that mostly wait go first, so that the run does not end on one."""
    items.sort(key=lambda item: not any(words in item.name for words in ("over_30_seconds", "keeps_failing")))


@pytest.fixture(scope="session")
async def synapse(tmp_path_factory):
    server = synapse_with_service(tmp_path_factory.mktemp("synapse"))
    with server.running():
        await server.ready()
        yield server


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import running_postgres  # The driver is slow to load.

    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def _database_of_bridges(request):
    """With TEST_DATABASE=postgres, `database` and every `Bridge` are on a real server."""
    if {"sqlite": False, "postgres": True}[os.environ.get("TEST_DATABASE", "sqlite")]:
        Bridge.new_database = request.getfixturevalue("postgres").new_database


@pytest.fixture
def database(tmp_path):
    """A new one, as `open_database` takes it."""
    return Bridge.new_database() if Bridge.new_database else tmp_path / "state.db"


@pytest.fixture
async def cleanup():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
async def matrix(synapse, cleanup):
    team = MatrixTeam(synapse)
    cleanup.push_async_callback(team.close)
    return await team.open()


@pytest.fixture
async def slack(cleanup):
    team = SlackTeam()
    cleanup.push_async_callback(team.close)
    return await team.open()


@pytest.fixture(params=PLATFORMS)
def team(request):
    """A team of the test's own, on each platform."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def new_bridge(tmp_path, cleanup):
    """Makes a bridge that is stopped after the test."""

    def make(*teams, **configuration):
        bridge = Bridge(tmp_path, *teams, **configuration)
        cleanup.push_async_callback(bridge.close)
        return bridge

    return make


@pytest.fixture(scope="session")
async def shared_matrix(synapse, tmp_path_factory):
    async for team in _served(MatrixTeam(synapse), tmp_path_factory.mktemp("shared")):
        yield team


@pytest.fixture(scope="session")
async def shared_slack(tmp_path_factory):
    async for team in _served(SlackTeam(), tmp_path_factory.mktemp("shared")):
        yield team


@pytest.fixture(params=PLATFORMS)
def chat(request):
    """A team whose bridge, `chat.bridge`, is shared by the tests that keep to their own threads."""
    return request.getfixturevalue(f"shared_{request.param}")


async def _served(team, folder):
    secret = {"MY_API_KEY": "sk-live-4f9a1c77e2b8"}
    agents = {
        "coder": {"title": "Coder", "icon": "🤖", "description": "Writes code.", "env": secret},
        "reviewer": {},
        "capable": {"options": {"capable": True, "name": "qwen-code"}},
        "guarded": {},
        "fixer": {"workspace": "repository"},
        "checker": {"workspace": "repository"},
        "outsider": {},
    }
    async with AsyncExitStack() as stack:
        stack.push_async_callback(team.close)
        await team.open()
        tools = [{"name": "docs", "url": "http://127.0.0.1:1/mcp"}, {"name": "db", "command": "/bin/db"}]
        settings = {
            "reviewer": {
                "aliases": ["code review"],
                "instructions": "Be strict.",
                "autoApprove": ["read", "make test"],
            },
            "capable": {"weakAliases": ["review"], "instructions": "Be kind.", "effort": "high", "mcpServers": tools},
            "guarded": {"users": [team.user("bob")], "fourEyes": True},
            "fixer": {"isolation": "worktree", "setup": ["touch", "ready"], "approvers": [team.user("bob")]},
            "checker": {"isolation": "worktree"},
        }
        make_repository(folder / "repository")
        limits = {"maxRunningAgents": len(agents)}
        team.bridge = Bridge(folder, team, agents=agents, invited=list(agents)[:-1], limits=limits, per_agent=settings)
        stack.push_async_callback(team.bridge.close)
        await team.bridge.start()
        yield team
