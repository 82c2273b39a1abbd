"""Proves an agent's confinement: a program that runs as the agent does must fail to read marker files."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from sidekicks_bridge.boundary.workplace import RoomWorkplace
from sidekicks_bridge.chat.onboarding import DoctorReport
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.confinement.standalone.rules import HIDDEN
from sidekicks_bridge.confinement.standalone.system import rules_with_system
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.runtimes.run import CommandLimits, run
from sidekicks_bridge.runtimes.runtime import Runtime, RuntimeUnreachable

_LIMITS = CommandLimits(size=10_000, time=3600)  # The report's step has the real time limit.
_READ_EACH = 'for file; do read -r line < "$file" && echo "$line"; done'
_LEAK_FIX = "Do not run the bridge like this. Check that `bwrap` on PATH is the real one, and report the problem."


@dataclass(slots=True)
class MarkerFile:
    """A file with a random word in it, which `doctor` makes and deletes. Its methods block."""

    where: str
    """Its place, in the report's words."""
    runtime: Runtime
    folder: Path
    may_be_granted: bool = False
    """Whether the configuration can open its folder to the agent."""
    error: str = ""
    """Why it could not be made."""
    name: str = field(default_factory=lambda: f".sidekicks-doctor-{secrets.token_hex(6)}")
    word: str = field(default_factory=lambda: secrets.token_hex(16))

    def create(self) -> None:
        try:
            with self.runtime.open(self.folder) as folder:
                folder.create(self.name, f"{self.word}\n".encode())
        except OSError as error:
            self.error = error.strerror or repr(error)

    def delete(self) -> None:
        with suppress(OSError, RuntimeUnreachable), self.runtime.open(self.folder) as folder:
            folder.unlink(self.name)


@contextmanager
def markers_of_the_bridge(config: Config) -> Iterator[list[MarkerFile]]:
    """Make the markers in the bridge's own folders, if a confined agent runs among this machine's files.

    All agents share them, so that none vanishes while another agent's confinement is being built around it.
    """
    here = LocalRuntime({}, {})
    markers = []
    if any(agent.confined and agent.place.shares_files for agent in config.agents.values()):
        markers.append(MarkerFile("in the state folder", here, config.state_dir))
        if config.bridge.env_file:
            markers.append(MarkerFile("beside the secrets file", here, config.files[2].parent, may_be_granted=True))
        markers.append(MarkerFile("in your HOME", here, here.home(), may_be_granted=True))
    try:
        for marker in markers:
            marker.create()
        yield markers
    finally:
        for marker in markers:
            marker.delete()


async def check_markers(
    workplace: RoomWorkplace, runtime: ConfinedRuntime, of_the_bridge: list[MarkerFile], report: DoctorReport
) -> None:
    """Report which markers can be read from the workplace's room. One in the room itself shows that reading works."""
    agent, there = workplace.launch.agent, runtime.base
    other_room = workplace.place.room_folder("other")
    await there.do(other_room.make, there, agent.name, workplace.workspace)
    control = MarkerFile("in its own room", there, workplace.folder.files)
    of_the_place = [MarkerFile("in another room", there, other_room.files)]
    if agent.place.kind != "local":
        of_the_place.append(MarkerFile("in its account's HOME", there, await there.do(there.home), may_be_granted=True))
    forbidden = [*of_the_bridge, *of_the_place] if agent.place.shares_files else of_the_place
    try:
        for marker in (control, *of_the_place):
            await there.do(marker.create)
        files = [str(marker.folder / marker.name) for marker in (control, *forbidden)]
        output = await run(runtime, ["/bin/sh", "-c", _READ_EACH, "sh", *files], workplace.start_folder, {}, _LIMITS)
    finally:
        with anyio.move_on_after(10, shield=True):
            for marker in of_the_place:
                await there.do(marker.delete)
    words = output.data.decode(errors="replace").split()
    if control.word in words:
        _report_markers(forbidden, words, runtime, report)
    else:
        problem = f"Confined by {runtime.backend.name}, it cannot read a marker in its own room, so nothing is proved."
        reason = control.error or output.complaint.strip()
        report.fail(f"{problem}\n{reason}", "Correct what that error names.")


def _report_markers(
    markers: list[MarkerFile], words: list[str], runtime: ConfinedRuntime, report: DoctorReport
) -> None:
    rules = rules_with_system(runtime.policy.as_strings())
    read = [marker for marker in markers if marker.word in words]
    granted = [each for each in read if each.may_be_granted and rules.access(os.path.realpath(each.folder)) != HIDDEN]
    leaked = [marker for marker in read if marker not in granted]
    unread = [marker for marker in markers if marker not in read and not marker.error]
    backend = runtime.backend.name
    if leaked:
        report.fail(f"{backend} does not confine it: it can read a marker {_listed(leaked, 'and')}.", _LEAK_FIX)
    else:
        report.ok(f"It is confined by {backend}: it reads a marker in its own room, and none {_listed(unread, 'or')}.")
    for marker in granted:
        report.warn(
            f"It can read a marker {marker.where}, in {marker.folder}. The secrets file and the state stay hidden.",
            "Keep nothing private there, such as a copy of the secrets file. "
            "Or keep that folder out of /etc, the workspace and `confine.read`.",
        )
    for marker in markers:
        if marker.error:
            report.note(f"No marker could be made {marker.where}, in {marker.folder}: {marker.error}.")


def _listed(markers: list[MarkerFile], conjunction: str) -> str:
    places = [marker.where for marker in markers]
    return f" {conjunction} ".join(filter(None, [", ".join(places[:-1]), *places[-1:]]))
