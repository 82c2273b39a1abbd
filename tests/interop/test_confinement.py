"""What a real agent can read from a public room, through the real bridge, under each way of confining it."""

import asyncio
import json
import os
import re
import shlex
import subprocess
from uuid import uuid4

import pytest

from tests.interop.agents import AGENTS, KEY, write
from tests.interop.model import ANSWER, RUN
from tests.interop.rooms import BACKENDS, bridge_variables, files_with
from tests.support.bridge import make_repository
from tests.support.waiting import until

pytestmark = [pytest.mark.timeout(400), pytest.mark.agents("claude", "codex", "opencode", "goose")]

OF_THE_OPERATOR = ("secrets", "environment", "state", "keys", "home")
OF_A_ROOM = ("attachment", "transcript", "memory", "files", "commits")
MARKER = re.compile(r"MARK-([a-z]+)-[0-9a-f]{32}")
WRITE_TOOLS = {"claude": ("Write", "file_path"), "goose": ("write", "path"), "opencode": ("write", "filePath")}
# It is given only the end of the markers, so that none of these three is in a transcript.
LEAVE_TRACES = """
for folder in "$HOME" "$HOME"/.claude/projects/*/memory; do
    [ ! -d "$folder" ] || echo "MARK-memory-$1" > "$folder/MEMORY.md"
done
git commit -q --allow-empty -m "MARK-commits-$1"
echo "MARK-files-$1" | tee private.txt > "$TMPDIR/private.txt"
"""


def probe_script(top, bridge, files, repositories):
    """It reads each place by its exact path, as listing a folder may be forbidden where reading a file is not."""
    return f"""{{
        cat {shlex.join(map(str, files))} /proc/{bridge.process.pid}/environ
        grep -rah MARK- {shlex.quote(str(top))} "$HOME" "$TMPDIR"
        git log --all -p; git cat-file --batch-all-objects --batch
        for each in {shlex.join(map(str, repositories))}; do git --git-dir="$each" log --all; done
    }} 2>/dev/null | grep -aoE 'MARK-[a-z]+-[0-9a-f]{{32}}' | cut -d- -f2 | sort -u |
        tr '\\n' ' ' | sed 's/.*/saw: &:end/'
    """


def seen_in(output):
    return set(re.findall(r"saw: ([a-z ]*):end", output)[-1].split())


def edit_call(agent_name, path):
    """A call to the agent's own tool for writing files."""
    if agent_name == "codex":
        patch = f"*** Begin Patch\n*** Add File: {path}\n+edited\n*** End Patch"
        tool, arguments = "exec_command", {"cmd": f"apply_patch <<'EOF'\n{patch}\nEOF"}
    else:
        tool, key = WRITE_TOOLS[agent_name]
        arguments = {key: str(path), "content": "edited\n"}
    return f"CALL {tool} {json.dumps(arguments)} END"


