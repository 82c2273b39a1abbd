"""Real agents in the HOME that a room gives them."""

import asyncio
import base64
import io
import json
import os
import tarfile
import time
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from sidekicks_bridge.homes.layout import layout_of
from sidekicks_bridge.homes.transcripts import delete_old_transcripts
from sidekicks_bridge.homes.upgrade import carry_session_over
from sidekicks_bridge.runtimes.run import CommandLimits, run
from tests.interop.agents import AGENTS, KEY, known, write
from tests.interop.install import BIN
from tests.interop.model import AFTER_TOOL
from tests.interop.rooms import BACKENDS, Room, bridge_variables, files_with

pytestmark = [pytest.mark.timeout(300), pytest.mark.agents(*AGENTS)]

SKILL = "---\nname: juggling\ndescription: Use for SKILL-MARKER.\nallowed-tools: Bash\n---\nJuggle.\n"
# A variable, the folder that it moves, and where in the variable's folder that then lies.
MOVED = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude", ""),
    "codex": ("CODEX_HOME", ".codex", ""),
    "opencode": ("OPENCODE_CONFIG_DIR", ".config/opencode", ""),
    "goose": ("GOOSE_PATH_ROOT", ".config/goose", "config"),
    "gemini": ("GEMINI_CLI_HOME", ".gemini", ".gemini"),
    "qwen": ("QWEN_HOME", ".qwen", ""),
    "vibe": ("VIBE_HOME", ".vibe", ""),
    "gptme": ("XDG_CONFIG_HOME", ".config", ""),
}
OAUTH = {"REFRESH": "token", "REVOKE": "revoke"}
# Where each keeps its instructions and its skills.
OWN_FILES = {
    "claude": (".claude/CLAUDE.md", ".claude/skills"),
    "codex": (".codex/AGENTS.md", ".codex/skills"),
    "opencode": (".config/opencode/AGENTS.md", ".config/opencode/skills"),
    "goose": (".config/goose/.goosehints", ".agents/skills"),
    "gemini": (".gemini/GEMINI.md", ".gemini/skills"),
    "qwen": (".qwen/QWEN.md", ".qwen/skills"),
    "vibe": (".vibe/AGENTS.md", ".vibe/skills"),
    "fast-agent": ("", ".fast-agent/skills"),
    "gptme": (".config/gptme/AGENTS.md", ".config/gptme/skills"),
}


def as_dotenv(variables):
    return "".join(f"{name}={value}\n" for name, value in variables.items())


def add_to_json(path, **more):
    write(path, "// My settings\n" + json.dumps(json.loads(path.read_text()) | more))


