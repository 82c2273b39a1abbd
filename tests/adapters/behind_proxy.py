"""The real program behind a proxy with its own CA. `test_proxy.py` runs this in a namespace that has only loopback."""

import pytest
from yarl import URL

from tests.interop.namespace import only_loopback
from tests.onboarding.machine import Machine
from tests.support.bridge import make_repository, script
from tests.support.tls_proxy import HOST, PASSWORD, TlsProxy

CA_VARIABLES = {"matrix": "SSL_CERT_FILE", "slack": "REQUESTS_CA_BUNDLE"}


@pytest.fixture
async def proxied(team, tmp_path, cleanup):
    """The variables with which the team's server can be reached."""
    assert only_loopback()
    proxy = await cleanup.enter_async_context(TlsProxy(tmp_path, URL(team.url).port))
    team.url = f"https://{HOST}"
    if team.platform == "slack":
        team.fake.url = team.url
    (tmp_path / "home").mkdir()
    (tmp_path / "home/.netrc").write_text("default login someone password other\n")
    (tmp_path / "home/.netrc").chmod(0o600)
    return {"HTTPS_PROXY": proxy.url, CA_VARIABLES[team.platform]: str(proxy.ca_file)}


async def test_messages_and_files_go_both_ways(team, new_bridge, proxied):
    bridge = await new_bridge(team, env=proxied).start()
    await team.reply(await team.attach("@coder look", "in.txt", b"in"), "echo: look")
    assert "in.txt: saved as" in bridge.events("prompt")[0]["text"]
    thread = await team.ask("@coder " + script(["shell", 'echo out > "$OUTBOX/out.txt"'], ["say", "Here."]), "Here.")
    await team.ask("more", "echo: more", thread)
    assert await team.uploads(thread) == [("out.txt", b"out\n")]


async def test_doctor_needs_the_proxy_and_the_ca_and_shows_no_password(team, new_bridge, proxied):
    bridge = new_bridge(team)
    bridge.write()
    plain = bridge.env
    signed_in = {"matrix": "Signed in as", "slack": "The bot token is that of"}[team.platform]
    for changes, words in (
        ({}, signed_in),
        ({"NO_PROXY": ".test"}, f"Cannot connect to host {HOST}"),
        ({CA_VARIABLES[team.platform]: ""}, "certificate"),
        ({"HTTPS_PROXY": proxied["HTTPS_PROXY"].replace("ana", "eve")}, "407"),
        ({"HTTPS_PROXY": "socks5://127.0.0.1:1"}, "HTTPS_PROXY is not an http(s) URL"),
    ):
        bridge.env = plain | proxied | changes
        done = await bridge.call("doctor")
        shown = " ".join((done.stdout + done.stderr).split())
        assert (words in shown, signed_in in shown, PASSWORD in shown) == (True, not changes, False), shown


async def test_init_checks_the_account_through_the_proxy(team, proxied, tmp_path):
    (tmp_path / "machine").mkdir()
    machine = Machine(tmp_path / "machine")
    machine.install("goose")
    flags = ["--platform", team.platform, "--admin", team.user("boss"), "--room", "dev"]
    if team.platform == "slack":
        flags += ["--server", f"{team.url}/api/"]
        secrets = {"SLACK_BOT_TOKEN": team.secret, "SLACK_APP_TOKEN": team.fake.app_token}
    else:
        flags += ["--server", team.url, "--bot", team.bot_id]
        secrets = {"MATRIX_ACCESS_TOKEN": team.secret}
    make_repository(project := machine.home / "project")
    done = await machine.run("init", *flags, cwd=project, **proxied, **secrets)
    assert done.status == 0, done.text
