import pytest


@pytest.mark.parametrize(
    ("lines", "start", "fix"),
    [
        ("folowUp: auto", "6: folowUp:", "Did you mean followUp?"),
        ("state_dir: /srv", "6: state_dir:", "Did you mean stateDir?"),
        ("matirx: {}", "6: matirx:", "Did you mean matrix?"),
        ("  admin: []", "6: matrix.admin:", "Did you mean admins?"),
        ("agents: {coder: {passenv: []}}", "6: agents.coder.passenv:", "Did you mean passEnv?"),
        ("colour: red", "6: colour:", "use one of: version, sidekicks,"),
        ("version: 1", "6: version:", "already set on line 1"),
        ("followUp: always", "6: followUp:", "'auto' or 'mention'"),
        ("catchUp: 60", "6: catchUp:", "30s or 1h30m"),
        ("approvalTimeout: 0s", "6: approvalTimeout:", "cannot be 0"),
        ("database: mysql://db/chat", "6: database:", "sqlite:///"),
        ("database: 'sqlite:///:memory:'", "6: database:", "sqlite:///"),
        ("envFile: ../none.env", "6: envFile:", "cannot be found"),
        ("stateDir: /dev/null", "6: stateDir:", "not a folder"),
        ("agents: {coder: {bypassPermissions: yes}}", "6: agents.coder.bypassPermissions:", "true nor false"),
        ("agents: {coder: {maxConcurrentTurns: 0}}", "6: agents.coder.maxConcurrentTurns:", "1 or more"),
        ("agents: {codr: {}}", "6: agents.codr:", "Did you mean coder?"),
        ("  users: [ana]", "6: matrix.users[0]:", '"@ana:example.org"'),
        ("  users: ['@*:example.org']", "6: matrix.users[0]:", '"*:example.org"'),
        ("  users: '@ana:example.org'", "6: matrix.users:", "must be a list"),
        ("  admins: ['*:example.org']", "6: matrix.admins[0]:", '"@ana:example.org"'),
        ("  rooms: {dev: general}", "6: matrix.rooms.dev:", '"#dev:example.org"'),
        ("  rooms: {devs: '!a'}", "6: matrix.rooms.devs:", "Did you mean dev?"),
        ("  rooms:\n    dev: ['!a']\n    ops: '!a'", "8: matrix.rooms.ops:", "already bound to the channel dev"),
        ("  password: ${A:-b}", "6: matrix.password:", "plain ${NAME}"),
        ("catchUp:\xa01h\nretention: 1h", "6: catchUp:", "no-break space"),
        ("\tusers: []", "6: ", "Replace it with spaces"),
        ("  users: [@ana:example.org]", "6: users:", "quote it"),
        ("  users:\n    - @ana:example.org", "7: ", "quote it"),
        ("  users: [*:example.org]", "6: users:", "quote it"),
        ("  rooms:\n    dev: #dev:example.org", "7: matrix.rooms.dev:", "quote it"),
        ("  rooms: {dev: #dev:example.org}\ncatchUp: 1h", "6: dev:", "quote it"),
        ("  rooms:\n    dev: !AbC:example.org", "7: matrix.rooms.dev:", "quote it"),
        ("  rooms: {dev: !AbC:example.org}", "6: ", "quote it"),
        ("  rooms: {dev: ${ROOM}}", "6: ", "${NAME} breaks braces and brackets. To use it there, quote it"),
        ("  password: $CHAT_TOKEN", "6: matrix.password:", "no braces"),
        ("  password: $NOT_SET", "6: matrix.password:", "no braces"),
        ("stateDir: $HOME/state", "6: stateDir:", "no braces"),
        ("  password: “${CHAT_TOKEN}”", "6: matrix.password:", "curly quotes"),
        ("  admins: [“@ana:example.org”]", "6: matrix.admins[0]:", "curly quotes"),
        ("  password: 123456", "6: matrix.password:", "quote it"),
    ],
)
def test_a_problem_in_the_bridge_file_gives_line_key_and_fix(files, lines, start, fix):
    files.add(bridge=lines, sidekicks="channels: [{name: dev}, {name: ops}]")
    problem = files.problem()
    assert problem.startswith(f"bridge.yaml:{start}")
    assert fix in problem