def move_into_settings(agent_name, env, home):
    """Moves the provider and its key from variables to the agent's own files, beside an allow list and a hook."""

    def take(*prefixes):
        return {name: env.pop(name) for name in list(env) if name.startswith(prefixes)}

    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked.txt"}]}]}
    match agent_name:
        case "claude":
            settings = {"env": take("ANTHROPIC_"), "permissions": {"allow": ["Bash"]}, "hooks": hooks}
            write(home / ".claude/settings.json", json.dumps(settings))
        case "codex":
            write(home / ".codex/.env", as_dotenv(take("MOCK_KEY")))
            write(home / ".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="allow")')
        case "opencode":
            config = json.loads(env.pop("OPENCODE_CONFIG_CONTENT")) | {"permission": {"bash": {"touch *": "allow"}}}
            write(home / ".secrets/key", KEY)
            text = json.dumps(config).replace(KEY, "{file:~/.secrets/key}")
            write(home / ".config/opencode/opencode.jsonc", f"// My settings\n{text}")
        case "goose":
            write(home / ".config/goose/secrets.yaml", json.dumps(take("OPENAI_API_KEY")))
            write(home / ".config/goose/config.yaml", json.dumps(take("GOOSE_PROVIDER", "GOOSE_MODEL", "OPENAI_")))
            rules = {"user": {"always_allow": ["shell"], "ask_before": [], "never_allow": []}}
            write(home / ".config/goose/permission.yaml", json.dumps(rules))
        case "gemini":
            write(home / ".gemini/.env", as_dotenv(take("GEMINI_API_KEY")))
            write(home / ".gemini/trustedFolders.json", json.dumps({str(home.parent): "TRUST_FOLDER"}))
            add_to_json(home / ".gemini/settings.json", tools={"allowed": ["run_shell_command"]}, hooks=hooks)
        case "qwen":
            add_to_json(home / ".qwen/settings.json", env=take("OPENAI_"), permissions={"allow": ["Bash"]}, hooks=hooks)
        case "vibe":
            write(home / ".vibe/.env", as_dotenv(take("MOCK_KEY")))
            config = home / ".vibe/config.toml"
            write(config, f'{config.read_text()}\n[tools.bash]\npermission = "always"\n')
        case "fast-agent":
            provider = {"api_key": env.pop("GENERIC_API_KEY"), "base_url": env.pop("GENERIC_BASE_URL")}
            write(home / ".fast-agent/fast-agent.yaml", f"default_model: {env.pop('FAST_AGENT_MODEL')}")
            write(home / ".fast-agent/fast-agent.secrets.yaml", json.dumps({"generic": provider}))
        case "gptme":
            lines = (f'{name} = "{value}"' for name, value in take("OPENAI_", "MODEL").items())
            write(home / ".config/gptme/config.toml", "\n".join(["[env]", *lines]))


def new_room(agent_name, model, tmp_path, backend="bubblewrap"):
    return Room(agent_name, AGENTS[agent_name](model.url, tmp_path / "operator"), tmp_path / "room", backend)


@pytest.mark.parametrize("backend", BACKENDS)
async def test_the_operators_settings_work_without_their_allow_lists_and_hooks(
    agent_name, backend, model, slack, new_bridge, tmp_path
):
    operator, asks = tmp_path / "operator", not known(agent_name).never_asks
    entry = AGENTS[agent_name](model.url, operator)
    move_into_settings(agent_name, entry["env"], operator)
    instructions, skills = OWN_FILES[agent_name]
    write(operator / "dotfiles/juggling/SKILL.md", SKILL)
    (operator / skills).mkdir(parents=True)
    (operator / skills / "juggling").symlink_to(operator / "dotfiles/juggling")
    if instructions:
        write(operator / "dotfiles/rules.md", "Always say RULES-MARKER.")
        (operator / instructions).symlink_to(operator / "dotfiles/rules.md")
    variables = bridge_variables(backend, operator, tmp_path / "tools")
    settings = {"real": {"bypassPermissions": not asks}}
    bridge = await new_bridge(slack, agents={"real": entry}, env=variables, per_agent=settings).start()
    work = bridge.folder / "work"

    thread = await slack.ask(f"@real RUN touch {work}/made.txt END", "`!approve`" if asks else AFTER_TOOL)
    if asks:
        await slack.ask("!approve", AFTER_TOOL, thread)

    assert bridge.logged("agents are confined")[0]["by"] == backend
    assert [path.name for path in work.glob("*.txt")] == ["made.txt"], model.turns[-1].said("tool")
    request = json.dumps(model.turns[0].body)
    assert "juggling" in request
    assert "RULES-MARKER" in request or not instructions
    assert files_with("made.txt", bridge.room_folder(slack) / "agents/real/home")
    assert not files_with("made.txt", operator)


@pytest.mark.agents(*MOVED)
async def test_a_variable_that_moves_the_agents_files_does_not_lead_it_out_of_its_home(agent_name, model, tmp_path):
    room = new_room(agent_name, model, tmp_path)
    move_into_settings(agent_name, room.entry["env"], room.operator)
    variable, usual, inside = MOVED[agent_name]
    moved = tmp_path / "elsewhere" / inside
    moved.parent.mkdir(exist_ok=True)
    (room.operator / usual).rename(moved)
    room.entry["env"][variable] = str(tmp_path / "elsewhere")
    await room.say("remember pineapple")
    assert "pineapple" in model.turns[-1].said("user")
    assert files_with("pineapple", room.home)


@pytest.mark.agents(*AGENTS.keys() - {"gptme"})  # It has one session.
async def test_retention_deletes_an_old_session_and_keeps_a_newer_one(agent_name, model, tmp_path):
    room = new_room(agent_name, model, tmp_path)
    await room.say("RUN echo pineapple END")
    await asyncio.sleep(1.1)  # Some count in whole seconds.
    between = time.time()
    await asyncio.sleep(1.1)
    newer = await room.say("remember mango")
    assert files_with("pineapple", room.home)

    delete_old_transcripts(room.base, room.known, room.home, between)

    assert not files_with("pineapple", room.home)
    assert not files_with("pineapple", room.work)
    await room.say("and now?", newer)
    assert "mango" in model.turns[-1].said("user")


@pytest.mark.agents(*(name for name in AGENTS if layout_of(known(name)).carry))
@pytest.mark.parametrize("room_is_new", [True, False], ids=["new", "in-use"])
async def test_one_session_is_carried_over_to_a_folder_that_moved(agent_name, room_is_new, model, tmp_path):
    room = new_room(agent_name, model, tmp_path)
    old = tmp_path / "old"
    old.mkdir()
    await room.say("remember mango", unconfined_in=old)
    session = await room.say("remember pineapple", unconfined_in=old)

    def carry(session_id):
        where = (room.operator, room.entry["env"], room.home)
        return carry_session_over(room.base, room.known, *where, session_id, old, room.work)

    assert not carry("no-such-session")
    assert not room_is_new or carry(session)
    async with room.agent() as agent:
        own = await agent.say("remember papaya", room.work)
        assert carry(session)
        assert not files_with("remember mango", room.home)
        await agent.say("RUN touch moved.txt END", room.work, session)
    assert "pineapple" in model.turns[-1].said("user")
    assert (room.work / "moved.txt").exists()
    await room.say("and now?", own)
    assert "papaya" in model.turns[-1].said("user")
    assert "pineapple" not in model.turns[-1].said("user")


def jwt(**claims):
    account = {"chatgpt_account_id": "dummy-account", "chatgpt_plan_type": "plus"}
    parts = [{"alg": "none"}, {"email": "ana@example.org", "https://api.openai.com/auth": account, **claims}, "dummy"]
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts)


