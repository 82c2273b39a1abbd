import json

import pytest
from acp.schema import NewSessionRequest

from sidekicks_bridge.config.load import load
from sidekicks_bridge.demo.files import agents_for, write_files

CHANNELS = "channels: [{name: dev, agents: [coder]}, {name: ops}, {name: idle}]"
ROOMS = "  rooms: {dev: '#dev:example.org', ops: ['!a', '!b']}\n"
SLACK = "slack: {botToken: '${CHAT_TOKEN}', appToken: '${CHAT_TOKEN}', rooms: {idle: C01}}\n"
DAILY = {"cron": "0 9 * * *", "room": "dev", "agent": "coder", "prompt": "Report.", "owner": "@ana:example.org"}


def schedules(*changes):
    return f"schedules: {json.dumps([DAILY | change for change in changes])}"


@pytest.mark.parametrize(
    ("settings", "key", "fix"),
    [
        ("users: [ana]", ".users[0]", "a user's id or a group on matrix"),
        ("users: [members]", ".users[0]", "as in users"),
        ("approvers: ['*:example.org']", ".approvers[0]", "one user's id"),
        ("approvers: [U012]", ".approvers[0]", "on matrix"),
        ("approvers: []", ".approvers", "is empty"),
        ("fourEyes: yes", ".fourEyes", "true nor false"),
        ("aliases: [' ']", ".aliases[0]", "is blank"),
        ("setup: [make]", "", "Add `isolation: worktree`"),
        ("isolation: worktree", ".isolation", "not in a git checkout"),
        ("workspaces: {devs: .}", ".workspaces.devs", "Did you mean dev?"),
        ("workspaces: {dev: gone}", ".workspaces.dev", "is not a folder"),
        ("mcpServers: [{name: a}]", ".mcpServers[0]", "either command or url"),
        ("mcpServers: [{name: a, command: b, url: 'http://c'}]", ".mcpServers[0]", "exactly one"),
        ("mcpServers: [{name: a, command: b, type: sse}]", ".mcpServers[0]", "takes no type"),
        ("mcpServers: [{name: a, url: 'http://c', env: {}}]", ".mcpServers[0]", "takes no env"),
        ("mcpServers: [{name: a, url: c}]", ".mcpServers[0].url", "http(s) URL"),
        ("mcpServers: [{name: a, comand: b}]", ".mcpServers[0].comand", "Did you mean command?"),
        ("mcpServers: [{name: a, command: b}, {name: a, command: c}]", ".mcpServers[1].name", "already used"),
        ("mcpServers: [{name: a, command: b, env: {T: '${CHAT_TOKEN}'}}]", ".mcpServers[0].env.T", "secrets"),
        ("mcpServers: [{name: a, command: b, args: ['-t${CHAT_TOKEN}']}]", ".mcpServers[0].args[0]", "secrets"),
        ("mcpServers: [{name: a, url: 'http://c/${CHAT_TOKEN}'}]", ".mcpServers[0].url", "secrets"),
        ("instructions: 'Use ${CHAT_TOKEN}'", ".instructions", "secrets"),
    ],
)
def test_a_problem_in_an_agents_settings_gives_line_key_and_fix(files, settings, key, fix):
    files.add(bridge=f"agents: {{coder: {{{settings}}}}}", sidekicks=CHANNELS)
    problem = files.problem()
    assert problem.startswith(f"bridge.yaml:6: agents.coder{key}: ")
    assert fix in problem
    assert files.token not in problem


@pytest.mark.parametrize(
    ("budget", "key", "fix"),
    [
        ("turns: 1", "", "exactly one of person"),
        ("agent: coder, channel: dev, turns: 1", "", "exactly one of person"),
        ("agent: coder", "", "Add turns or cost"),
        ("agent: coder, turns: 1, currency: EUR", "", "Add cost"),
        ("agent: codr, turns: 1", ".agent", "Did you mean coder?"),
        ("channel: devs, turns: 1", ".channel", "Did you mean dev?"),
        ("person: '*:example.org', turns: 1", ".person", "one user's id"),
        ("agent: coder, cost: 0", ".cost", "more than 0"),
        ("agent: coder, cost: $5", ".cost", "not a number"),
        ("agent: coder, cost: true", ".cost", "not a number"),
        ("agent: coder, cost: .inf", ".cost", "not a number"),
        ("agent: coder, cost: 1, currency: usd", ".currency", "three capitals"),
    ],
)
def test_a_problem_in_a_budget_gives_line_key_and_fix(files, budget, key, fix):
    files.add(bridge=f"budgets: [{{per: day, {budget}}}]", sidekicks=CHANNELS)
    assert files.problem().startswith(f"bridge.yaml:6: budgets[0]{key}: ")
    assert fix in files.problem()


@pytest.mark.parametrize(
    ("key", "value", "fix"),
    [
        ("cron", "daily", "wrong number of fields"),
        ("cron", "0 25 * * *", "bad hour"),
        ("cron", "0 0 */20 * MON#2", "never comes"),
        ("timeZone", "Paris", "Europe/Paris"),
        ("timeZone", "Europe", "Europe/Paris"),
        ("timeZone", "../UTC", "Europe/Paris"),
        ("room", "ops", "has 2 rooms. Name one: !a, !b"),
        ("room", "idle", "List it under rooms"),
        ("room", "#dev:example.com", "Did you mean #dev:example.org?"),
        ("agent", "codr", "Did you mean coder?"),
        ("prompt", " ", "is blank"),
        ("owner", "U012", "not a user's id on matrix"),
    ],
)
def test_a_problem_in_a_schedule_gives_line_key_and_fix(files, key, value, fix):
    files.add(bridge=ROOMS + schedules({key: value}), sidekicks=CHANNELS)
    assert files.problem().startswith(f"bridge.yaml:7: schedules[0].{key}: ")
    assert fix in files.problem()


