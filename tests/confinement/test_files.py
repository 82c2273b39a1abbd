"""Which files a confined program reaches, and which the bridge reaches on its behalf."""

import os
import subprocess

import anyio
import pytest

from tests.confinement.rig import markers, passing, readable, shell, writable, write
from tests.support.waiting import until

every_version = pytest.mark.parametrize("backend", ["bubblewrap", "Landlock", 1, 2, 4, 6], indirect=True)


@every_version
async def test_only_what_is_granted_can_be_read_or_changed(confine, tmp_path):
    names = ["room/own", "tools/shared", "alone/granted", "alone/beside", "other/marker"]
    markers(tmp_path, *names)
    runtime = confine(read=["tools", "alone/granted", "missing"], write=["absent/too"])
    assert await readable(runtime, tmp_path, *names) == names[:3]
    assert await writable(runtime, tmp_path, *names) == names[:1]
    empty = "import os, sys; os.{}"
    for call in ("truncate(sys.argv[1], 0)", "open(sys.argv[1], os.O_TRUNC)"):
        await passing(runtime, f'python3 -ISc "{empty.format(call)}" "$f"', tmp_path, names[1:])
    assert all((tmp_path / name).read_text() for name in names)
    assert not (tmp_path / "absent").exists()


async def test_hidden_paths_are_cut_out_and_grants_inside_them_hold(confine, tmp_path):
    seen = ["opt/tool", "opt/etc/settings", "opt/state/rooms/a/file", "room/file"]
    unseen = ["opt/etc/secrets.env", "opt/state/keys", "opt/state/rooms/b/file", "room/deep/secret", "both/file"]
    markers(tmp_path, *seen, *unseen)
    hidden = ["opt/etc/secrets.env", "opt/state", "room/deep/secret", "both"]
    runtime = confine(read=["opt", "both"], write=["opt/state/rooms/a"], hidden=hidden)
    assert await readable(runtime, tmp_path, *seen, *unseen) == seen
    assert await writable(runtime, tmp_path, *seen, *unseen) == seen[2:]
    assert await passing(runtime, 'ls "$f" | grep -x -e b -e keys', tmp_path, ["opt/state", "opt/state/rooms"]) == []
    assert await shell(runtime, 'for f in /proc/$$/fd/* /proc/1/fd/*; do [ ! -d "$f" ] || echo "$f"; done') == []
    await shell(runtime, "mv deep moved; ln deep/secret linked", cwd=tmp_path / "room")
    assert await readable(runtime, tmp_path, "room/moved/secret", "room/linked") == []


async def test_no_descriptor_of_an_outside_folder_gets_in(confine, tmp_path):
    markers(tmp_path, "etc/secrets.env", "etc/settings", "other/marker")
    runtime = confine(read=["etc"], hidden=["etc/secrets.env"])
    assert await shell(runtime, "cat /proc/self/fd/*/secrets.env /proc/self/fd/*/../other/marker") == []


def test_the_resolvers_file_in_run_is_readable_and_the_systems_secrets_are_not(confine, tmp_path):
    """The test's own /etc and /run stand in for the machine's."""
    markers(tmp_path, "run/resolve/stub.conf", "run/user/marker", "etc/hosts", "etc/shadow", "etc/ssh/ssh_host_a_key")
    write(tmp_path, {"etc/resolv.conf": "-> ../run/resolve/stub.conf"})
    files = ["/etc/resolv.conf", "/run/user/marker", "/etc/hosts", "/etc/shadow", "/etc/ssh/ssh_host_a_key"]
    spec = confine().command(["cat", *files], tmp_path / "room", {})
    mounts = 'mount --bind ../etc /etc && mount --bind ../run /run && exec "$@"'
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", mounts, "sh", *spec.argv]
    done = subprocess.run(argv, cwd=spec.cwd, env=spec.env, capture_output=True, text=True, timeout=30)
    assert done.stdout.split() == ["run/resolve/stub.conf", "etc/hosts"], done.stderr


