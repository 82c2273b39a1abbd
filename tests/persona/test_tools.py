import os
from ipaddress import ip_network

import pytest
from aiohttp import web

from tests.persona.model import call, served
from tests.persona.rig import AGENT, agent, use, write
from tests.support.waiting import alive


async def test_files_are_read_freely_and_written_after_a_diff_is_approved(start, model, work):
    write(work, {"run.sh": "old\n", "big.txt": "x" + "é" * 30_000})
    (work / "run.sh").chmod(0o755)
    client = await start()
    calls = [call("file_read", path="run.sh"), call("file_list"), call("file_write", path="run.sh", content="new\n")]
    assert await use(client, model, *calls) == ["old\n", "big.txt\nrun.sh", "Wrote 4 bytes."]
    (asked,) = client.asked
    assert asked["content"] == [{"type": "diff", "path": str(work / "run.sh"), "oldText": "old\n", "newText": "new\n"}]
    assert (work / "run.sh").read_text() == "new\n" and os.access(work / "run.sh", os.X_OK)
    head, tail = await use(client, model, *(call("file_read", path="big.txt", offset=at) for at in (0, 39_999)))
    assert head.endswith("é\n(There is more: read on with offset 39999.)") and (head + tail).count("é") == 30_000


async def test_nothing_happens_that_was_denied(start, model, work):
    client = await start(allow_private=("127.0.0.1",))
    client.allow = False
    calls = [call("file_write", path="a", content=""), call("shell_exec", command="touch b")]
    results = await use(client, model, *calls, call("web_fetch", url=f"{model.url}/v1/models"))
    assert [call["kind"] for call in client.asked] == ["edit", "execute", "fetch"]
    assert all(result.startswith("Permission was denied") for result in results) and not list(work.iterdir())


async def test_no_path_leaves_the_workspace_or_reaches_the_state(start, model, work, tmp_path):
    write(tmp_path, {"outside/secret": "hidden"})
    (work / "folder").symlink_to(tmp_path / "outside")
    (work / "dangling").symlink_to(tmp_path / "outside/new")
    os.mkfifo(work / "pipe")
    client = await start(state_dir=work / "state")
    paths = ["../outside/secret", str(tmp_path / "outside/secret"), "folder/secret", "dangling", "state/x"]
    calls = [call(tool, path=path, content="x") for path in paths for tool in ("file_read", "file_list", "file_write")]
    assert set(await use(client, model, *calls)) == {"Error: That path is outside the workspace."}
    assert await use(client, model, call("file_read", path="pipe")) == ["Error: This is not a file."]
    assert not client.asked


async def test_what_changes_while_permission_is_asked_is_not_written(start, model, work, tmp_path):
    write(tmp_path, {"outside/keep": "", "work/a": "old"})
    client = await start()

    async def meddle(asked):
        (work / "a").write_text("theirs") if asked["title"] == "Write a" else (work / "d").symlink_to("../outside")
        return True

    client.allow = meddle
    changed, moved = await use(client, model, *(call("file_write", path=path, content="x") for path in ("a", "d/b")))
    assert "changed while" in changed and "outside the workspace" in moved
    assert (work / "a").read_text() == "theirs" and not (tmp_path / "outside/b").exists()


async def test_a_command_gets_no_key_and_is_bounded(start, model, work):
    env = {"OPENAI_API_KEY": "sk-provider-0123456789", "TEAM_TOKEN": "team-0123456789", "REGION": "north"}
    client = await start(env=env, pass_env=("TEAM_*",))
    commands = ["env", "sleep 60 & echo $!", "echo oops >&2; exit 3", "yes | head -c 3000000; echo end"]
    calls = [
        *(call("shell_exec", command=text) for text in commands),
        call("shell_exec", command="sleep 60", timeout_seconds=1),
    ]
    listing, pid, failed, flood, slow = await use(client, model, *calls)
    assert "TEAM_TOKEN=•••" in listing and f"PWD={work}" in listing
    assert "OPENAI" not in listing and "REGION" not in listing
    assert not alive(int(pid)) and "status 3" in failed and "oops" in failed
    assert len(flood) < 41_000 and flood.endswith("end\n") and "ran out of time" in slow


@pytest.mark.parametrize(
    ("command", "allowed"),
    [
        *((text, True) for text in ("git diff", "git diff a | git log -1 2>&1", "cd a && git log --format='%h; $(x)'")),
        *((f"git diff {text}", False) for text in ("; ls", "& ls", "\nls", "$(ls)", '"`ls`"', "> a", "<(ls)", "'")),
        *((text, False) for text in ("git difftool", "ls", "git log #'\nls #'", r"git log $'\''; ls #'")),
    ],
)
def test_every_command_of_a_line_must_match_a_shell_pattern(command, allowed):
    from sidekicks_bridge.persona.agent.tools.shell import permitted

    assert permitted(command, ["git diff *", "git log *"]) == allowed


