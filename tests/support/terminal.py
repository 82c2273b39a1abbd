"""A person's terminal, in which one of the program's commands runs."""

import asyncio
import fcntl
import os
import re
import signal
import struct
import subprocess
import termios
from contextlib import suppress

from tests.support.bridge import PROGRAM
from tests.support.waiting import until

ESCAPE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|[\]P_].*?(\x07|\x1b\\)|[()].|.)", re.DOTALL)
ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}
"""Programs wait for these: where the cursor is, and what kind of terminal this is."""


class Terminal:
    def __init__(self, bridge, *words):
        self._master, slave = os.openpty()
        self._output = b""
        self._set_size(40, 120)
        self.settings_before = self.settings
        options = {"cwd": bridge.folder, "env": bridge.env | {"TERM": "xterm-256color"}, "start_new_session": True}
        self.process = subprocess.Popen([PROGRAM, *words], stdin=slave, stdout=slave, stderr=slave, **options)
        os.close(slave)
        asyncio.get_running_loop().add_reader(self._master, self._read)

    @property
    def text(self):
        return ESCAPE.sub("", self._output.decode(errors="replace"))

    @property
    def settings(self):
        return termios.tcgetattr(self._master)

    def has(self, words):
        """Spaces are not compared, since programs move the cursor instead."""
        return "".join(words.split()) in "".join(self.text.split())

    async def shows(self, words, limit=45):
        await until(lambda: self.has(words), lambda: self.text[-3000:], limit)

    def type(self, keys):
        os.write(self._master, keys.encode())

    def resize(self, rows, columns):
        self._set_size(rows, columns)
        self.process.send_signal(signal.SIGWINCH)

    async def exited(self):
        await until(lambda: self.process.poll() is not None, lambda: self.text[-3000:])
        return self.process.returncode

    async def close(self):
        self.process.terminate()
        try:
            await self.exited()
        finally:
            self.process.kill()
            asyncio.get_running_loop().remove_reader(self._master)
            os.close(self._master)

    def _set_size(self, rows, columns):
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def _read(self):
        output = b""
        with suppress(OSError):
            output = os.read(self._master, 65536)
        if not output:
            asyncio.get_running_loop().remove_reader(self._master)
        self._output += output
        for question, answer in ANSWERS.items():
            if question in output:
                os.write(self._master, answer)
