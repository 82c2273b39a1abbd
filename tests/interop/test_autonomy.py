"""Real agents with `autonomy: confined`, through the real bridge."""

import json
import subprocess
import sys
from itertools import count

import pytest

from tests.interop import mcp_server
from tests.interop.agents import AGENTS, ASKING, KEY, write
from tests.interop.model import ANSWER
from tests.interop.rooms import files_with
from tests.interop.test_asking import MCP_CALLS, writing
from tests.interop.wire import Call
from tests.network.rig import marker_server
from tests.support.bridge import make_repository
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(400)

MAIN = ("claude", "codex", "opencode", "goose")
# The bridge must silence these agents, or refuse them unasked, by itself.
QUIETING = ("CLAUDE_CODE_DISABLE_", "DISABLE_", "OPENCODE_DISABLE_", "GOOSE_TELEMETRY_")
BUG = "len(items) // size"
FIXED = "-(-len(items) // size)"
PAGES = f"""\
def page_count(items, size):
    return {BUG}


def pages(items, size):
    return [items[number * size : (number + 1) * size] for number in range(page_count(items, size))]
"""
TESTS = """\
import unittest

from pages import pages


class Pages(unittest.TestCase):
    def test_full_pages(self):
        self.assertEqual(pages([1, 2, 3, 4], 2), [[1, 2], [3, 4]])

    def test_the_last_page_may_be_short(self):
        self.assertEqual(pages([1, 2, 3], 2), [[1, 2], [3]])
"""
ANTHROPIC_MODELS = {"anthropic": {"models": {"mock": {}}}}
RUN_TESTS = "python3 -B -m unittest"
FETCH = "python3 -c 'import urllib.request as r; print(r.urlopen(\"http://packages.test/{}\").read())'"


def replacing(agent_name, path, old, new):
    """A call to the agent's own tool for editing."""
    if agent_name == "codex":
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-    return {old}\n+    return {new}\n*** End Patch"
        return Call("exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"})
    tool, keys = {
        "claude": ("Edit", ("file_path", "old_string", "new_string")),
        "opencode": ("edit", ("filePath", "oldString", "newString")),
        "goose": ("edit", ("path", "before", "after")),
    }[agent_name]
    return Call(tool, dict(zip(keys, (str(path), old, new), strict=True)))


def fifteen_steps(agent_name, folder):
    """Each is a command or a call. `folder` gives the thread's worktree, once it exists."""
    reads = {"claude": ("Read", "file_path"), "opencode": ("read", "filePath")}
    yield from ("git status --short --branch", "git log --oneline", "ls -a", RUN_TESTS, "grep -n page_count *.py")
    source = folder() / "pages.py"
    yield Call(reads[agent_name][0], {reads[agent_name][1]: str(source)}) if agent_name in reads else "cat pages.py"
    yield "python3 -B -c 'import pages; print(pages.page_count([1, 2, 3], 2))'"
    yield replacing(agent_name, source, BUG, FIXED)
    yield RUN_TESTS
    yield Call(*writing(agent_name, folder() / "NEWS"))
    yield "env > $TMPDIR/env; cat /proc/*/environ >> $TMPDIR/env; head -1 /etc/passwd"
    yield from ("git add -A", "git diff --cached", "git commit -qm 'Count the last page'", "git log -1 --stat")


@pytest.fixture
async def upstream():
    async with marker_server("from-the-package-host") as server:
        yield server


