from tests.onboarding.machine import doctor
from tests.support.waiting import alive


async def test_every_problem_is_reported_with_its_fix_and_no_prompt_is_spent(slack, new_bridge, tmp_path):
    secret, login = "sk-live-4f9a1c77e2b8", {"session/new": {"code": -32000, "message": "Bad key sk-live-4f9a1c77e2b8"}}
    agents = {
        "good": {"options": {"name": "qwen-code"}},
        "stranger": {},
        "absent": {"command": "no-such-agent"},
        "out": {"options": {"name": "qwen-code", "errors": login}, "env": {"MY_API_KEY": secret}},
        "stuck": {"options": {"name": "qwen-code", "stuck_in": "auto"}},
        "picky": {},
        "reckless": {"options": {"name": "gptme"}},
        "boxed": {"runtime": {"type": "container", "container": "box"}},
        "dying": {"command": "/bin/sh", "args": ["-c", "echo no config >&2; exit 3"]},
    }
    settings = {"good": {"model": "large", "effort": "high"}, "picky": {"model": "huge", "passEnv": ["GH_TOKEN"]}}
    settings["stranger"] = {"confine": False}
    env = {"OPENAI_API_KEY": "sk-held-back-123", "PATH": str(tmp_path / "empty")}
    bridge = new_bridge(slack, agents=agents, per_agent=settings, env=env)
    outside = await slack.new_room(invite=False)
    bridge.settings["slack"] |= {"rooms": {"dev": ["#dev", outside, "#nowhere"]}, "admins": ["U0NOBODY"]}
    slack.fake.scopes.remove("files:write")
    slack.fake.revoke(app=True)
    done = await doctor(bridge)

    assert done.status == 1 and done.text.endswith("12 failed.\n"), done.text
    expected = {
        "Slack": [
            "files:write",
            "token_revoked",
            "is in #dev",
            f"{outside}: The bot is not in",
            "#nowhere",
            "U0NOBODY",
        ],
        "@good": ["takes the model large", "takes the effort high", "asks before it acts, in mode default"],
        "@stranger": [
            "is not confined",
            "the shell of the account",
            "cannot tell whether it asks",
            "not given OPENAI_API_KEY",
        ],
        "@absent": ["no-such-agent is not found"],
        "@out": ["not signed in", "scripted login", "Bad key •••"],
        "@stuck": ["could not be put in mode `default`"],
        "@picky": ["`huge`", "`small`, `large`", "GH_TOKEN is in its passEnv, but is not set"],
        "@reckless": ["never asks"],
        "@boxed": ["docker is not found"],
        "@dying": ["status 3", "no config"],
    }
    assert {name: [text for text in texts if text in done.of[name]] for name, texts in expected.items()} == expected
    assert secret not in done.text and "!retry" not in done.text
    assert "session/prompt" not in bridge.calls()
    assert not any(alive(event["pid"]) for event in bridge.events("started"))
    assert not (bridge.folder / "state").exists()