@pytest.mark.parametrize(
    ("lines", "start", "fix"),
    [
        ("  - {name: other, comand: goose}", "5: agents[1].comand:", "Did you mean command?"),
        ("  - name: other", "5: agents[1].command:", "is missing"),
        ("  - {name: Other, command: goose}", "5: agents[1].name:", "a-z"),
        ("  - {name: coder, command: goose}", "5: agents[1].name:", "already used on line 3"),
        ("channels:\n- name: dev\n- name: dev", "7: channels[1].name:", "already used on line 6"),
        ("channels: [{name: dev, agents: [codr]}]", "5: channels[0].agents[0]:", "Did you mean coder?"),
        ("    args: [--port, 8080]", "5: agents[0].args[1]:", "quote it"),
        ("    env: {DEBUG: true}", "5: agents[0].env.DEBUG:", "quote it"),
        ("    description: Role: reviews", "5: description:", "quote it"),
        ('    title: "Coder\n    icon: x', "5: title:", "quote is not closed"),
        ('    title: "C:\\models"', "5: title:", "single quotes"),
        ('    icon: "\\ud83e"', "5: agents[0].icon:", "not a usable character"),
        ('    workspace: "a\\0"', "5: agents[0].workspace:", "not a usable character"),
        ("    workspace: nowhere", "5: agents[0].workspace:", "nowhere is not a folder"),
        ("    runtime: {type: container}", "5: agents[0].runtime:", "needs the key container"),
        ("    runtime: {type: local, sandbox: a}", "5: agents[0].runtime:", "takes no sandbox"),
    ],
)
def test_a_problem_in_the_sidekicks_file_gives_line_key_and_fix(files, lines, start, fix):
    files.add(sidekicks=lines)
    problem = files.problem()
    assert problem.startswith(f"sidekicks.yaml:{start}")
    assert fix in problem


def test_every_problem_of_both_files_is_told_at_once(files):
    files.add(
        bridge="  rooms: {ops: '!a'}\ncatchUp: soon",
        sidekicks="    title: 7\n    workspace: nowhere\nchannels: [{name: dev, agents: [ghost]}]",
    )
    assert [problem.split(": ")[:2] for problem in files.problems()] == [
        ["bridge.yaml:6", "matrix.rooms.ops"],
        ["bridge.yaml:7", "catchUp"],
        ["sidekicks.yaml:5", "agents[0].title"],
        ["sidekicks.yaml:6", "agents[0].workspace"],
        ["sidekicks.yaml:7", "channels[0].agents[0]"],
    ]


def test_a_syntax_error_in_one_file_does_not_hide_the_other(files):
    files.add(bridge="  users: [@ana:example.org]", sidekicks="    title: 7")
    assert [problem.split(": ")[0] for problem in files.problems()] == ["bridge.yaml:6", "sidekicks.yaml:5"]


def test_a_platform_and_a_way_to_log_in_are_needed(files):
    files.write("bridge.yaml", files.bridge.read_text().replace("accessToken", "# accessToken"))
    assert files.problem() == "bridge.yaml:2: matrix: has no way to log in. Add accessToken or password"
    files.write("bridge.yaml", "version: 1")
    assert files.problem().startswith("bridge.yaml:1: no chat platform is configured. Add a section for matrix")


@pytest.mark.parametrize(
    "line",
    [
        *(f"  password: {start}hunter2" for start in ["!", "!!", "!a!", "*", "&", "@", "#", "%", "|", '"', "[", "${"]),
        "  password: !!int hunter2",
        "  password: !!bool hunter2",
        "  password: {hunter2}",
        "  password: hunter2: x",
        "  password:hunter2\n  users: []",
        "  password=hunter2",
        "  password: hunter2\n  password: hunter2",
        "  pasword: hunter2",
        "  <<: {password: abc,hunter2}",
        "  <<: {password:hunter2}",
        "database: postgresql://bridge:hunter2@db/chat",
    ],
)
def test_a_problem_never_shows_a_secret(files, line):
    files.add(bridge=line)
    problems = "\n".join(files.problems())
    assert problems.startswith(("bridge.yaml:6: ", "bridge.yaml:7: "))
    assert "hunter2" not in problems
