"""One bridge on both platforms, with people who keep asking and a world that keeps failing."""

import asyncio
import os
import signal
from collections import Counter
from contextlib import AsyncExitStack, suppress
from random import Random

from tests.chaos.audit import Audit, Mention
from tests.support.bridge import Bridge, script
from tests.support.faults import faults_for
from tests.support.matrix import MatrixTeam
from tests.support.slack import SlackTeam
from tests.support.waiting import alive, host_pid, until

AGENTS, CAP = ("a", "b", "c"), 2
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
}
DATABASE_FAULTS = {"restart_database": 10, "crash_database": 12, "end_database_session": 8}


class Run:
    def __init__(self, synapse, postgres, folder, random, encrypted):
        self.synapse, self.postgres, self.folder, self.encrypted = synapse, postgres, folder, encrypted
        # One for each side, so that the seed decides both sequences however they interleave.
        self.people, self.fate = Random(random.random()), Random(random.random())
        self.faults, self.mentions, self.log = Counter(), [], ""

    async def play(self, mentions, faults):
        async with AsyncExitStack() as stack:
            self.teams = [MatrixTeam(self.synapse), SlackTeam()]
            for team in self.teams:
                stack.push_async_callback(team.close)
            await self.teams[0].open(**{"encrypted": True} if self.encrypted else {})
            await self.teams[1].open()
            self.teams[1].fake.page_size = 100
            self.servers = [await faults_for(team, stack) for team in self.teams]
            agent = {"options": {"places": CAP}, "afterStop": ["sh", "-c", "echo >> after"]}
            self.bridge = Bridge(
                self.folder,
                *self.teams,
                agents=dict.fromkeys(AGENTS, agent),
                limits={"maxRunningAgents": CAP, "stopIdleAgentsAfter": "2s"},
                approvalTimeout="1s",
                **{"database": self.postgres.new_database()} if self.postgres else {},
            )
            stack.push_async_callback(self.bridge.stop)
            await self.bridge.start()
            for team in self.teams:
                await team.say("hello", by="bob")
            for number in range(faults):
                due = mentions * (number + 1) // faults - len(self.mentions)
                await asyncio.gather(self._ask(due), self._strike())
            return await self._audit()

    async def _ask(self, count):
        for _ in range(count):
            await asyncio.sleep(self.people.uniform(0, 0.5))
            await self._mention()

    async def _mention(self):
        people, mark = self.people, f"m{len(self.mentions)}"
        words = people.choices([3, 40, 5000], [60, 36, 4])[0]
        steps = [["count", mark, words, max(7, words // 3), people.choice([0, 0.01, 0.03])]]
        if people.random() < 0.05:
            steps.insert(0, ["spawn", "exec sleep 600", {"with": {"start_new_session": True}}])
        if people.random() < 0.03:
            steps += [["ask", "ls"], ["gate", "never"]]
        text = script(*steps, ["say", f"END.{mark}"])
        if self.mentions and people.random() < 0.3:
            earlier = people.choice(self.mentions[-30:])
            team, agent, thread = earlier.team, earlier.agent, earlier.thread
        else:
            team, agent, thread = people.choice(self.teams), people.choices(AGENTS, [6, 3, 1])[0], None
        sent = await team.say(f"@{agent} {text}", thread, by=people.choice(["ana", "bob"]))
        self.mentions.append(Mention(team, agent, thread or sent, mark, words, text))

    async def _strike(self):
        """Then waits for the bridge, so that the next fault finds work under way."""
        faults = FAULTS | (DATABASE_FAULTS if self.postgres else {})
        name = self.fate.choices(list(faults), list(faults.values()))[0]
        await asyncio.sleep(self.fate.uniform(0.5, 2))
        await getattr(self, f"_{name}")()
        self.faults[name.replace("_", " ")] += 1

    async def _end_bridge(self, how):
        assert self.bridge.process.poll() is None, f"The bridge ended by itself:\n{self.bridge.log}"
        await self.bridge.stop(how)
        self.log += self.bridge.log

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
        for _ in range(180):
            if not Audit(self.mentions).problems:
                break
            await asyncio.sleep(1)
        for server in self.servers:
            server.clear()
        await self._stop_bridge()  # What a further start would say again must show.
        for team in self.teams:
            await team.settle("a")
        await self._end_bridge(signal.SIGTERM)
        audit = Audit(self.mentions)
        audit.check_processes(self.bridge, self.log)
        return audit
