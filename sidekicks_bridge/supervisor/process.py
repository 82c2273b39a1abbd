"""One life of an agent: spawn, handshake, serve, end, `afterStop`."""

from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio
import structlog

from sidekicks_bridge.agents.client import AgentClient
from sidekicks_bridge.agents.launch import AgentLaunch
from sidekicks_bridge.chat.markdown import code, code_block, listed, plain
from sidekicks_bridge.errors import first_of
from sidekicks_bridge.language import Phrase, UserFacingError
from sidekicks_bridge.masking import Masker, secrets_in
from sidekicks_bridge.runtimes.child import ChildProcess
from sidekicks_bridge.runtimes.command_shell import CommandShell
from sidekicks_bridge.runtimes.runtime import Runtime

_EXIT_GRACE = 3.0

log = structlog.get_logger()


class AgentProcess:
    """One process of an agent, started in the folder `cwd` of what `open_runtime` gives."""

    def __init__(
        self,
        launch: AgentLaunch,
        open_runtime: Callable[[AgentLaunch], Awaitable[Runtime]],
        marker: str,
        mask: Masker,
        on_failure: Callable[[], None],
        cwd: Path,
    ) -> None:
        self.launch = launch
        self.runtime = launch.runtime
        self.shell: CommandShell | None = None
        """For the bridge's own short commands in `runtime`, while the process lives."""
        self._open_runtime = open_runtime
        self.marker = marker
        self.client: AgentClient | None = None
        """Set once the agent has answered `initialize`."""
        self.failure: UserFacingError | None = None
        self._cwd = cwd
        self._mask = mask
        self._on_failure = on_failure
        self._settled = anyio.Event()
        self._over = anyio.Event()
        self._stop = anyio.Event()
        self._start_again = False
        self._started_with: dict[str, str] = {}
        self._child: ChildProcess | None = None

    @property
    def was_spawned(self) -> bool:
        return self._child is not None

    @property
    def left_behind(self) -> bool:
        return bool(self._child and self._child.left_behind)

    async def ready(self) -> AgentClient:
        await self._settled.wait()
        if self.client is None or self._over.is_set():
            raise await self.why_gone()
        return self.client

    async def until_gone(self) -> None:
        await self._over.wait()

    async def why_gone(self) -> UserFacingError:
        """Return the reason why the connection broke, and end the process if it has not ended already."""
        with anyio.move_on_after(2):
            await self._over.wait()
        if not self._over.is_set():
            self._fail(UserFacingError(Phrase.HUNG_UP, stderr=""))
        return self.failure or UserFacingError(Phrase.INTERRUPTED)

    async def memory(self) -> int:
        """Return the resident bytes of all its processes. This looks at every process of the machine."""
        return await self._child.tree.memory() if self._child and not self._over.is_set() else 0

    def stop(self) -> None:
        self._stop.set()

    async def ended(self) -> None:
        await self._over.wait()

    async def live(self) -> None:
        try:
            await self._live_once()
            if self._start_again and not self._stop.is_set():
                await self._live_once()
        finally:
            self._settled.set()
            self._over.set()

    async def _live_once(self) -> None:
        agent = self.launch.agent
        try:
            self.runtime = await self._open_runtime(self.launch)
            if not agent.place.entered_by_command:  # Else the command may be what starts the container.
                await self.runtime.do(self.runtime.check, self._cwd, agent.command)
            self._started_with = self.launch.variables()
            quirks = self.launch.quirks(agent, self.runtime)
            added = await quirks.process_variables(self._cwd)
            for secret in secrets_in(added):
                self._mask.add(secret)
            command = self.launch.command(self.marker, self.runtime, self._cwd, added)
            child = self._child = await ChildProcess.spawn(self.runtime, command, self.marker)
        except UserFacingError as failure:
            self._fail(failure)
            return
        except (OSError, ValueError) as error:
            self._fail(UserFacingError(Phrase.NO_START, command=code(agent.command), detail=plain(str(error))))
            return
        log.info("agent started", agent=agent.name, pid=child.pid)
        client = AgentClient(child.stdout, child.stdin, self._mask, quirks)
        self.shell = CommandShell(self.runtime)
        try:
            await first_of(self._stop.wait, lambda: self._serve(child, client), lambda: self._watch(child, client))
        finally:
            with anyio.CancelScope(shield=True):
                await self.shell.close()
                await child.end(0 if self.failure else _EXIT_GRACE)
                await client.connection.close()
                log.info("agent ended", agent=agent.name, status=child.status)

    async def _serve(self, child: ChildProcess, client: AgentClient) -> None:
        try:
            await client.initialize()
            if await self._recognise(client):
                self._start_again = True
                return
            self.launch.refuse_if_untried(client.version)
            if (known := self.launch.known) and known.keys:
                client.has_key = any(map(self.runtime.variables.get, known.keys))
            await self._refuse_if_variables_are_lost(child)
            if self.runtime.place.entered_by_command:
                await self._warn_if_unseen(child)
            self.client = client
            self._settled.set()
            await client.try_ping()
        except UserFacingError as failure:
            self._fail(failure)
        except ConnectionError:
            pass  # `_watch` finds out why.
        await anyio.sleep_forever()

    async def _recognise(self, client: AgentClient) -> bool:
        """Recognise an agent behind a wrapper. Return True if it must be started again, with other variables."""
        launch = self.launch
        launch.recognise_by_name(client.name)
        launch.refuse_if_unsafe()
        # Another room's process may have recognised it since this one started.
        if launch.variables() != self._started_with:
            return True
        if type(client.quirks) is launch.quirks:
            return False
        client.quirks = launch.quirks(launch.agent, self.runtime)
        return bool(await client.quirks.process_variables(self._cwd))

    async def _refuse_if_variables_are_lost(self, child: ChildProcess) -> None:
        """Refuse an agent that only variables make ask, unless they have arrived. Unlike a mode, none is confirmed."""
        known = self.launch.known
        names = self.launch.required_variables
        if known and names and not await child.tree.got_variables():
            raise UserFacingError(Phrase.VARIABLES_LOST, product=plain(known.title), names=listed(names))

    async def _warn_if_unseen(self, child: ChildProcess) -> None:
        if not await child.tree.look():
            fix = "Have its launcher pass $SIDEKICKS_EXEC_FLAGS, and set runAs to the user that it enters as."
            log.warning("an agent cannot be seen inside, so a stop only closes its stdin", fix=fix)

    async def _watch(self, child: ChildProcess, client: AgentClient) -> None:
        await first_of(child.exited.wait, client.connection.main_loop)
        # One of the two follows the other closely, unless a tool holds the pipe or the agent only closed it.
        with anyio.move_on_after(0.5):
            await client.connection.main_loop()
            await child.exited.wait()
        words = child.last_words(self._mask)
        stderr = code_block(words) if words else ""
        if client.transport.overflowed:
            self._fail(UserFacingError(Phrase.LINE_TOO_LONG))
        elif child.status is None:
            self._fail(UserFacingError(Phrase.HUNG_UP, stderr=stderr))
        elif child.status < 0:
            self._fail(UserFacingError(Phrase.KILLED, signal=-child.status, stderr=stderr))
        else:
            self._fail(UserFacingError(Phrase.EXITED, status=child.status, stderr=stderr))

    def _fail(self, failure: UserFacingError) -> None:
        log.warning("agent failed", agent=self.launch.agent.name, reason=str(failure))
        self.failure = failure
        self._on_failure()
        for event in (self._settled, self._over, self._stop):
            event.set()
