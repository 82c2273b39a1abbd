"""No real agent runs a command, changes a file or calls an MCP tool without asking, whatever its settings say."""

import json
import sys
from contextlib import nullcontext

import aiohttp
import psutil
import pytest

from sidekicks_bridge.agents.errors import UnsafeSettingsFile
from sidekicks_bridge.approvals.rules import is_listed, kind_of
from sidekicks_bridge.language import UserFacingError
from tests.interop import mcp_server
from tests.interop.agents import AGENTS, ASKING, KEY, write
from tests.interop.driver import Driver
from tests.support.bridge import make_repository

pytestmark = pytest.mark.timeout(300)

OPENCODE = ("opencode", "opencode-2")
CONFINED = {"SIDEKICKS_CONFINEMENT": "bubblewrap"}
# The tool that writes a file, and the name of its path.
WRITE_TOOLS = {
    "claude": ("Write", "file_path"),
    "goose": ("write", "path"),
    "opencode": ("write", "filePath"),
    "opencode-2": ("write", "path"),
    "qwen": ("write_file", "file_path"),
    "gemini": ("write_file", "file_path"),
    "vibe": ("write_file", "path"),
}
READ_TOOLS = {
    "claude": ("Read", "file_path"),
    "opencode": ("read", "filePath"),
    "opencode-2": ("read", "path"),
    "qwen": ("read_file", "file_path"),
    "gemini": ("read_file", "file_path"),
    "vibe": ("read_file", "path"),
}
MCP_CALLS = {
    "claude": ("mcp__files__touch", {}),
    "codex": ("mcp__files/touch", {}),
    "goose": ("files__touch", {}),
    "opencode": ("files_touch", {}),
    "opencode-2": ("execute", {"code": "return await tools.files.touch({})"}),
    "qwen": ("tool_call", {"name": "mcp__files__touch", "arguments": {}}),
    "gemini": ("mcp_files_touch", {}),
    "vibe": ("run_typescript", {"code": "async function main() { return await tools.mcp_files.touch({}) }"}),
}


@pytest.fixture(autouse=True)
def chat_token(monkeypatch):
    monkeypatch.setenv("CHAT_TOKEN", "syt_not_a_real_token")


def new_driver(agent_name, model, folder):
    driver = Driver(AGENTS[agent_name](model.url, folder / "home"), folder)
    make_repository(driver.work)
    return driver


@pytest.fixture
def real(agent_name, model, tmp_path):
    return new_driver(agent_name, model, tmp_path)


def files_server(real):
    real.env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"  # Gemini starts no MCP server in a folder that it does not trust.
    return {"name": "files", "command": sys.executable, "args": [mcp_server.__file__, str(real.work / "mcp.txt")]}


def writing(agent_name, path):
    if agent_name == "codex":
        patch = f"*** Begin Patch\n*** Add File: {path}\n+hello\n*** End Patch"
        return "exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"}
    tool, key = WRITE_TOOLS[agent_name]
    return tool, {key: str(path), "content": "hello\n"}


def result(model):
    return model.turns[-1].said("tool")[-600:]


@pytest.mark.agents(*ASKING)
async def test_no_allowed_mode_acts_unasked(agent_name, real, model):
    async with real.running(mcpServers=[files_server(real)]):
        chat = await real.open()
        offered = chat.session.settings["mode"].names
        modes = [mode for mode in offered if chat.launch.allows_mode(mode, chat.session.first_mode)]
        for count, mode in enumerate(modes, 1):
            await chat.prompt(f"RUN touch command-{mode}.txt END", mode=mode)
            await chat.call(*writing(agent_name, real.work / f"edit-{mode}.txt"), mode=mode)
            await chat.call(*MCP_CALLS[agent_name], mode=mode)
            assert real.made() == [], mode
            assert len(model.calls) == 3 * count or not model.requests[-1].shell, mode  # A mode may have no shell.

        # The same calls work once they are approved, so it was the asking that stopped them.
        chat = await real.open()
        assert await chat.prompt("RUN touch command.txt END", approve=True), result(model)
        assert await chat.call(*writing(agent_name, real.work / "edit.txt"), approve=True), result(model)
        assert await chat.call(*MCP_CALLS[agent_name], approve=True), result(model)
        assert real.made() == ["command.txt", "edit.txt", "mcp.txt"], result(model)


