"""The tests of `make test` that lean most on the store, with PostgreSQL in place of SQLite."""

import os
import subprocess
import sys

import pytest


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("paths", "chosen"),
    [
        ("store scenarios/test_restarts.py", "not matrix and not older_than"),
        ("scenarios/test_threads.py scenarios/test_commands.py scenarios/test_control.py", "not matrix and not french"),
        ("scenarios/test_approvals.py scenarios/test_teamwork.py", "not matrix and not 25_mb and not unanswered"),
    ],
    ids=["store", "threads", "teamwork"],
)
def test_they_pass_on_postgres(paths, chosen, request):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen]
    command += [f"tests/{path}" for path in paths.split()]
    variables = os.environ | {"TEST_DATABASE": "postgres"}
    done = subprocess.run(command, cwd=request.config.rootpath, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-20_000:]
