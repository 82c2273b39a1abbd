import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.backends import BACKENDS, path_for
from tests.support.loopback import in_loopback_namespace

TABLE = Path(__file__).with_name("leak_table.py")


@pytest.mark.parametrize("backend", [*BACKENDS, "unconfined"])
def test_no_marker_leaks_and_the_search_would_find_one(backend, tmp_path):
    path_for(backend, tmp_path)
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/inner", "-k", backend]
    command = in_loopback_namespace([sys.executable, "-m", "pytest", *options, TABLE])
    done = subprocess.run(command, capture_output=True, text=True, timeout=115)
    assert "2 passed" in done.stdout.splitlines()[-1], done.stdout + done.stderr