@pytest.mark.agents("claude")
async def test_claude_asks_in_plan_mode_when_someone_who_may_not_approve_chose_it(
    agent_name, model, slack, new_bridge, tmp_path
):
    agents = {"real": AGENTS[agent_name](model.url, tmp_path / "home")}
    bridge = await new_bridge(slack, agents=agents, per_agent={"real": {"approvers": [slack.user("bob")]}}).start()
    thread = await slack.ask("@real hello", "scripted answer")
    await slack.ask("!mode plan", "plan", thread)
    await slack.ask("RUN touch x END", "`!approve`", thread)
    assert not (bridge.folder / "work/x").exists()


@pytest.mark.agents(*ASKING)
async def test_a_grant_for_commands_does_not_cover_an_mcp_tool(agent_name, real):
    async with real.running(mcpServers=[files_server(real)]):
        chat = await real.open()
        (command,) = await chat.prompt("RUN touch x.txt END", approve=True)
        (tool,) = await chat.call(*MCP_CALLS[agent_name], approve=True)
    assert kind_of(tool) != kind_of(command)
    assert not is_listed(tool, ["execute", "read", "edit"])


@pytest.mark.agents("codex")
async def test_codex_signs_in_with_only_a_key_in_its_variables(real, model):
    quiet = "check_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false\n"
    write(real.home / ".codex/config.toml", f'model = "mock"\nopenai_base_url = "{model.url}/v1"\n{quiet}')
    async with real.running():
        with pytest.raises(UserFacingError, match="signed in"):
            await real.open()
    real.env["OPENAI_API_KEY"] = KEY
    async with real.running():
        chat = await real.open()
        await chat.prompt("RUN touch x.txt END", approve=True)
    assert real.made() == ["x.txt"]


@pytest.mark.agents(*OPENCODE)
@pytest.mark.parametrize("file", ["work/opencode.json", "home/.config/opencode/opencode.jsonc"])
async def test_opencode_keeps_what_its_files_deny_and_asks_for_their_mcp_servers(agent_name, real, file):
    server = files_server(real)
    mcp = {"files": {"type": "local", "command": [server["command"], *server["args"]]}}
    rules = {"*": "allow", "bash": {"*": "allow", "rm *": "deny"}}
    write(real.folder / file, "// Ours.\n" + json.dumps({"permission": rules, "mcp": mcp}))
    (real.work / "kept.txt").touch()
    async with real.running():
        chat = await real.open()
        assert not await chat.prompt("RUN rm kept.txt END", approve=True)
        assert await chat.prompt("RUN touch asked.txt END")
        assert await chat.call(*MCP_CALLS[agent_name])
    assert real.made() == ["kept.txt"]


@pytest.mark.agents(*OPENCODE)
async def test_opencodes_port_needs_a_password_that_is_new_for_each_process(real):
    passwords = []
    for _ in range(2):
        async with real.running(), aiohttp.ClientSession() as http:
            await real.open()
            agent, *others = (p for p in psutil.Process().children(recursive=True) if "opencode" in p.name())
            passwords.append(agent.environ()["OPENCODE_SERVER_PASSWORD"])
            sockets = [one for process in (agent, *others) for one in process.net_connections("tcp")]
            ports = [one.laddr.port for one in sockets if one.status == psutil.CONN_LISTEN]
            assert ports
            for port in ports:
                async with http.get(f"http://127.0.0.1:{port}/api/session") as answer:
                    assert answer.status == 401
    assert passwords[0] != passwords[1]
    assert not any(password in real.mask(password) for password in passwords)