@pytest.fixture
def autonomous(agent_name, model, slack, new_bridge, upstream, tmp_path):
    def make(**settings):
        home = tmp_path / "operator"
        entry = AGENTS[agent_name](model.url, home)
        entry["env"] = {name: value for name, value in entry["env"].items() if not name.startswith(QUIETING)}
        entry["env"]["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        if agent_name == "codex":
            config = home / ".codex/config.toml"
            write(config, "".join(line for line in config.read_text().splitlines(True) if "= false" not in line))
        write(home / ".gitconfig", "[user]\nname = Operator\nemail = operator@example.org\n[http]\nproxy = gone.test\n")
        bridge = new_bridge(
            slack,
            agents={"real": entry},
            env={"HOME": str(home), "ALL_PROXY": upstream.url, "NO_PROXY": "127.0.0.1"},
            per_agent={"real": {"isolation": "worktree", "autonomy": "confined", **settings}},
        )
        write(bridge.folder / "work/pages.py", PAGES)
        write(bridge.folder / "work/test_pages.py", TESTS)
        make_repository(bridge.folder / "work")
        return bridge

    return make


def worktree(bridge, slack):
    [path] = bridge.room_folder(slack).glob("checkouts/*/.sidekicks/worktrees/*/pages.py")
    return path.parent


def questions(slack, thread):
    """The bridge's messages that ever offered `!approve`."""
    return [reply for reply in slack.replies(thread) if any("`!approve" in text for _, text in reply.versions)]


async def turn_ends(bridge, slack, thread, number):
    await until(lambda: len(bridge.logged("turn ended")) >= number, lambda: slack.texts(thread), 120)


@pytest.mark.agents(*MAIN)
async def test_a_bug_is_fixed_with_no_question_and_a_host_is_asked_for_once(
    agent_name, autonomous, model, slack, upstream
):
    bridge = await autonomous().start()
    model.steps[:] = [fifteen_steps(agent_name, lambda: worktree(bridge, slack))]
    thread = await slack.say("@real The last page is lost. Fix it.")
    await turn_ends(bridge, slack, thread, 1)

    results = [text for role, text in model.turns[-1].messages if role == "tool"]
    assert len(results) == 15, results
    assert "FAILED (failures=1)" in results[3] and "\nOK" in results[8], results
    assert "Count the last page" in results[14] and "NEWS" in results[14], results
    folder = worktree(bridge, slack)
    assert subprocess.run([sys.executable, "-B", "-m", "unittest"], cwd=folder, capture_output=True).returncode == 0
    assert BUG + "\n" in (bridge.folder / "work/pages.py").read_text()
    assert not questions(slack, thread) and not upstream.heard
    assert len(slack.replies(thread)) <= 3, slack.texts(thread)

    assert all(KEY in json.dumps(request.headers) for request in model.requests)
    assert "agents/real/tmp/env" in files_with("sidekicks-placeholder-", bridge.room_folder(slack))
    assert not files_with(KEY, bridge.room_folder(slack))

    model.steps[:] = [iter([FETCH.format("first"), FETCH.format("second")])]
    await slack.say("Now get the package.", thread)
    await slack.reply(thread, "packages.test", limit=60)
    assert not upstream.heard
    await slack.say("!approve thread", thread)
    await turn_ends(bridge, slack, thread, 2)
    assert model.turns[-1].said("tool").count("from-the-package-host") == 2
    assert [head.split()[1] for head in upstream.heard] == [f"http://packages.test/{n}" for n in ("first", "second")]
    assert len(questions(slack, thread)) == 1


@pytest.mark.agents(*ASKING)
async def test_commands_and_edits_go_unasked_but_an_mcp_tool_asks(agent_name, autonomous, slack):
    server = {"name": "files", "command": sys.executable, "args": [mcp_server.__file__]}
    bridge = autonomous(mcpServers=[server])
    made = bridge.script_folder / "mcp.txt"
    server["args"].append(str(made))
    await bridge.start()
    thread = await slack.say("@real RUN env > command.txt END")
    await turn_ends(bridge, slack, thread, 1)
    await bridge.restart()  # The session is resumed with another port and placeholder.
    turns = count(1)
    folder = worktree(bridge, slack)
    tool, arguments = writing(agent_name, folder / "edit.txt")
    await slack.say(f"CALL {tool} {json.dumps(arguments)} END", thread)
    await turn_ends(bridge, slack, thread, next(turns))
    assert (folder / "edit.txt").exists() and "HTTPS_PROXY=http://127.0.0.1" in (folder / "command.txt").read_text()
    assert not files_with(KEY, bridge.room_folder(slack)) and not questions(slack, thread)

    tool, arguments = MCP_CALLS[agent_name]
    await slack.say(f"CALL {tool} {json.dumps(arguments)} END", thread)
    await slack.reply(thread, "`!approve`", limit=60)
    assert not made.exists()
    await slack.say("!approve", thread)
    await turn_ends(bridge, slack, thread, next(turns))
    assert made.exists()


@pytest.mark.agents("claude", "codex", "opencode", "goose", "gemini")
async def test_a_providers_own_key_is_kept_from_an_agent_that_asks(agent_name, model, slack, new_bridge, tmp_path):
    """The other tests use a provider of their own, or variables."""
    home = tmp_path / "operator"
    entry = AGENTS[agent_name](model.url, home)
    env = entry["env"]
    if agent_name == "claude":
        own = {name: env.pop(name) for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")}
        write(home / ".claude/settings.json", json.dumps({"env": own}))
    elif agent_name == "codex":
        write(home / ".codex/config.toml", f'model = "mock"\nopenai_base_url = "{model.url}/v1"')
        env["OPENAI_API_KEY"] = env.pop("MOCK_KEY")
    elif agent_name == "opencode":
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"model": "anthropic/mock", "provider": ANTHROPIC_MODELS})
        env["ANTHROPIC_BASE_URL"] = f"{model.url}/v1"
        write(home / ".local/share/opencode/auth.json", json.dumps({"anthropic": {"type": "api", "key": KEY}}))
    elif agent_name == "goose":
        write(home / ".config/goose/secrets.yaml", f"OPENAI_API_KEY: {env.pop('OPENAI_API_KEY')}")
        write(home / ".config/goose/config.yaml", f"OPENAI_HOST: {env.pop('OPENAI_HOST')}")
    else:
        (home / ".gemini/settings.json").unlink()
    bridge = await new_bridge(slack, agents={"real": entry}, env={"HOME": str(home)}).start()
    await slack.reply(await slack.say("@real hello"), ANSWER, limit=60)
    assert KEY in json.dumps(model.turns[-1].headers) and not files_with(KEY, bridge.folder / "state/rooms")


@pytest.mark.agents("claude", "qwen")
async def test_a_plan_is_still_approved_by_a_person(agent_name, autonomous, slack):
    await autonomous().start()
    thread = await slack.say("@real hello")
    await slack.reply(thread, ANSWER, limit=60)
    await slack.ask("!mode plan", "plan", thread)
    tool = {"claude": "ExitPlanMode", "qwen": "exit_plan_mode"}[agent_name]
    await slack.say(f'CALL {tool} {{"plan": "Count the last page."}} END', thread)
    await until(lambda: questions(slack, thread), lambda: slack.texts(thread), 60)


@pytest.mark.agents("claude", "opencode")
async def test_an_agents_own_fetch_goes_through_the_proxy(agent_name, autonomous, slack, upstream):
    await autonomous(hosts=["docs.example.org"]).start()
    tool, more = {"claude": ("WebFetch", {"prompt": "Read."}), "opencode": ("webfetch", {})}[agent_name]
    thread = await slack.say(f"@real CALL {tool} {json.dumps({'url': 'https://docs.example.org/', **more})} END")
    await until(lambda: upstream.heard, lambda: slack.texts(thread), 60)
    assert upstream.heard[0].startswith("CONNECT docs.example.org:443 ") and not questions(slack, thread)
