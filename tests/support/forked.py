"""Starts the real program in a process that is forked with its modules already imported.

Importing them is most of what a short test costs. The process runs the program's own `main`, and is otherwise the same.
"""

import multiprocessing
import os
import signal
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "pytest",  # Each child loads the parent's main module.
        "alembic.command",
        "alembic.config",
        "sidekicks_bridge.cli.run",
        "sidekicks_matrix.adapter",
        "sidekicks_slack.adapter",
    ]
)


class ForkedProgram:
    """Has what the tests use of `subprocess.Popen`."""

    def __init__(self, command, env, log):
        log.write_bytes(b"")
        self._process = _CONTEXT.Process(target=_run, args=(command, env, log), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(command, env, log):
    from sidekicks_bridge.cli import main

    with log.open("ab") as file:
        os.dup2(file.fileno(), 2)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = command
    main()
