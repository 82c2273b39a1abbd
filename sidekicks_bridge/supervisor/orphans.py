"""Keeps track of processes that may be alive, and ends those that were left behind."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import anyio
import structlog

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.runtimes.factory import runtime_for
from sidekicks_bridge.runtimes.runtime import Runtime, RuntimeUnreachable
from sidekicks_bridge.store.processes import ProcessStore
from sidekicks_bridge.supervisor.hooks import after_stop, set_up

log = structlog.get_logger()


class OrphanReaper:
    def __init__(self, records: ProcessStore, mask: Masker) -> None:
        self._records = records
        self._mask = mask
        self._stranded: dict[str, AgentLocation] = {}
        """By marker: those whose place could not be reached when they were to be ended."""

    def begin(self, marker: str, agent: str, place: AgentLocation) -> None:
        self._records.add(marker, agent, place)

    def ended(self, marker: str, place: AgentLocation, *, stranded: bool) -> None:
        if stranded:
            log.warning("an agent is out of reach, and will be ended when its place is next entered", place=place.name)
            self._stranded[marker] = place
            self._records.disown(marker)
        else:
            self._records.remove(marker)

    async def set_up(self, launch: AgentLaunch, runtime: Runtime, cwd: Path) -> str | None:
        """Run `setup` on the record, so that a restart ends it like an agent. Gives why it failed."""
        marker, finished, stranded = uuid4().hex, False, False
        await self.end_stranded(launch.runtime)
        self.begin(marker, "", launch.agent.place)
        try:
            finished = not (failure := await set_up(launch, runtime, cwd, marker, self._mask))
            return failure
        finally:
            try:
                if not finished:  # Its connection may have dropped while it goes on.
                    with anyio.CancelScope(shield=True):
                        await launch.runtime.tree(marker).end()
            except RuntimeUnreachable:
                stranded = True
            self.ended(marker, launch.agent.place, stranded=stranded)

    async def end_stranded(self, runtime: Runtime) -> None:
        for marker in [marker for marker, place in self._stranded.items() if place == runtime.place]:
            with suppress(RuntimeUnreachable):
                await runtime.tree(marker).end()
                self._stranded.pop(marker, None)
                self._records.remove(marker)

    async def end_leftovers(self, launches: Mapping[str, AgentLaunch], offered: Mapping[str, str]) -> None:
        """End the agents of a bridge that was killed, and run the `afterStop` that they are owed."""

        async def end(marker: str, agent: str, place: AgentLocation) -> None:
            log.info("ending an agent left by an earlier run", agent=agent)
            launch = launches.get(agent)
            runtime, stranded = runtime_for(place, offered, launch.variables() if launch else {}), False
            try:
                await runtime.tree(marker).end()
            except RuntimeUnreachable:
                stranded = True
            await runtime.do(runtime.close)
            if launch and launch.agent.place == place:
                await after_stop(launch, marker, self._mask)
            in_use = any(place == each.agent.place for each in launches.values())
            self.ended(marker, place, stranded=stranded and in_use)

        async with anyio.create_task_group() as ending:
            for marker, (agent, place) in self._records.all().items():
                ending.start_soon(end, marker, agent, place)