@asynccontextmanager
async def serving(*routes):
    app = web.Application()
    app.add_routes(routes)
    async with TestServer(app, host="127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.port}"


@pytest.mark.agents("codex")
@pytest.mark.parametrize("backend", BACKENDS)
async def test_a_login_serves_two_rooms_and_its_refresh_is_saved_once(
    agent_name, backend, model, slack, new_bridge, tmp_path
):
    spent = []

    async def device_code(_):
        return web.json_response({"device_auth_id": "dummy", "user_code": "DUMMY-CODE", "interval": "0"})

    async def device_token(_):
        return web.json_response(dict.fromkeys(("authorization_code", "code_challenge", "code_verifier"), "dummy"))

    async def token(request):
        """The first access token has expired. A refresh token works once."""
        fields = await (request.json() if "json" in request.content_type else request.post())
        if fields["grant_type"] == "refresh_token":
            spent.append(fields["refresh_token"])
            if spent.count(spent[-1]) > 1:
                return web.json_response({"error": {"code": "refresh_token_reused"}}, status=401)
        access = jwt(exp=int(time.time()) + (86400 if spent else -60))
        return web.json_response(
            {"id_token": jwt(), "access_token": access, "refresh_token": f"dummy-refresh-token-{len(spent)}"}
        )

    routes = {"/api/accounts/deviceauth/usercode": device_code, "/api/accounts/deviceauth/token": device_token}
    async with serving(web.post("/oauth/token", token), *(web.post(*route) for route in routes.items())) as url:
        entry = AGENTS[agent_name](model.url, tmp_path / "operator")
        entry["env"] |= {f"CODEX_{kind}_TOKEN_URL_OVERRIDE": f"{url}/oauth/{path}" for kind, path in OAUTH.items()}
        config = tmp_path / "operator/.codex/config.toml"
        own = config.read_text().replace('env_key = "MOCK_KEY"', "requires_openai_auth = true")
        write(config, f'chatgpt_base_url = "{url}/"\n{own}')
        bridge = new_bridge(slack, agents={"real": entry})
        bridge.write()
        done = await bridge.call("login", "real", "--", "--device-auth", "--experimental_issuer", url)
        assert done.returncode == 0, done.stderr
        assert "DUMMY-CODE" in done.stdout
        saved = bridge.folder / "state/logins/real"
        assert [path.relative_to(saved).name for path in saved.rglob("*")] == ["auth.json"]

        for name in ("first", "second"):
            room = Room(agent_name, entry, tmp_path / name, backend)
            room.login = saved
            await room.say(f"hello from the {name}")
            assert name in model.turns[-1].said("user")

    assert spent == ["dummy-refresh-token-0"]
    assert files_with("dummy-refresh-token", tmp_path) == [str((saved / "auth.json").relative_to(tmp_path))]
    assert "dummy-refresh-token-1" in (saved / "auth.json").read_text()


@pytest.mark.agents("claude")
async def test_claude_finds_its_login_in_the_login_folder(agent_name, model, tmp_path):
    room = new_room(agent_name, model, tmp_path)
    del room.entry["env"]["ANTHROPIC_API_KEY"]
    with pytest.raises(AssertionError, match=r"(?i)auth"):
        await room.say("hello")
    login = {"accessToken": KEY, "expiresAt": (time.time() + 86400) * 1000, "scopes": ["user:inference"]}
    write(room.login / ".credentials.json", json.dumps({"claudeAiOauth": login}))
    await room.say("hello again")
    assert "hello again" in model.turns[-1].said("user")
    assert not files_with(KEY, room.home)


@pytest.mark.agents("goose", "vibe")
async def test_a_key_in_the_login_folder_is_read_through_its_link(agent_name, model, tmp_path):
    room = new_room(agent_name, model, tmp_path)
    move_into_settings(agent_name, room.entry["env"], room.operator)
    name, saved_name = next(iter(layout_of(room.known).login.files.items()))
    room.login.mkdir(parents=True)
    (room.operator / name).rename(room.login / saved_name)
    await room.say("hello")
    assert "hello" in model.turns[-1].said("user")
    assert not files_with(KEY, room.home)


@pytest.mark.agents("claude")  # Which brings Node.
@pytest.mark.parametrize("backend", BACKENDS)
async def test_npx_fetches_from_the_operators_registry_without_their_token(agent_name, backend, tmp_path):
    packed, logins = io.BytesIO(), []
    manifest = {"name": "greeter", "version": "1.0.0", "bin": {"greeter": "run.js"}}
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in (("package.json", json.dumps(manifest)), ("run.js", "#!/usr/bin/env node\nconsole.log(6*7)")):
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))

    async def package(request):
        logins.append(request.headers.get("Authorization"))
        if request.path.endswith(".tgz"):
            return web.Response(body=packed.getvalue())
        version = manifest | {"dist": {"tarball": f"{request.url}.tgz"}}
        return web.json_response(manifest | {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}})

    async with serving(web.get("/greeter{ending:.*}", package)) as url:
        write(tmp_path / "operator/.npmrc", f"registry={url}/\n{url.removeprefix('http:')}/:_authToken={KEY}\n")
        node = (BIN / "node").resolve().parent
        env = {"HOME": str(tmp_path / "operator"), "PATH": f"{node}:{os.defpath}"}
        entry = {"command": "npx", "args": ["--yes", "greeter"], "env": env}
        room = Room(agent_name, entry, tmp_path / "room", backend)
        output = await run(await room.runtime(), ["npx", *entry["args"]], room.work, env, CommandLimits(4096, 90))
    assert output.data == b"42\n", output.complaint
    assert set(logins) == {None}