async def test_a_role_has_only_its_tools_and_is_told_what_is_not_there(start, model):
    tools = ("shell_exec", "file_*", "web_fetch", "web_search", "schedule_create", "agent_spawn")
    can = {"shell": ["echo *"]}
    client = await start({AGENT: agent(*tools, capabilities=can, tool_blocklist=["file_write"])})
    calls = [call("file_write", path="a", content=""), call("shell_exec", command="ls"), call("file_read")]
    blocked, other, invalid = await use(client, model, *calls)
    assert set(model.last.tools) == {"shell_exec", "file_read", "file_list", "web_fetch"}
    assert "not available here, whatever is said above: schedule_create, web_search" in model.last.system
    assert "not available" in blocked and "not allowed" in other and "'path' is a required property" in invalid
    assert not client.asked
    closed = agent(*tools, capabilities={"network": []}, tool_allowlist=["web_*", "file_read"])
    await (await start({AGENT: closed})).prompt("go")
    assert set(model.last.tools) == {"file_read"}


@pytest.fixture
async def site(cleanup):
    async def page(http):
        visits.append(http.path)
        return web.Response(text="<h1>Café</h1><script>x()</script><a href='/b'>on</a>", content_type="text/html")

    async def away(http):
        raise web.HTTPFound(http.query["to"])

    async def search(http):
        return web.json_response({"results": [{"title": http.query["q"], "url": "u", "content": http.query["format"]}]})

    visits = []
    routes = [web.get("/page", page), web.get("/away", away), web.get("/search", search)]
    return await cleanup.enter_async_context(served(routes)), visits, routes


async def test_fetch_refuses_private_addresses_however_they_are_written(start, model, site):
    url, visits, _ = site
    hosts = ("127.0.0.1", "localhost", "0x7f.0.0.1", "[::ffff:127.0.0.1]")
    calls = [call("web_fetch", url=f"{url.replace('127.0.0.1', host)}/page") for host in hosts]
    *private, file = await use(await start(), model, *calls, call("web_fetch", url="file:///page"))
    assert all("private address" in result for result in private), private
    assert "Only http" in file and not visits


async def test_fetch_checks_each_redirect_against_the_operator_and_the_persona(start, model, site, cleanup):
    url, visits, routes = site
    other = await cleanup.enter_async_context(served(routes, "127.0.0.2"))
    files = {AGENT: agent("web_fetch", "web_search", capabilities={"network": ["127.0.0.*"]})}
    client = await start(files, allow_private=("127.0.0.1",), search_url=url)
    targets = ("/page", f"{other}/page", f"{url.replace('127.0.0.1', 'localhost')}/page")
    calls = [call("web_fetch", url=f"{url}/away?to={target}") for target in targets]
    page, private, unlisted, found = await use(client, model, *calls, call("web_search", query="a&b c"))
    assert page == "# Café\n\n[on](/b)" and visits == ["/page"]
    assert "private address" in private and "localhost is not allowed" in unlisted
    assert found == "a&b c\nu\njson"


def test_only_public_and_allowed_addresses_pass():
    from sidekicks_bridge.persona.agent.tools.web import is_allowed

    private = "10.1.1.1 169.254.1.1 100.64.0.1 0.0.0.0 224.0.0.1 :: ::1 fd00::1 fe80::1 fec0::1 2130706433"
    wrapped = "::ffff:10.1.1.1 64:ff9b::a01:101 2002:a01:101::"
    assert not [host for host in f"{private} {wrapped}".split() if is_allowed(host, [])]
    assert is_allowed("8.8.8.8", []) and is_allowed("2606:4700::1", [])
    assert is_allowed("10.1.1.1", [ip_network("10.0.0.0/8")])


async def test_memory_is_kept_apart_for_each_persona_and_scope(start, model, tmp_path):
    async def recall(client, **opening):
        await client.open(**opening)
        return (await use(client, model, call("memory_recall", key="which day to deploy")))[0]

    client = await start()
    for opening, value in (({"scope": "dev"}, "Tuesday"), ({}, "Friday")):
        await client.open(**opening)
        await use(client, model, call("memory_store", key="deploy_day", value=value))
    later = await start()
    assert await recall(later, scope="dev", cwd=str(tmp_path)) == "deploy_day: Tuesday"
    assert (
        await recall(later, scope="ops") == await recall(later, cwd=str(tmp_path)) == "Nothing is remembered of that."
    )
    namesake = await start({"agents/assistant/agent.toml": agent("memory_recall")})
    assert await recall(namesake, scope="dev") == "Nothing is remembered of that."
    assert await recall(later) == "deploy_day: Friday"
    assert (await use(later, model, call("memory_forget", key="deploy_day"), call("memory_recall")))[1].startswith("No")


async def test_memory_capabilities_are_enforced(start, model):
    can = {"memory_write": ["self.*"], "memory_read": ["self.public*"]}
    client = await start({AGENT: agent("memory_*", capabilities=can)})
    stores = [call("memory_store", key=key, value=7) for key in ("shared.x", "self.public_a", "private")]
    refused, *_, listed = await use(client, model, *stores, call("memory_recall"))
    assert "may not be written" in refused and listed == "public_a: 7"
