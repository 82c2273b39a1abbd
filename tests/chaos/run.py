"""One bridge on both platforms, with people who keep asking and a world that keeps failing."""

import asyncio
import os
import shutil
import signal
from collections import Counter
from contextlib import AsyncExitStack, suppress
from random import Random

import psutil

from tests.chaos.audit import audit_chat
from tests.chaos.traffic import AGENTS, IN_WORKTREES, People
from tests.support.bridge import Bridge, make_repository
from tests.support.clock import HOUR, WallClock
from tests.support.faults import faults_for
from tests.support.matrix import PASSWORD, MatrixTeam
from tests.support.slack import SlackTeam
from tests.support.small_disk import small_disk
from tests.support.waiting import alive, host_pid, until

CAP = 2
PATIENCE = 90
"""For how many seconds the chat may stand still, with something missing, before that counts as a problem."""
FAULTS = {
    "kill_bridge": 20,
    "kill_bridge_while_it_starts": 8,
    "stop_bridge": 5,
    "kill_agent": 15,
    "restart_synapse": 5,
    "outage": 10,
    "drop_connections": 10,
    "rate_limit": 9,
    "server_errors": 9,
    "lose_answers": 9,
    "failing_uploads": 5,
    "forbid_posting": 5,
    "full_disk": 5,
    "step_clock": 4,
    "sleep": 4,
    "refresh_socket": 4,
}
DATABASE_FAULTS = {"restart_database": 10, "crash_database": 12, "end_database_session": 8}


