"""A real file system that can be filled: a tmpfs in a user and mount namespace, which the bridge is started in."""

import errno
import shlex
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import bridge


class SmallDisk:
    def __init__(self, folder):
        self.folder = folder
        """The disk, as the test reaches it from outside the namespace."""

    def fill(self):
        with (self.folder / "filler").open("ab", buffering=0) as filler, pytest.raises(OSError) as full:
            for _ in range(100_000):
                filler.write(bytes(65_536))
        assert full.value.errno == errno.ENOSPC

    def make_room(self):
        (self.folder / "filler").unlink()


@contextmanager
def small_disk(folder, megabytes):
    """Mount it on `folder`, for every command of the program that is started meanwhile."""
    folder.mkdir(parents=True)
    mount = f'mount -t tmpfs -o size={megabytes}m,mode=700 tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--user", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", mount, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n", "this test needs user namespaces"
        enter = f"nsenter --target {holder.pid} --user --mount --preserve-credentials"
        program = folder.with_name("on-small-disk")
        program.write_text(f'#!/bin/sh\nexec {enter} env -C "$PWD" {shlex.quote(bridge.PROGRAM)} "$@"\n')
        program.chmod(0o700)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(bridge, "PROGRAM", str(program))
            yield SmallDisk(Path(f"/proc/{holder.pid}/root{folder}"))