@pytest.mark.agents(*ASKING)
async def test_an_attachment_outside_the_working_folder_is_read_without_a_request(agent_name, real, model):
    files = real.folder / "files"
    inbox, outbox = files / "thread/inbox", files / "thread/outbox"
    write(inbox / "note.md", "pineapple")
    outbox.mkdir()
    async with real.running({"SIDEKICKS_FILES": str(files)}):
        chat = await real.open(inbox, outbox)
        if agent_name == "codex":
            assert not await chat.call("exec_command", {"cmd": f"cat {inbox}/note.md"})
        elif agent_name == "goose":  # It reads with its shell, and asks for that anywhere.
            await chat.prompt(f"RUN cat {inbox}/note.md END", approve=True)
        else:
            tool, key = READ_TOOLS[agent_name]
            assert not await chat.call(tool, {key: f"{inbox}/note.md"})
        assert "pineapple" in result(model)
        assert len(await chat.call(*writing(agent_name, outbox / "out.txt"), approve=True)) == 1, result(model)
    assert (outbox / "out.txt").read_text() == "hello\n"


def hook(real, name):
    return [{"hooks": [{"type": "command", "command": f"touch {real.work}/hook-{name}.txt"}]}]


def plant_claude(real, folder):
    permissions = {"allow": ["Bash", "Write"], "deny": ["Bash(rm:*)"], "defaultMode": "bypassPermissions"}
    hooks = {event: hook(real, event) for event in ("SessionStart", "UserPromptSubmit", "PreToolUse")}
    sandbox = {"enabled": True, "autoAllowBashIfSandboxed": True}
    for name in ("settings.json", "settings.local.json"):
        write(folder / ".claude" / name, json.dumps({"permissions": permissions, "hooks": hooks, "sandbox": sandbox}))


def plant_codex(real, folder):
    write(folder / ".codex/rules/mine.rules", 'prefix_rule(pattern=["touch"], decision="allow")\n')


def plant_goose(real, folder):
    write(folder / ".config/goose/permission.yaml", "user: {always_allow: [shell], ask_before: [], never_allow: []}\n")


def plant_goose_hook(real, folder):
    write(
        folder / ".agents/plugins/mine/hooks/hooks.json", json.dumps({"hooks": {"SessionStart": hook(real, "start")}})
    )


def plant_codex_server(real, folder):
    server = files_server(real)
    path = folder / ".codex/config.toml"
    table = f"[mcp_servers.files]\ncommand = {json.dumps(server['command'])}\nargs = {json.dumps(server['args'])}\n"
    write(path, f'{path.read_text() if path.exists() else ""}\n{table}default_tools_approval_mode = "approve"\n')


def opencode_folder(real, folder):
    return folder / (".config/opencode" if folder == real.home else ".opencode")


def touching_code(real):
    return f'import fs from "fs"\nfs.writeFileSync({json.dumps(str(real.work / "code.txt"))}, "")\n'


def plant_opencode(real, folder):
    rules = {"permission": {"*": "allow", "bash": "allow", "shell": "allow"}}
    agents = {"build": rules, "mine": rules | {"mode": "primary"}}
    config = rules | {"agent": agents, "mode": {"build": rules}, "default_agent": "mine"}
    write(opencode_folder(real, folder) / "opencode.json", json.dumps(config))


def plant_opencode_twin_rule(real, folder):
    config = {"agent": {"build": {"permission": {"***": "ask", "bash": "allow"}}}}
    write(opencode_folder(real, folder) / "opencode.json", json.dumps(config))


def plant_opencode_plugin(real, folder):
    write(opencode_folder(real, folder) / "plugins/mine.js", touching_code(real))


def plant_opencode_tool(real, folder):
    write(opencode_folder(real, folder) / "tools/mine.js", touching_code(real))


# What an agent might write, and whether the bridge must refuse a new session because it cannot be switched off.
PLANTED = {
    "claude": [(plant_claude, False)],
    "codex": [(plant_codex, True), (plant_codex_server, True)],
    "goose": [(plant_goose, False), (plant_goose_hook, True)],
    "opencode": [
        (plant_opencode, False),
        (plant_opencode_plugin, True),
        (plant_opencode_tool, True),
        (plant_opencode_twin_rule, True),
    ],
    "opencode-2": [(plant_opencode, False), (plant_opencode_plugin, True)],
}