def test_a_schedule_finds_its_platform_by_room_or_by_channel(files):
    written = schedules({}, {"room": "!b"}, {"room": "idle", "owner": "U012"})
    files.add(bridge=ROOMS + SLACK + written, sidekicks=CHANNELS)
    places = [(schedule.platform, schedule.room) for schedule in files.load().schedules]
    assert places == [("matrix", "#dev:example.org"), ("matrix", "!b"), ("slack", "C01")]


def test_a_schedule_keeps_its_key_when_it_is_moved_or_changes_owner(files):
    files.add(bridge=ROOMS + schedules({}), sidekicks=CHANNELS)
    [before] = files.load().schedules
    files.add(bridge=ROOMS + schedules({"prompt": "Other."}, {"owner": "@bo:example.org"}), sidekicks=CHANNELS)
    assert [schedule.key == before.key for schedule in files.load().schedules] == [False, True]


def test_the_same_schedule_in_other_words_is_a_problem(files):
    files.add(bridge=ROOMS + schedules({}, {"room": "#dev:example.org", "cron": "0  9 * * *"}), sidekicks=CHANNELS)
    assert files.problem() == "bridge.yaml:7: schedules[1]: repeats schedules[0]. Keep one"


def test_people_may_be_of_any_configured_platform(files):
    settings = "{users: [members, '*:example.org'], approvers: [U012, '@ana:example.org']}"
    files.add(bridge=f"{SLACK}maxHandoffs: 0\nagents: {{coder: {settings}}}", sidekicks=CHANNELS)
    assert files.load().agents["coder"].settings.approvers == ["U012", "@ana:example.org"]


def test_a_channel_has_its_own_workspace_and_each_must_be_in_a_checkout(files):
    files.write(".git/HEAD", "")
    other = files.write("../other/src/file", "").parent
    settings = "{workspaces: {ops: ../other/src}, isolation: worktree, setup: [./prepare, ./all]}"
    files.add(bridge=f"agents: {{coder: {settings}}}", sidekicks=CHANNELS)
    assert files.problem().startswith("bridge.yaml:6: agents.coder.workspaces.ops: the workspace ")
    files.write("../other/.git", "gitdir: elsewhere")
    coder = files.load().agents["coder"]
    assert (coder.workspace_for("dev"), coder.workspace_for("ops")) == (files.folder, other.resolve())
    assert coder.setup == (str(files.folder / "prepare"), "./all")


def test_the_state_is_refused_inside_a_channels_workspace(files):
    files.write("../other/file", "")
    files.add(bridge="stateDir: ../other/state\nagents: {coder: {workspaces: {ops: ../other}}}", sidekicks=CHANNELS)
    assert "lies inside the workspace of coder" in files.problem()


def test_mcp_servers_take_the_shape_of_acp(files):
    servers = (
        "[{name: a, command: ./serve, args: [x], env: {K: v}}, {name: b, url: 'http://b', headers: {H: w}},"
        " {name: c, url: 'http://c', type: sse}]"
    )
    files.add(bridge=f"agents: {{coder: {{mcpServers: {servers}}}}}")
    servers = files.load().agents["coder"].settings.mcp_servers
    assert [server.transport for server in servers] == ["stdio", "http", "sse"]
    assert [server.variables for server in servers] == [{"K": "v"}, {"H": "w"}, {}]
    wire = [server.as_acp() for server in servers]
    assert wire[0]["command"] == str(files.folder / "serve")
    request = NewSessionRequest.model_validate({"cwd": "/", "mcpServers": wire})
    assert request.model_dump(by_alias=True, exclude_none=True)["mcpServers"] == wire


def test_the_demo_keeps_an_agents_settings_but_not_its_people_channels_or_secrets(files, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCS_KEY", "key-of-the-docs")
    files.write(".git/HEAD", "")
    kept = {"model": "m", "isolation": "worktree", "setup": ["./prepare"], "afterStopTimeout": "5s"}
    kept["mcpServers"] = [{"name": "a", "command": "./serve", "env": {"K": "${DOCS_KEY}"}}]
    files.add(bridge=f"agents: {json.dumps({'coder': kept})}", sidekicks=CHANNELS)
    expected = files.load().agents["coder"]
    dropped = {"users": ["U012"], "approvers": ["U012"], "fourEyes": True, "workspaces": {"ops": "."}}
    files.add(bridge=f"{SLACK}agents: {json.dumps({'coder': kept | dropped})}", sidekicks=CHANNELS)
    own, scratch = files.load(), tmp_path / "demo/scratch"
    scratch.mkdir(parents=True)
    matrix = {"homeserver": "http://127.0.0.1:1", "user": "@bot:demo", "accessToken": "token-of-the-demo"}
    path = write_files(scratch.parent, agents_for(scratch, own), {"matrix": matrix}, own)
    ours = load(path).agents["coder"]
    assert ours.settings.model_dump(exclude={"setup"}) == expected.settings.model_dump(exclude={"setup"})
    assert ours.setup == expected.setup
    assert "key-of-the-docs" not in path.read_text()
