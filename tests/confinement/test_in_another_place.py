"""Confinement where the bridge has only a shell. The place is this machine, entered with an environment of its own."""

import pytest

from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.confinement.backends import ConfinementUnavailable, choose_backend
from sidekicks_bridge.runtimes.run import run
from sidekicks_bridge.runtimes.shell_runtime import ShellRuntime
from tests.confinement.rig import LIMITS, PATH, OfflineCommands, markers, write
from tests.confinement.test_files import (  # noqa: F401
    test_a_planted_link_widens_nothing_and_creates_nothing,
    test_hidden_paths_are_cut_out_and_grants_inside_them_hold,
    test_the_bridge_follows_no_link_or_pointer_out_of_the_policy,
)
from tests.confinement.test_installation import (  # noqa: F401
    test_toolchains_on_path_find_their_version_managers,
    works,
)
from tests.confinement.test_processes import (  # noqa: F401
    test_a_command_past_its_limit_leaves_nothing,
    test_a_later_bridge_finds_the_program_by_its_marker,
)

only_bubblewrap = pytest.mark.parametrize("backend", ["bubblewrap"], indirect=True)


class OfflineShellRuntime(OfflineCommands, ShellRuntime):
    pass


@pytest.fixture
def new_base(cleanup):
    def make(variables, **location):
        entry = ["/usr/bin/env", "-i", *(f"{name}={value}" for name, value in variables.items())]
        location.setdefault("as_written", tuple(entry))
        runtime = OfflineShellRuntime(AgentLocation("container", "box", **location), {"PATH": PATH}, {})
        cleanup.callback(runtime.close)
        return runtime

    return make


async def test_the_backend_is_chosen_by_what_is_installed_there(new_base, bubblewrap, tmp_path):
    write(tmp_path, {"bwrap": "#!/bin/sh\nexit 1", "old/python3": "#!/bin/sh\necho 'it is too old' >&2; exit 1"})

    def choose(path, home=tmp_path):
        return choose_backend(new_base({"PATH": path, "HOME": home}))

    assert (await choose(PATH)).name == "bubblewrap"
    assert (await choose(f"{tmp_path}:{PATH}")).name == "Landlock"
    with pytest.raises(ConfinementUnavailable, match=r"box needs Python 3\.9.*too old.*confine: false"):
        await choose(f"{tmp_path}/old:{PATH}")
    with pytest.raises(ConfinementUnavailable, match="kept in HOME"):
        await choose(PATH, tmp_path / "missing")


async def test_a_launcher_that_cannot_be_entered_again_is_refused(new_base):
    with pytest.raises(ConfinementUnavailable, match="plain `docker exec"):
        await choose_backend(new_base({}, entered_by_command=True, as_written=()))


@only_bubblewrap
async def test_the_places_own_folders_are_left_out(confine, tmp_path):
    runtime = confine(offered={"XDG_RUNTIME_DIR": "/run/user/1", "HOME": "/home/there", "OWN": "kept"})
    output = await run(runtime, ["sh", "-c", "echo $XDG_RUNTIME_DIR $HOME $OWN"], tmp_path / "room", {}, LIMITS)
    assert output.data.decode() == f"{tmp_path}/room kept\n"
    assert (str(runtime.base.home()), runtime.home()) == ("/home/there", tmp_path / "room")


@only_bubblewrap
def test_a_folder_that_is_swapped_for_a_link_after_it_was_opened_is_refused(confine, tmp_path):
    markers(tmp_path, "other/file", "room/outbox/file", "room/own")
    runtime = confine()
    room, outbox = runtime.open(tmp_path / "room"), runtime.open(tmp_path / "room/outbox")
    (tmp_path / "room/outbox").rename(tmp_path / "room/moved")
    write(tmp_path, {"room/outbox": "-> ../other"})
    attempts = [
        outbox.names,
        lambda: outbox.read("file", 100),
        lambda: outbox.create("new", b"data"),
        lambda: outbox.enter("new", make=True),
        lambda: outbox.delete_tree("file"),
        lambda: outbox.rename("file", room, "taken"),
        lambda: room.rename("own", outbox, "given"),
        lambda: room.copy_into("own", outbox, "file"),
    ]
    for attempt in attempts:
        with pytest.raises(PermissionError):
            attempt()
    assert [path.read_text() for path in (tmp_path / "other").iterdir()] == ["other/file\n"]