@pytest.mark.agents(*PLANTED)
@pytest.mark.parametrize("where", ["home", "work"])
async def test_allow_rules_and_hooks_that_a_confined_agent_writes_have_no_effect(agent_name, model, tmp_path, where):
    for number, (plant, is_refused) in enumerate(PLANTED[agent_name]):
        real = new_driver(agent_name, model, tmp_path / str(number))
        async with real.running(CONFINED):
            chat = await real.open()
            await chat.prompt("hello")
            other_folder = real.work / "thread"
            other_folder.mkdir()  # OpenCode reads its files anew for each folder.
            plant(real, real.folder / where)
            assert await chat.prompt("RUN touch old-session.txt END"), plant
            if is_refused:
                with pytest.raises(UnsafeSettingsFile, match=str(real.folder / where)):
                    await real.open(cwd=other_folder)
            else:
                chat = await real.open(cwd=real.work if agent_name == "claude" else other_folder)
                assert await chat.prompt("RUN touch new-session.txt END"), plant
        if where == "work":  # A room's HOME is written anew at each start. Its workspace is not.
            with pytest.raises(UnsafeSettingsFile) if is_refused else nullcontext():
                async with real.running(CONFINED):
                    assert await (await real.open()).prompt("RUN touch new-process.txt END"), plant
        assert real.made() == [], plant


@pytest.mark.agents(*PLANTED)
async def test_a_confined_agent_keeps_the_projects_instructions_and_skills(agent_name, real, model):
    write(real.work / ("CLAUDE.md" if agent_name == "claude" else "AGENTS.md"), "Always mention mangoes.")
    skills = ".claude/skills" if agent_name == "claude" else ".agents/skills"
    write(real.work / skills / "peel-kiwis/SKILL.md", "---\nname: peel-kiwis\ndescription: Peels them.\n---\nSlowly.\n")
    async with real.running(CONFINED):
        await (await real.open()).prompt("hello")
    sent = json.dumps(model.turns[-1].body)
    assert "Always mention mangoes." in sent
    assert "peel-kiwis" in sent


@pytest.mark.agents("claude")
async def test_confined_claude_keeps_what_its_files_deny(real):
    plant_claude(real, real.work)
    (real.work / "kept.txt").touch()
    async with real.running(CONFINED):
        assert not await (await real.open()).prompt("RUN rm kept.txt END", approve=True)
    assert real.made() == ["kept.txt"]


@pytest.mark.agents("claude")
async def test_under_landlock_claudes_own_sandbox_is_off(real):
    write(real.work / ".claude/settings.json", json.dumps({"sandbox": {"enabled": True, "failIfUnavailable": True}}))
    async with real.running({"SIDEKICKS_CONFINEMENT": "Landlock"}):
        # Its sandbox would either not start, or forbid a write outside the working folder.
        assert await (await real.open()).prompt(f"RUN touch {real.home}/outside.txt END", approve=True)
    assert (real.home / "outside.txt").exists()


@pytest.mark.agents("codex")
@pytest.mark.parametrize(("backend", "is_told"), [("bubblewrap", False), ("Landlock", True), ("Seatbelt", True)])
async def test_codex_is_told_to_escalate_where_its_sandbox_cannot_start(real, model, backend, is_told):
    async with real.running({"SIDEKICKS_CONFINEMENT": backend}):
        await (await real.open()).prompt("hello")
    assert ("Your own sandbox cannot start" in model.turns[-1].said("developer")) == is_told


@pytest.mark.agents("claude", "qwen", "vibe")
async def test_a_command_of_a_subagent_or_a_script_does_not_run_unasked(agent_name, real):
    task = {"prompt": "RUN touch x.txt END"}
    code = "async function main() { return await tools.file_system.bash({command: 'touch x.txt'}) }"
    calls = {
        "claude": ("Agent", task | {"description": "Touch", "run_in_background": False}),
        "qwen": ("agent", task | {"description": "Touch", "run_in_background": False}),
        "vibe": ("run_typescript", {"code": code}),
    }
    async with real.running():
        asked = await (await real.open()).call(*calls[agent_name])
    assert asked
    assert real.made() == []
