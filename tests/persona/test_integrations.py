import asyncio
import json
import sys
from pathlib import Path

import pytest
from aiohttp import web

from tests.persona.mcp_server import result
from tests.persona.model import call, served
from tests.persona.rig import AGENT, agent, use
from tests.support.waiting import alive, until

SERVER = ["-I", "-S", str(Path(__file__).with_name("mcp_server.py"))]
TOKEN = {"name": "SMALL_TOKEN", "label": "Small token", "help": "A personal one", "get_url": "https://example.org/t"}
SMALL = {
    "transport": {"command": sys.executable, "args": [*SERVER, "$HOME", "$OPENAI_API_KEY"]},
    "required_env": [TOKEN],
}
ENV = {"SMALL_TOKEN": "small-0123456789", "OPENAI_API_KEY": "sk-provider-0123456789"}


async def facts(client, model, server="small"):
    return json.loads((await use(client, model, call(f"mcp_{server}_facts", a=1)))[0])


async def test_a_named_server_gets_its_own_variables_and_lives_as_long_as_its_sessions(start, model, tmp_path):
    files = {AGENT: agent(mcp_servers=["small"]), "mcp/small.toml": SMALL, "integrations/unnamed.toml": SMALL}
    client = await start(files, env=ENV)
    first = await client.open(scope="dev")
    seen = await facts(client, model)
    assert {name: tool["description"] for name, tool in model.last.tools.items()} == {"mcp_small_facts": "Tells facts."}
    assert "SMALL_TOKEN" in seen["env"] and "OPENAI_API_KEY" not in seen["env"]
    assert seen["argv"] == [str(tmp_path / "home"), "$OPENAI_API_KEY"] and seen["given"] == client.asked[0]["rawInput"]
    assert (await use(client, model, call("mcp_small_facts", fail=True)))[0].startswith("Error: ")
    second = await client.open(scope="dev")
    await client.send("session/close", sessionId=first)
    assert (await facts(client, model))["pid"] == seen["pid"]
    await client.open(scope="ops")
    assert (await facts(client, model))["pid"] != seen["pid"]
    await client.send("session/close", sessionId=second)
    await until(lambda: not alive(seen["pid"]))
    client.allow = False
    assert "denied" in (await use(client, model, call("mcp_small_facts")))[0]


async def test_a_missing_credential_brings_the_set_up_steps(start, model):
    oauth = {
        "provider": "small",
        "scopes": ["repo"],
        "auth_url": "https://example.org/a",
        "token_url": "https://example.org/b",
    }
    small = SMALL | {"name": "Small", "oauth": oauth, "health_check": {"setup_instructions": "1. Make a token."}}
    dead = {"transport": {"command": "false"}}
    client = await start(
        {AGENT: agent(), "integrations/small.toml": small, "mcp/dead.toml": dead}, integration=("small", "dead")
    )
    text = (await client.prompt("hi")).text
    for words in (
        "Small needs SMALL_TOKEN",
        *TOKEN.values(),
        "1. Make a token.",
        "scopes repo",
        "org/a",
        "org/b",
        "dead is not running",
    ):
        assert words in text
    assert text.endswith("Done.") and not model.last.tools and "SMALL_TOKEN" in model.last.system


async def test_a_server_that_fails_its_health_checks_is_started_again(start, model, work):
    small = SMALL | {"health_check": {"interval_secs": 0.05, "unhealthy_threshold": 2}}
    client = await start({AGENT: agent(mcp_servers=["small"]), "mcp/small.toml": small}, env=ENV)
    pid = (await facts(client, model))["pid"]
    (work / "sick").touch()
    await until(lambda: not alive(pid))
    assert "small is not running" in (await client.prompt("hi")).text and not model.last.tools
    (work / "sick").unlink()
    async with asyncio.timeout(45):
        while not model.last.tools:
            await asyncio.sleep(0.1)
            await client.prompt("back?")
    assert (await facts(client, model))["pid"] != pid


