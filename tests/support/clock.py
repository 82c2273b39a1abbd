"""Steps the wall clock of one bridge's process. The chat server, the agents and the monotonic clock go on as before."""

HOUR = 3600

# The offset is the target of a link, which is read in one call and replaced in one.
_SITECUSTOMIZE = """\
import os
import time

_real_time = time.time
_link = os.path.join(os.path.dirname(__file__), "offset")
time.time = lambda: _real_time() + float(os.readlink(_link))
"""


class WallClock:
    """Make it before the bridge starts. It moves `time.time`, not `datetime.now`, and holds across restarts."""

    def __init__(self, bridge):
        self.offset = 0.0
        self._folder = bridge.folder / "clock"
        self._folder.mkdir()
        (self._folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        bridge.env["PYTHONPATH"] = str(self._folder)
        self.step(0)

    def step(self, seconds):
        """Move the clock, back if `seconds` is negative. A step forward is also what a machine's sleep looks like."""
        self.offset += seconds
        link = self._folder / "next"
        link.symlink_to(repr(self.offset))
        link.replace(self._folder / "offset")