async def test_a_hidden_file_stays_hidden_when_it_is_replaced_or_created_later(confine, tmp_path):
    markers(tmp_path, "etc/secrets.env", "etc/settings", "new")
    runtime = confine(read=["etc"], hidden=["etc/secrets.env", "etc/later"])

    async def edit():
        await until((tmp_path / "room/started").exists)
        (tmp_path / "new").rename(tmp_path / "etc/secrets.env")
        markers(tmp_path, "etc/later", "room/edited")

    async with anyio.create_task_group() as group:
        group.start_soon(edit)
        script = "touch started; until [ -e edited ]; do sleep 0.02; done; cat ../etc/*"
        assert await shell(runtime, script, cwd=tmp_path / "room") == ["etc/settings"]


@pytest.mark.parametrize("backend", ["bubblewrap"], indirect=True)
async def test_protected_paths_cannot_be_changed_or_moved_aside(confine, tmp_path):
    names = ["room/.git/config", "room/.git/hooks/hook", "room/.git/index"]
    markers(tmp_path, *names, "other/file")
    runtime = confine(protected=["room/.git/config", "room/.git/hooks", "other"])
    await shell(runtime, "mv .git moved; rm -f .git/config", cwd=tmp_path / "room")
    assert await readable(runtime, tmp_path, *names, "other/file") == names
    assert await writable(runtime, tmp_path, *names) == names[2:]


async def test_a_grant_through_links_works_under_both_names(confine, tmp_path):
    markers(tmp_path, "store/v2/file", "store/v1/file", "aside/file")
    write(tmp_path, {"current": "-> aside/../chain", "chain": f"-> {tmp_path}/store/v2"})
    names = ["current/file", "chain/file", "store/v2/file", "store/v1/file", "aside/file"]
    assert await readable(confine(read=["current"]), tmp_path, *names) == names[:3]


async def test_a_planted_link_widens_nothing_and_creates_nothing(confine, tmp_path):
    markers(tmp_path, "other/marker")
    links = ["room/cache", "room/docs", "room/.claude", "shared/objects"]
    write(tmp_path, dict.fromkeys(links, "-> ../other") | {"room/loop": "-> loop"})
    runtime = confine(
        write=["room/cache", "room/cache/new"],
        read=["room/docs/marker", "shared/objects", "room/loop"],
        protected=["room/.claude", "room/.claude/settings.json"],
        hidden=["room/.claude/secret"],
        untrusted=["shared"],
    )
    assert await readable(runtime, tmp_path, "other/marker", *(f"{link}/marker" for link in links)) == []
    assert os.listdir(tmp_path / "other") == ["marker"]  # noqa: PTH208


def test_the_bridge_follows_no_link_or_pointer_out_of_the_policy(confine, tmp_path):
    markers(tmp_path, "other/HEAD", "room/index", "room/secret", "tools/file")
    write(tmp_path, {"room/link": "-> ../other", "room/tmp/copy": "-> ../../other/HEAD", "room/tools": "-> ../tools"})
    runtime, room = confine(read=["tools"], hidden=["room/secret"]), tmp_path / "room"
    for path in (room / "link", room / "../other", tmp_path / "other"):
        for method in (runtime.open, runtime.real):
            with pytest.raises(PermissionError):
                method(path)
        assert runtime.first_existing([path / "HEAD", room / "index"]) == room / "index"
    with runtime.open(room) as folder, runtime.open(room / "tools") as tools, runtime.open(tmp_path) as above:
        assert (above.names(), folder.look("secret"), tools.line("file")) == (["room", "tools"], None, "tools/file")
        refused = [
            lambda: above.enter("other"),
            lambda: folder.enter("..", "other"),
            lambda: folder.read("secret", 10),
            lambda: folder.rename("secret", folder, "shown"),
            lambda: folder.copy("index", room / "link/HEAD"),
            lambda: tools.create("new"),
            lambda: tools.enter("new", make=True),
            lambda: tools.unlink("file"),
        ]
        for attempt in refused:
            with pytest.raises(PermissionError):
                attempt()
        folder.copy("index", room / "tmp/copy")
    assert [(tmp_path / name).read_text() for name in ("other/HEAD", "room/tmp/copy")] == [
        "other/HEAD\n",
        "room/index\n",
    ]
    assert runtime.new_temporary_folder().parent == room / "tmp"