async def test_servers_over_sse_and_http_and_those_of_the_client(start, model, cleanup):
    answers, tokens = asyncio.Queue(), {}

    async def answer(http):
        tokens[http.path], request = http.headers.get("Authorization"), await http.json()
        found = result(request["method"], request.get("params"))
        outcome = {"result": found} if found else {"error": {"code": -32601, "message": "no"}}
        message = {"jsonrpc": "2.0", "id": request.get("id"), **outcome}
        if "id" in request and http.path == "/mcp":
            return web.json_response(message)
        if "id" in request:
            answers.put_nowait(message)
        return web.Response(status=202)

    async def events(http):
        await (stream := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(http)
        await stream.write(b"event: endpoint\ndata: /post\n\n")
        while True:
            await stream.write(f"event: message\ndata: {json.dumps(await answers.get())}\n\n".encode())

    url = await cleanup.enter_async_context(
        served([web.get("/sse", events), web.post("/post", answer), web.post("/mcp", answer)])
    )
    remote = {"transport": {"type": "sse", "url": f"{url}/sse"}, "required_env": [TOKEN]}
    headers = [{"name": "Authorization", "value": "Key ${SMALL_TOKEN} ${OPENAI_API_KEY}"}]
    keyed = {"transport": {"type": "http", "url": f"{url}/mcp"}, "required_env": [TOKEN], "headers": headers}
    await facts(await start({AGENT: agent(mcp_servers=["small"]), "mcp/small.toml": keyed}, env=ENV), model)
    assert tokens == {"/mcp": "Key small-0123456789 ${OPENAI_API_KEY}"}
    client = await start({AGENT: agent(mcp_servers=["remote"]), "mcp/remote.toml": remote}, env=ENV)
    own = {"name": "own", "command": sys.executable, "args": SERVER, "env": [{"name": "MINE", "value": "1"}]}
    http = {"name": "web", "type": "http", "url": f"{url}/mcp", "headers": [{"name": "Authorization", "value": "mine"}]}
    await client.open(mcpServers=[own, http])
    assert (await facts(client, model, "remote"))["given"] == (await facts(client, model, "web"))["given"] == {"a": 1}
    assert tokens == {"/post": "Bearer small-0123456789", "/mcp": "mine"}
    assert {"MINE", *ENV} & set((await facts(client, model, "own"))["env"]) == {"MINE"}


async def test_what_a_server_started_ends_with_it(start, model, work):
    launcher = {"command": "sh", "args": ["-c", 'sleep 60 >/dev/null & echo $! > pid; exec "$@"', "sh", sys.executable]}
    launcher["args"] += SERVER
    client = await start({AGENT: agent(mcp_servers=["small"]), "mcp/small/MCP.toml": {"transport": launcher}})
    await facts(client, model)
    await client.send("session/close", sessionId=client.session)
    await until(lambda: not alive(int((work / "pid").read_text())))


@pytest.mark.parametrize(
    ("lists", "tools"),
    [
        ({"tool_blocklist": ["mcp_my_server_f*", "lore"]}, ["file_read"]),
        ({"tool_allowlist": ["mcp_my-server_*"]}, ["mcp_my-server_facts"]),
        ({"tool_allowlist": ["skill_lore"]}, ["skill_lore"]),
    ],
)
async def test_the_lists_of_tools_also_bind_those_of_servers_and_skills(start, model, lists, tools):
    own = agent("file_read", mcp_servers=["my-server"], skills=["lore"], **lists)
    client = await start({AGENT: own, "mcp/my-server.toml": SMALL, "skills/lore/SKILL.md": "Lore."}, env=ENV)
    await client.prompt("/lore")
    assert list(model.last.tools) == tools
    assert model.last.said("user") == ["Lore." if "skill_lore" in tools else "/lore"]


async def test_a_session_that_is_resumed_twice_at_once_leaves_no_server(start, model):
    files = {AGENT: agent(mcp_servers=["small"]), "mcp/small.toml": SMALL}
    session, client = await (await start({AGENT: agent()})).open(), await start(files, env=ENV)
    await asyncio.gather(*(client.open("session/resume", sessionId=session) for _ in range(2)))
    pid = (await facts(client, model))["pid"]
    await client.send("session/close", sessionId=session)
    await until(lambda: not alive(pid))


async def test_a_missing_program_brings_the_set_up_steps(start):
    small = {"transport": {"command": "absent-launcher"}, "setup_instructions": "Install the launcher."}
    reply = await (await start({AGENT: agent(mcp_servers=["small"]), "mcp/small.toml": small})).prompt("hi")
    assert "needs the program absent-launcher.  \nInstall the launcher." in reply.text
