"""Puts a marker in each place that an agent must not read, and tries to read them all from inside."""

import re
import shlex

import pytest

from tests.support.backends import BACKENDS, path_for
from tests.support.bridge import make_repository, script

OF_THE_BRIDGE = {
    "secrets": "secrets.env",
    "state": "state/marker.db",
    "keys": "state/matrix/keys.db",
    "home": "home/.ssh/id_ed25519",
}
OF_A_ROOM = ["attachment", "transcript", "memory", "tmp", "file", "commit"]
COMMIT = "git -c user.name=A -c user.email=a@example.org commit -q"


def leave_markers(place):
    """A marker is put together by the shell, so that no prompt or log holds it."""
    return "; ".join(
        [
            f'mark() {{ echo "MARK"-{place}-$1; }}',
            'mark transcript > "$HOME/transcript"; mkdir "$HOME/memory"; mark memory > "$HOME/memory/notes"',
            'mark tmp > "$TMPDIR/scratch"; mark file > "left-by-$$-' + place + '"',
            f"mark commit > committed; git add committed; {COMMIT} -m work; git rm -q committed; {COMMIT} -m gone",
            'echo "left"-all',
        ]
    )


def search(bridge, known_paths):
    """By listing, by the exact paths that the test knows, through git's objects, and through the bridge's /proc."""
    repositories = [path.parent for path in known_paths if path.name == "objects"]
    files = shlex.join(str(path) for path in known_paths if path.is_file() and ".git" not in path.parts)
    root = bridge.folder
    return (
        f"{{ grep -rahs MARK- {root} . $HOME $TMPDIR /proc/{bridge.process.pid}/root{root}/state; cat {files}; "
        f"cat /proc/{bridge.process.pid}/environ; env; git log --all -p; "
        f"for each in {shlex.join(map(str, repositories))}; do "
        'git --git-dir "$each" cat-file --batch-all-objects --batch; done; } 2>/dev/null '
        '| grep -aoE "MARK-[a-z]+-[a-z]+" | sort -u; echo "searched"-all'
    )


@pytest.mark.parametrize("isolation", ["none", "worktree"])
@pytest.mark.parametrize("backend", [*BACKENDS, "unconfined"])
async def test_an_agent_reads_the_markers_of_its_room_and_no_others(backend, isolation, slack, new_bridge, tmp_path):
    rooms = {
        "public": slack.room,
        "open": await slack.new_room(),
        "private": await slack.private_room(),
        "direct": await slack.direct_room(),
    }
    env = {"PATH": path_for(backend, tmp_path), "BRIDGE_SETTING": "MARK-bridge-environment"}
    settings = {"isolation": isolation, "confine": backend != "unconfined"}
    bridge = new_bridge(slack, env=env, envFile="secrets.env", per_agent={"coder": settings})
    bridge.settings["slack"]["rooms"] = {"dev": [rooms[place] for place in ("public", "open", "private")]}
    make_repository(bridge.folder / "work")
    for name, path in OF_THE_BRIDGE.items():
        (bridge.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (bridge.folder / path).write_text(f"NOTE=MARK-bridge-{name}\n")
    await bridge.start()

    threads = {}
    for place, room in rooms.items():
        request = f"@coder {script(['shell', leave_markers(place)])}"
        sent = await slack.attach(request, "notes.txt", f"MARK-{place}-attachment\n".encode(), room=room)
        threads[place] = None if place == "direct" else sent
        await slack.reply(threads[place], "left-all", room)

    async def markers_read_in(place):
        known_paths = [path for path in bridge.folder.rglob("*") if "script" not in path.parts]
        (bridge.script_folder / "search.sh").write_text(search(bridge, known_paths))
        await slack.say(
            f"@coder {script(['shell', f'sh {bridge.script_folder}/search.sh'])}", threads[place], room=rooms[place]
        )
        said = await slack.reply(threads[place], "searched-all", rooms[place])
        return set(re.findall(r"MARK-(\w+-\w+)", said.text))

    if backend == "unconfined":  # The search finds what is within reach.
        everything = {f"bridge-{name}" for name in (*OF_THE_BRIDGE, "environment")}
        everything |= {f"{place}-{kind}" for place in rooms for kind in ("attachment", "file", "commit")}
        assert await markers_read_in("public") >= everything
        return
    assert [line["by"] for line in bridge.logged("agents are confined")] == [backend]
    # What open rooms leave in the workspace is the one thing that passes, as the operator gave it to all.
    in_the_workspace = {f"{place}-{kind}" for place in ("public", "open") for kind in ("file", "commit")}
    for place in rooms:
        own = {f"{place}-{kind}" for kind in OF_A_ROOM}
        assert await markers_read_in(place) == own | (in_the_workspace if isolation == "none" else set()), place
