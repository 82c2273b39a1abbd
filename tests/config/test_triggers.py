import json

import pytest

from sidekicks_bridge.cli.check import check

ROOMS = '  rooms: {dev: "#dev:example.org"}\nstatus: {listen: "127.0.0.1:8710"}\n'
CHANNELS = "channels: [{name: dev, agents: [coder]}]"
COMMON = {"room": "dev", "agent": "coder", "prompt": "Look.", "owner": "@ana:example.org"}
ALERT, HOOK = {"from": "@alerts:example.org"}, {"webhook": "deploys", "secret": "${CHAT_TOKEN}"}


@pytest.mark.parametrize(
    ("triggers", "problem"),
    [
        ([{}], "triggers[0]: needs either from or webhook"),
        ([ALERT | HOOK], "triggers[0]: needs either from or webhook"),
        ([{"webhook": "deploys"}], "Add secret"),
        ([HOOK | {"secret": "short"}], "triggers[0].secret: is too short"),
        ([HOOK | {"webhook": "a/b"}], "triggers[0].webhook: cannot be part of a URL"),
        ([{"from": "Alerts"}], "triggers[0].from: is not an account's id on matrix"),
        ([ALERT | {"room": "deb"}], "triggers[0].room: deb is neither"),
        ([ALERT | {"agent": "nobody"}], "triggers[0].agent"),
        ([ALERT | {"owner": "ana"}], "triggers[0].owner"),
        ([HOOK, HOOK | {"match": "x"}], "Give each webhook its own name"),
        ([ALERT, ALERT], "repeats triggers[0]"),
    ],
)
def test_a_problem_in_a_trigger_gives_key_and_fix(files, triggers, problem):
    files.add(bridge=f"{ROOMS}triggers: {json.dumps([COMMON | each for each in triggers])}", sidekicks=CHANNELS)
    assert problem in files.problem()


def test_a_webhook_needs_the_status_server(files):
    files.add(bridge=f"{ROOMS.splitlines()[0]}\ntriggers: {json.dumps([COMMON | HOOK])}", sidekicks=CHANNELS)
    assert "triggers[0].webhook: has no server to receive it" in files.problem()


def test_check_lists_the_triggers(files, capsys):
    files.add(bridge=f"{ROOMS}triggers: {json.dumps([COMMON | HOOK, COMMON | ALERT])}", sidekicks=CHANNELS)
    check(config=files.bridge)
    listed = "  POST /hooks/deploys: @coder in dev\n  messages from @alerts:example.org: @coder in dev\n"
    assert listed in capsys.readouterr().out
