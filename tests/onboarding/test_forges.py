from pathlib import Path

from sidekicks_bridge.config.env_file import read_env_file
from tests.forges.conftest import github  # noqa: F401
from tests.onboarding.machine import read
from tests.support.bridge import make_repository


async def test_init_offers_the_remotes_forge_and_doctor_tries_it(machine, on_slack, github):  # noqa: F811
    repository = machine.home / "project"
    make_repository(repository)
    await github.adopt(repository)
    machine.install("goose")
    init = ("init", *on_slack, "--forge", "github")

    done = await machine.run(*init, cwd=repository, FORGE_TOKEN="wrong")
    assert done.status == 2 and "FORGE_TOKEN: `127.0.0.1` does not accept" in done.text, done.text
    done = await machine.run(*init, cwd=repository, FORGE_TOKEN=github.token)
    assert done.status == 0 and "origin is on 127.0.0.1" in done.text, done.text
    bridge = read(repository / "bridge.yaml")
    assert bridge["forges"] == [{"type": "github", "url": github.url, "token": "${FORGE_TOKEN}"}]
    assert read_env_file(Path(bridge["envFile"]))["FORGE_TOKEN"] == github.token

    done = await machine.run("doctor", cwd=repository)
    assert f"ok      The token is accepted, and its account may push to {github.url}/acme/shop." in done.text
    github.may_push = False
    done = await machine.run("doctor", cwd=repository)
    assert done.status == 1 and "FAILED  The token's account may not push" in done.text, done.text
