"""How a backend is chosen, and how each keeps a program from the bridge."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from sidekicks_bridge.confinement import backends
from sidekicks_bridge.confinement.backends import ConfinementUnavailable, choose_backend
from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.confinement.standalone.rules import resolve_policy
from sidekicks_bridge.confinement.standalone.seatbelt import seatbelt_profile
from sidekicks_bridge.runtimes.local import LocalRuntime
from tests.confinement.rig import PATH, write
from tests.support.loopback import in_loopback_namespace

OF_THE_BRIDGE = {"environ", "descriptor", "root", "cwd", "signal", "limits", "named", "abstract", "datagram"}
ORDINARY = {"tcp", "pair", "own signal"}
FAILS = "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"
CONFINES_NOTHING = '#!/bin/bash\nuntil [ "${1:---}" = -- ]; do shift; done; shift; exec "$@"'


def succeeding(folder, backend):
    (folder / "room").mkdir()
    stand_in = [sys.executable, Path(__file__).with_name("stand_in.py"), folder, json.dumps(backend)]
    output = subprocess.check_output(in_loopback_namespace(stand_in), text=True, timeout=60, env={"PATH": PATH})
    return set(output.splitlines())


def test_an_unconfined_program_reaches_the_bridge(tmp_path):
    assert succeeding(tmp_path, None) >= OF_THE_BRIDGE | ORDINARY | {"owner"}


@pytest.mark.parametrize("backend", ["bubblewrap", "Landlock", 2, 4, 6], indirect=True)
def test_a_confined_one_does_not(tmp_path, backend):
    succeeded = succeeding(tmp_path, asdict(backend))
    assert succeeded & (OF_THE_BRIDGE | ORDINARY) == ORDINARY
    if backend.max_abi in (2, 4):
        assert succeeded == ORDINARY


def with_bwrap(folder, script):
    write(folder, {"bin/bwrap": script})
    return LocalRuntime({"PATH": f"{folder}/bin:{PATH}"}, {})


@pytest.mark.parametrize("script", [FAILS, CONFINES_NOTHING])
async def test_landlock_serves_where_bubblewrap_fails_the_trial(tmp_path, script):
    backend = await choose_backend(with_bwrap(tmp_path, script))
    assert (backend.name, backend.nests) == ("Landlock", False)


@pytest.mark.parametrize(("script", "reason"), [(FAILS, "No permissions"), (CONFINES_NOTHING, "could be read")])
async def test_without_either_the_error_gives_both_reasons_and_the_fix(tmp_path, monkeypatch, script, reason):
    real = backends.ConfinementBackend
    monkeypatch.setattr(backends, "ConfinementBackend", lambda *args: real(*args, max_abi=0))
    expected = f"bubblewrap: .*{reason}.*Landlock: .*no Landlock.*Install bubblewrap.*AppArmor.*confine: false"
    with pytest.raises(ConfinementUnavailable, match=expected):
        await choose_backend(with_bwrap(tmp_path, script))


def test_the_seatbelt_profile_denies_by_default_and_lists_inner_paths_last():
    policy = Policy(read=(Path("/x"),), hidden=(Path("/x/state"),))
    policy |= Policy(write=(Path('/x/state/a"b'),), protected=(Path('/x/state/a"b/.git/hooks'),))
    lines = seatbelt_profile(resolve_policy(policy.as_strings())).splitlines()
    assert lines[:2] == ["(version 1)", "(deny default)"]
    expected = [
        '(allow file-read* file-map-executable (subpath "/x"))',
        '(deny file-read-data file-read-xattr (subpath "/x/state"))',
        r'(allow file-write* network-bind network-outbound (subpath "/x/state/a\"b"))',
        r'(allow file-read-data file-read-xattr (subpath "/x/state/a\"b"))',
        r'(deny file-write* network-bind network-outbound (subpath "/x/state/a\"b/.git/hooks"))',
        r'(deny file-write-unlink (require-all (literal "/x/state/a\"b/.git") (vnode-type DIRECTORY)))',
    ]
    assert [line for line in lines if line in expected] == expected
