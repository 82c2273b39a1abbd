"""Keeps track of processes that may be alive, and ends those that were left behind."""

from collections.abc import Mapping
from uuid import uuid4

import anyio
import structlog

from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.masking import Masker
from sidekicks_bridge.runtimes.factory import runtime_for
from sidekicks_bridge.runtimes.runtime import Runtime, RuntimeUnreachable
from sidekicks_bridge.store.processes import ProcessStore
from sidekicks_bridge.supervisor.hooks import Hook, HookResult, after_stop, run_hook

log = structlog.get_logger()


class OrphanReaper:
    """Records each running agent and `setup` in the store, so that a later run or visit can end it."""

    def __init__(self, records: ProcessStore, mask: Masker) -> None:
        self._records = records
        self._mask = mask
        self._stranded: dict[str, AgentLocation] = {}
        """The place of each marker whose processes could not be reached when they were to be ended."""

    def begin(self, marker: str, agent: str, place: AgentLocation) -> None:
        self._records.add(marker, agent, place)

    def ended(self, marker: str, place: AgentLocation, *, stranded: bool) -> None:
        """Forget a process, unless it is `stranded`: its place could not be reached, so it may still run."""
        if stranded:
            log.warning("an agent is out of reach, and will be ended when its place is next entered", place=place.name)
            self._stranded[marker] = place
            self._records.disown(marker)
        else:
            self._records.remove(marker)

    async def run_hook(self, launch: AgentLaunch, runtime: Runtime, hook: Hook) -> HookResult:
        """Run `setup` or `check`, recorded so that a restart ends it like an agent."""
        marker = uuid4().hex
        has_succeeded = False
        await self.end_stranded(launch.runtime)
        self.begin(marker, "", launch.agent.place)
        try:
            result = await run_hook(runtime, hook, launch.marked_variables(marker), self._mask)
            has_succeeded = not result.failure
            return result
        finally:
            with anyio.CancelScope(shield=True):
                # After a failure it may still run, as when its connection has dropped.
                has_ended = has_succeeded or await _end_tree(launch.runtime, marker)
            self.ended(marker, launch.agent.place, stranded=not has_ended)

    async def end_stranded(self, runtime: Runtime) -> None:
        """End the processes that could not be reached in this runtime's place earlier."""
        for marker, place in list(self._stranded.items()):
            if place == runtime.place and await _end_tree(runtime, marker):
                self._stranded.pop(marker, None)
                self._records.remove(marker)

    async def end_leftovers(self, launches: Mapping[str, AgentLaunch], offered: Mapping[str, str]) -> None:
        """End the agents of a bridge that was killed, and run the `afterStop` that they are owed."""

        async def end(marker: str, agent: str, place: AgentLocation) -> None:
            log.info("ending an agent left by an earlier run", agent=agent)
            launch = launches.get(agent)
            runtime = runtime_for(place, offered, launch.variables() if launch else {})
            has_ended = await _end_tree(runtime, marker)
            await runtime.do(runtime.close)
            if launch and launch.agent.place == place:
                await after_stop(launch, marker, self._mask)
            in_use = any(place == each.agent.place for each in launches.values())
            self.ended(marker, place, stranded=in_use and not has_ended)

        async with anyio.create_task_group() as ending:
            for marker, (agent, place) in self._records.all().items():
                ending.start_soon(end, marker, agent, place)


async def _end_tree(runtime: Runtime, marker: str) -> bool:
    """End the processes with this marker. Return False if their place cannot be reached."""
    try:
        await runtime.tree(marker).end()
    except RuntimeUnreachable:
        return False
    return True
