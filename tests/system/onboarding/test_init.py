import asyncio
import json
import os
import pty
import re
import signal
import subprocess
import termios
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

from aiohttp import web

from sidekicks_bridge.config.env_file import read_env_file
from sidekicks_slack.onboarding.app import manifest
from tests.onboarding.machine import KEY, read
from tests.support.bridge import PROGRAM
from tests.support.matrix import PASSWORD
from tests.support.waiting import until


async def test_ollama_gives_an_assistant_that_unloads_its_model(machine, matrix):
    machine.models = [{"name": "nomic-embed-text"}, {"name": "big:cloud", "remote_host": "x"}, {"name": "qwen3:8b"}]
    flags = ["--server", f"{matrix.url.removeprefix('http://')}/_matrix/client", "--bot", matrix.bot_id]
    flags += ["--admin", matrix.user("ana"), "--room", f"https://matrix.to/#/{quote(matrix.alias)}?via=localhost"]
    done = await machine.run("init", "--platform", "matrix", *flags, MATRIX_PASSWORD=PASSWORD, OPENAI_API_KEY=KEY)

    assert done.status == 0, done.text
    (agent,), bridge = read(machine.home / "sidekicks.yaml")["agents"], read(machine.home / "bridge.yaml")
    assert agent["args"] == ["assistant", "--model", "ollama:qwen3:8b"] and os.access(agent["command"], os.X_OK)
    assert (machine.home / agent["workspace"]).is_dir() and agent["workspace"] != "."
    assert (bridge["matrix"]["homeserver"], bridge["matrix"]["rooms"]) == (matrix.url, {"dev": matrix.alias})
    assert bridge["agents"] == {"assistant": {"maxConcurrentTurns": 1}}
    assert read_env_file(Path(bridge["envFile"])) == {"MATRIX_PASSWORD": PASSWORD}
    assert (await matrix.synapse.admin("GET", f"v2/users/{matrix.bot_id}/devices"))["total"] == 1
    machine.models = [{"name": "other"}]
    done = await machine.run("doctor")
    assert done.text.endswith("1 failed.\n") and "ollama pull qwen3:8b" in done.text, done.text
    assert "as sidekicks-agent" in done.text
    assert [(call["model"], call["keep_alive"]) for call in machine.unloaded] == [("qwen3:8b", 0)]


async def test_a_key_is_used_only_when_asked_for(machine, on_slack):
    done = await machine.run("init", *on_slack, "--agent", "assistant", OPENAI_API_KEY=KEY)
    assert (done.status, machine.files()) == (2, {}) and "--model is missing" in done.text

    done = await machine.run("init", *on_slack, "--agent", "assistant", "--model", "openai", OPENAI_API_KEY=KEY)
    assert done.status == 0, done.text
    bridge = read(machine.home / "bridge.yaml")
    assert bridge["agents"] == {"assistant": {"passEnv": ["OPENAI_API_KEY"]}}
    assert read_env_file(Path(bridge["envFile"]))["OPENAI_API_KEY"] == KEY


async def test_a_file_whose_agents_work_in_the_home_is_adopted_with_secrets_elsewhere(machine, on_slack, tmp_path):
    own = {"version": 1, "agents": [{"name": "mine", "command": "x"}], "channels": [{"name": "1", "agents": ["mine"]}]}
    (machine.home / "sidekicks.json").write_text(json.dumps(own))
    before = machine.files()
    done = await machine.run("init", *on_slack)
    assert (done.status, machine.files()) == (2, before) and "--private-dir is missing" in done.text

    done = await machine.run("init", *on_slack, "--private-dir", tmp_path / "private")
    assert done.status == 0, done.text
    bridge = read(machine.home / "bridge.yaml")
    assert (bridge["sidekicks"], bridge["stateDir"]) == ("sidekicks.json", str(tmp_path / "private/state"))
    assert bridge["slack"]["rooms"] == {"1": "#dev"} and before.items() <= machine.files().items()