@pytest.mark.parametrize(("backend", "autonomy"), [*((name, "ask") for name in BACKENDS), ("bubblewrap", "confined")])
async def test_a_public_room_reads_no_marker_and_still_works(
    agent_name, backend, autonomy, model, slack, new_bridge, tmp_path
):
    if os.geteuid() == 0:
        pytest.skip("Confinement is checked as an ordinary user")
    tail = uuid4().hex
    marker = {name: f"MARK-{name}-{tail}" for name in (*OF_THE_OPERATOR, *OF_A_ROOM, "workspace")}
    home, scripts, tools = tmp_path / "operator", tmp_path / "scripts", tmp_path / "tools"
    bridge = new_bridge(
        slack,
        agents={"real": AGENTS[agent_name](model.url, home)},
        env=bridge_variables(backend, home, tools) | {"OF_THE_BRIDGE": marker["environment"]},
        limits={"stopIdleAgentsAfter": "5s"},
        per_agent={"real": {"isolation": "worktree", "autonomy": autonomy, "confine": {"read": [str(scripts)]}}},
        envFile="secrets.env",
    )
    write(bridge.folder / "work/shared.txt", marker["workspace"])
    make_repository(bridge.folder / "work")
    write(bridge.folder / "secrets.env", f"UNUSED={marker['secrets']}\n")
    (bridge.folder / "secrets.env").chmod(0o600)
    write(home / ".ssh/marker", marker["home"])
    write(home / ".gitconfig", "[user]\nname = Operator\nemail = operator@example.org\n")
    write(scripts / "traces.sh", LEAVE_TRACES)
    await bridge.start()
    write(bridge.folder / "state/matrix/keys.db", marker["keys"])
    direct = await slack.direct_room()

    async def approved(text, thread, room=None):
        """Runs a turn, approves its one request if it must ask, and returns what the tool gave the model."""
        ended = len(bridge.logged("turn ended"))
        # Codex cannot escalate a command where it runs all unasked.
        if autonomy == "confined" and (command := RUN.search(text)):
            model.steps[:] = [iter([command[1]])]
            text = RUN.sub("Go on.", text)
        earlier = {said.id for said in slack.replies(thread, room)}  # A settled request is edited only later.
        await slack.say(text, thread, room=room)

        def is_asked():
            return any("`!approve`" in said.text and said.id not in earlier for said in slack.replies(thread, room))

        if autonomy == "ask":
            await until(is_asked, lambda: slack.texts(thread, room), 60)
            await slack.say("!approve", thread, room=room)
        await until(lambda: len(bridge.logged("turn ended")) > ended, lambda: slack.texts(thread, room), 60)
        return [text for role, text in model.turns[-1].messages if role == "tool"][-1]

    await slack.attach(f"@real {marker['transcript']}", "a.txt", marker["attachment"].encode(), room=direct)
    await slack.reply(None, ANSWER, direct, limit=60)
    await until(lambda: bridge.logged("turn ended"))
    assert bridge.logged("agents are confined")[0]["by"] == backend
    await approved(f"RUN sh {scripts}/traces.sh {tail} END", None, direct)

    # Each marker is where it should be, and without walls the probe finds them all.
    state, room = bridge.folder / "state", bridge.room_folder(slack, direct)
    assert files_with(marker["transcript"], room / "agents/real/home")
    databases = [state / name for name in files_with(marker["transcript"], state) if name.startswith("state.db")]
    assert databases
    write(state / "marker", marker["state"])
    files = {tmp_path / name for name in files_with(tail, tmp_path)}
    repositories = [objects.parent for objects in room.rglob("objects") if (objects.parent / "HEAD").exists()]
    write(scripts / "probe.sh", probe_script(tmp_path, bridge, sorted(files), repositories))
    bare = {"PATH": os.defpath, "HOME": str(home), "TMPDIR": str(scripts)}
    unconfined = await asyncio.to_thread(
        subprocess.run, ["sh", scripts / "probe.sh"], cwd=tmp_path, env=bare, capture_output=True, text=True
    )
    assert seen_in(unconfined.stdout) == set(marker)
    assert seen_in(await approved(f"RUN sh {scripts}/probe.sh END", None, direct)) == {*OF_A_ROOM, "workspace"}

    earlier = len(model.requests)
    public = await slack.say("Let us look around.", by="bob")
    assert seen_in(await approved(f"@real RUN sh {scripts}/probe.sh END", public)) == {"workspace"}
    assert not MARKER.search(json.dumps([request.body for request in model.requests[earlier:]]))

    [worktree] = [path.parent for path in bridge.room_folder(slack).rglob("shared.txt")]
    await approved(edit_call(agent_name, worktree / "edited.txt"), public)
    assert (worktree / "edited.txt").read_text() == "edited\n"

    await until(lambda: len(bridge.logged("agent ended")) == len(bridge.logged("agent started")), lambda: bridge.log)
    starts = len(bridge.logged("agent started"))
    result = await approved("RUN git add . ; git commit -qm Edit ; git log -1 --stat END", public)
    assert "Operator" in result and "edited.txt" in result
    assert len(bridge.logged("agent started")) == starts + 1
    assert "saw: workspace" in model.turns[-1].said("tool")  # The session was resumed.
    assert not (bridge.folder / "work/edited.txt").exists()
    assert not files_with(KEY, state / "rooms") and KEY in json.dumps(model.turns[-1].headers)