class Run:
    def __init__(self, synapse, postgres, folder, random, encrypted):
        self.synapse, self.postgres, self.folder, self.encrypted = synapse, postgres, folder, encrypted
        # One for each side, so that the seed decides both sequences however they interleave.
        self.whims, self.fate = Random(random.random()), Random(random.random())
        self.faults, self.log = Counter(), ""

    async def play(self, mentions, faults):
        async with AsyncExitStack() as stack:
            self.teams = [MatrixTeam(self.synapse), SlackTeam()]
            for team in self.teams:
                stack.push_async_callback(team.close)
            await self.teams[0].open(**{"encrypted": True} if self.encrypted else {})
            await self.teams[1].open()
            self.teams[1].fake.page_size = 100
            self.servers = [await faults_for(team, stack) for team in self.teams]
            self.disk = stack.enter_context(small_disk(self.folder / "state", megabytes=256))
            self.bridge = self._configure()
            self.clock = WallClock(self.bridge)
            self.people = People(self.teams, self.whims, self.bridge.script_folder / "table.md")
            stack.push_async_callback(self._stop_at_once)
            await self.bridge.start()
            for team in self.teams:
                for name in ("bob", "boss"):
                    await team.say("hello", by=name)
            stack.callback(asyncio.create_task(self.people.answer()).cancel)
            for number in range(faults):
                due = mentions * (number + 1) // faults - len(self.people.mentions)
                await asyncio.gather(self.people.ask(due), self._strike())
                if number == faults // 2 and not self.postgres:
                    self._take_snapshot()
            return await self._audit()

    def _configure(self):
        """Each agent has one process for both rooms to take turns in, so that the cap on agents can be counted."""
        agent = {"options": {"places": CAP}, "afterStop": ["sh", "-c", f"echo >> {self.folder}/after"]}
        agents = {name: dict(agent) for name in AGENTS}
        settings = {name: {"maxProcesses": 1} for name in AGENTS}
        agents[IN_WORKTREES]["workspace"] = "repository"
        settings[IN_WORKTREES] |= {"isolation": "worktree", "setup": ["touch", "ready"]}
        make_repository(self.folder / "repository")
        return Bridge(
            self.folder,
            *self.teams,
            agents=agents,
            per_agent=settings,
            limits={"maxRunningAgents": CAP, "stopIdleAgentsAfter": "2s"},
            approvalTimeout="2s",
            drainTimeout="1h",
            **{"database": self.postgres.new_database()} if self.postgres else {},
        )

    async def _strike(self):
        """Then waits for the bridge, so that the next fault finds work under way."""
        faults = FAULTS | (DATABASE_FAULTS if self.postgres else {})
        name = self.fate.choices(list(faults), list(faults.values()))[0]
        await asyncio.sleep(self.fate.uniform(0.5, 2))
        await getattr(self, f"_{name}")()
        self.faults[name.replace("_", " ")] += 1

    async def _end_bridge(self, how):
        assert self.bridge.process.poll() is None, f"The bridge ended by itself:\n{self.bridge.log}"
        await (self._stop_at_once() if how == signal.SIGTERM else self.bridge.stop(how))
        self.log += self.bridge.log

    async def _stop_at_once(self):
        """A first signal begins the long drain, and a second one ends it."""
        process = self.bridge.process
        if process.poll() is None:
            process.terminate()
            await until(lambda: self.bridge.logged("stopping") or process.poll() is not None, lambda: self.bridge.log)
            with suppress(AssertionError):
                await until(lambda: process.poll() is not None, limit=1)
            await self.bridge.stop()

    async def _kill_bridge(self):
        await self._end_bridge(signal.SIGKILL)
        await self.bridge.start()

    async def _kill_bridge_while_it_starts(self):
        await self._end_bridge(signal.SIGKILL)
        self.bridge.launch()
        await asyncio.sleep(self.fate.uniform(0.9, 2))
        await self._kill_bridge()

    async def _stop_bridge(self):
        await self._end_bridge(signal.SIGTERM)
        assert self.bridge.process.returncode == 0, self.bridge.log
        await self.bridge.start()

    async def _kill_agent(self):
        with suppress(TimeoutError):
            async with asyncio.timeout(10):
                while not (pids := [e["pid"] for e in self.bridge.events("started")[-CAP:] if alive(e["pid"])]):
                    await asyncio.sleep(0.02)
                if pid := host_pid(pids[-1]):
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)

    async def _restart_synapse(self):
        self.synapse.stop()
        self.synapse.start()
        await self.synapse.ready()

    async def _restart_database(self, crash=False):
        reconnections = len(self.bridge.logged("the bridge goes on"))
        await asyncio.to_thread(self.postgres.stop, crash)
        await asyncio.to_thread(self.postgres.start)
        await self._await_reconnection(reconnections)

    async def _crash_database(self):
        await self._restart_database(crash=True)

    async def _end_database_session(self):
        reconnections = len(self.bridge.logged("the bridge goes on"))
        self.postgres.end_session(self.bridge.settings["database"])
        await self._await_reconnection(reconnections)

    async def _await_reconnection(self, before):
        await until(lambda: len(self.bridge.logged("the bridge goes on")) > before, lambda: self.bridge.log)

    async def _outage(self):
        server = self.fate.choice(self.servers)
        server.set_down(True)
        await asyncio.sleep(self.fate.uniform(0.3, 2))
        server.set_down(False)

    async def _failing_uploads(self):
        for server in self.servers:
            server.fail("upload", "error", self.fate.choice([2, 10]))

    async def _forbid_posting(self):
        team = self.fate.choice(self.teams)
        await team.forbid_posting()
        await asyncio.sleep(self.fate.uniform(0.5, 3))
        await team.allow_posting()

    async def _full_disk(self):
        await asyncio.to_thread(self.disk.fill)
        await asyncio.sleep(self.fate.uniform(0.5, 2))
        self.disk.make_room()
        await until(
            lambda: len(self.bridge.logged("the bridge goes on")) >= len(self.bridge.logged("the bridge is paused"))
        )

    async def _step_clock(self):
        self.clock.step(2 * HOUR if self.clock.offset else -2 * HOUR)

    async def _sleep(self):
        self.bridge.process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(self.fate.uniform(1, 3))
        self.bridge.process.send_signal(signal.SIGCONT)

    async def _refresh_socket(self):
        self.teams[1].fake.disconnect()

    def _take_snapshot(self):
        """Of the bridge's own files. A room's folder could not be copied at one instant while its agent runs."""
        process = psutil.Process(self.bridge.process.pid)
        process.suspend()
        try:
            while process.status() != psutil.STATUS_STOPPED:
                pass
            own = shutil.ignore_patterns("*.sock", "wake", "rooms")
            shutil.copytree(self.disk.folder, self.folder / "snapshot", symlinks=True, ignore=own)
        finally:
            process.resume()

    async def _put_snapshot_back(self):
        for old in self.disk.folder.iterdir():
            if old.name != "rooms":
                shutil.rmtree(old) if old.is_dir() else old.unlink()
        shutil.copytree(self.folder / "snapshot", self.disk.folder, dirs_exist_ok=True)
        matrix = self.bridge.settings["matrix"]
        del matrix["accessToken"]  # Its device's keys have gone back in time, so it needs a new one.
        matrix["password"] = PASSWORD
        await self.bridge.start()
        self.teams[0].look_again()
        for team in self.teams:
            await team.settle("a")
        await self._end_bridge(signal.SIGTERM)
        self.faults["snapshot put back"] += 1

    async def _drop_connections(self):
        for server in self.servers:
            server.drop_connections()

    async def _rate_limit(self):
        self._fail("limited")

    async def _server_errors(self):
        self._fail("error")

    async def _lose_answers(self):
        self._fail("apply_then_drop")

    def _fail(self, how):
        for server in self.servers:
            for operation in ("send", "edit", "read"):
                server.fail(operation, how, self.fate.randint(1, 3))

    async def _audit(self):
        mentions = self.people.mentions
        for server in self.servers:
            server.clear()
        problems, unchanged = None, 0
        while problems != [] and unchanged < PATIENCE:
            await asyncio.sleep(1)
            before, problems = problems, (await audit_chat(mentions)).problems
            unchanged = unchanged + 1 if problems == before else 0
        await self._stop_bridge()  # What a further start would say again must show.
        for team in self.teams:
            await team.settle("a")
        await self._end_bridge(signal.SIGTERM)
        audit = await audit_chat(mentions)
        audit.check_worktrees(self.disk.folder)
        if not self.postgres:
            await self._put_snapshot_back()
        audit.check_processes(self.bridge, self.log)
        return audit