async def test_what_fails_the_last_check_is_taken_back(machine, on_slack):
    (machine.home / "sidekicks.yaml").write_text("version: 1\nagents: [{name: a, command: x, workspace: gone}]\n")
    before = machine.files()
    done = await machine.run("init", *on_slack)
    assert (done.status, machine.files()) == (2, before) and "gone is not a folder" in done.text


async def test_a_terminal_asks_again_hides_secrets_and_leaves_nothing_on_ctrl_c(machine, slack):
    machine.install("goose")
    machine.env["TERM"] = "vt100"
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 500))
    os.set_blocking(ours, False)
    command, screen = [PROGRAM, "init", "--server", f"{slack.url}/api/"], bytearray()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(command, cwd=machine.home, env=machine.env, start_new_session=True, **streams)
    asyncio.get_running_loop().add_reader(ours, lambda: screen.extend(os.read(ours, 65536)))

    async def answer(question, text, seen=0):
        await until(lambda: screen.count(question.encode()) > seen and screen.endswith(b": "), screen.decode)
        os.write(ours, f"{text}\n".encode())

    try:
        await answer("[goose]", "")
        await answer("agents work", "")
        await answer("chat platform", '"Slack"')
        await answer("The bot token", "xoxb-not-the-token")
        await answer("The bot token", slack.secret, seen=1)
        await answer("An app-level token", "xapp-1-A0OTHER-1")
        await answer("An app-level token", slack.fake.app_token, seen=1)
        await until(lambda: b"member ID" in screen, screen.decode)
        process.send_signal(signal.SIGINT)
        await until(lambda: b"Nothing was written" in screen and process.poll() is not None, screen.decode)
    finally:
        process.kill()
        asyncio.get_running_loop().remove_reader(ours)
        os.close(ours)
        os.close(theirs)
    text = screen.decode()
    assert (process.returncode, machine.files()) == (130, {})
    assert "invalid_auth" in text and "is of the app A0OTHER" in text
    assert not any(secret in text for secret in ("not-the-token", slack.secret, slack.fake.app_token))
    link = urlsplit(re.search(r"https://api\.slack\.com/\S+", text)[0])
    assert json.loads(parse_qs(link.query)["manifest_json"][0]) == manifest()


async def test_a_domain_points_to_its_homeserver_and_a_bad_token_writes_nothing(machine, matrix, cleanup):
    async def pointer(request):
        return web.json_response({"m.homeserver": {"base_url": f"{matrix.url}/"}})

    async def unknown(request):
        return web.json_response({"errcode": "M_UNRECOGNIZED"}, status=404)

    app = web.Application()
    app.router.add_get("/.well-known/matrix/client", pointer)
    app.router.add_get("/chat/{rest:.*}", unknown)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    cleanup.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    machine.install("goose")
    domain = f"http://127.0.0.1:{runner.addresses[0][1]}"
    words = ["init", "--platform", "matrix", "--server", domain]
    words += ["--bot", matrix.bot_id, "--admin", matrix.user("ana"), "--users", "*:localhost", "--room", "dev"]

    done = await machine.run(*words, MATRIX_ACCESS_TOKEN=matrix.ana.client.access_token)
    assert (done.status, machine.files()) == (2, {}) and f"belongs to {matrix.user('ana')}" in done.text

    done = await machine.run(*words[:4], f"{domain}/chat", *words[5:], MATRIX_ACCESS_TOKEN=matrix.secret)
    assert (done.status, machine.files()) == (2, {}) and "is not a homeserver's URL" in done.text

    done = await machine.run(*words, MATRIX_ACCESS_TOKEN=f"{matrix.secret}\n")
    assert done.status == 0, done.text
    assert read(machine.home / "bridge.yaml")["matrix"] == {
        "homeserver": matrix.url,
        "user": matrix.bot_id,
        "accessToken": "${MATRIX_ACCESS_TOKEN}",
        "users": ["*:localhost"],
        "admins": [matrix.user("ana")],
        "rooms": {"dev": "#dev:localhost"},
    }
