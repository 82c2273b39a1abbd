from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from sidekicks_bridge.supervisor.keys import ProcessKey
from sidekicks_bridge.supervisor.slots import AgentCapacity, QueuePosition, SlotScheduler, WaitReason

AGENTS = "abcd"


class World:
    """Carries out plans as the supervisor does, and checks every limit after each."""

    def __init__(self, cap, turns=2, idle=0, processes=2):
        self.slots = SlotScheduler(cap, idle, dict.fromkeys(AGENTS, AgentCapacity(turns, processes)))
        self.processes = processes
        self.cap, self.turns, self.now = cap, turns, 0
        self.alive, self.stopping, self.running, self.waiting, self.starts = set(), set(), [], {}, []

    def plan(self):
        self.now += 1
        plan = self.slots.plan(self.now)
        assert not self.alive & set(plan.start)
        self.alive |= set(plan.start)
        self.starts += plan.start
        counts = Counter(key.agent for key in self.alive)
        assert len(counts) <= self.cap
        assert max(counts.values(), default=0) <= self.processes
        self.running += plan.granted
        for ticket in plan.granted:
            assert ticket.key in self.alive - self.stopping
            assert sum(other.key.agent == ticket.key.agent and not other.paused for other in self.running) <= self.turns
        assert not {ticket.key for ticket in self.running} & set(plan.stop)
        self.stopping |= set(plan.stop)
        assert all(n == 1 for n in Counter(t.checkout for t in self.running if t.checkout).values())
        self.waiting = plan.waiting
        return plan

    def ask(self, agent, checkout=None, room=""):
        ticket = self.slots.request(ProcessKey(agent, room), checkout)
        self.plan()
        return ticket

    def finish(self, ticket):
        if ticket in self.running:
            self.running.remove(ticket)
        self.slots.release(ticket, self.now)
        self.plan()

    def end(self, agent, pause=0):
        self.alive.remove(agent)
        self.stopping.discard(agent)
        self.slots.ended(agent, self.now + pause)
        self.plan()

    def step(self):
        """The oldest thing under way comes to its end."""
        if self.stopping:
            self.end(min(self.stopping))
        elif self.running:
            self.finish(self.running[0])
        else:
            self.plan()


ACTIONS = st.tuples(
    st.sampled_from(["ask", "ask", "ask", "finish", "end", "crash", "pause", "cancel", "retire"]),
    st.builds(ProcessKey, st.sampled_from(AGENTS), st.sampled_from("xyz")),
    st.integers(0, 9),
)


@settings(max_examples=300)
@given(st.integers(1, 3), st.integers(1, 3), st.lists(ACTIONS, max_size=60))
def test_limits_hold_whatever_happens_and_every_turn_runs_in_the_end(cap, turns, actions):
    world = World(cap, turns, idle=20)
    for action, agent, n in actions:
        if action == "ask":
            world.ask(agent.agent, "repo" if n < 3 else None, agent.room)
        elif action == "finish" and world.running:
            world.finish(world.running[n % len(world.running)])
        elif action == "pause" and world.running:
            world.running[n % len(world.running)].paused = 1
        elif action == "cancel" and world.waiting:
            world.finish(list(world.waiting)[n % len(world.waiting)])
        elif action == "end" and agent in world.stopping:
            world.end(agent, pause=n)
        elif action == "crash" and agent in world.alive:
            world.slots.stopping(agent)
            world.stopping.add(agent)
            for ticket in world.running:
                ticket.paused |= ticket.key == agent  # They no longer work, but have not ended yet.
        elif action == "retire" and agent in world.alive:
            world.slots.retire(agent)
        world.plan()
    for _ in range(300):
        world.step()
    assert (world.waiting, world.running, world.alive) == ({}, [], set())


@given(st.integers(1, 3), st.lists(st.sampled_from("abc"), min_size=1, max_size=8), st.booleans())
def test_agents_that_are_always_busy_do_not_starve_another(cap, busy, shared):
    world, checkout = World(cap), "repo" if shared else None
    for agent in busy:
        world.ask(agent, checkout)
    patient = world.ask("d", checkout)
    for _ in range(4 * len(busy) + 2):
        if patient not in world.waiting:
            return
        for agent in busy:
            world.ask(agent, checkout)
        world.step()
    assert patient not in world.waiting


def test_the_longest_idle_agent_makes_way_and_no_other():
    world = World(cap=3)
    for agent in "abca":
        world.finish(world.ask(agent))
    ticket = world.ask("d")
    assert (world.stopping, world.waiting) == ({ProcessKey("b")}, {ticket: QueuePosition(WaitReason.SLOT, 1)})


def test_turns_that_waited_together_share_one_start():
    world = World(cap=1, turns=3)
    for agent in "cababab":
        world.ask(agent)
    while world.waiting:
        world.step()
    assert [key.agent for key in world.starts] == ["c", "a", "b"]


def test_an_agent_takes_turns_again_when_the_one_it_made_way_for_leaves():
    world = World(cap=1)
    world.ask("a")
    other, newer = world.ask("b"), world.ask("a")
    world.finish(other)
    assert newer in world.running


def test_an_idle_time_of_zero_never_stops_an_agent():
    world = World(cap=1, idle=0)
    world.finish(world.ask("a"))
    world.now = 10**9
    assert world.plan().stop == []


@given(st.integers(1, 3), st.integers(1, 3), st.lists(st.sampled_from("uvwx"), min_size=1, max_size=8))
def test_rooms_that_are_always_busy_do_not_starve_another(processes, turns, busy):
    world = World(cap=1, turns=turns, processes=processes)
    for room in busy:
        world.ask("a", room=room)
    patient = world.ask("a", room="quiet")
    for _ in range(4 * len(busy) + 2):
        if patient not in world.waiting:
            return
        for room in busy:
            world.ask("a", room=room)
        world.step()
    assert patient not in world.waiting


def test_an_agent_counts_once_and_its_longest_idle_process_makes_way_for_a_new_room():
    world = World(cap=1, processes=3)
    for room in "xyzx":
        world.finish(world.ask("a", room=room))
    ticket = world.ask("a", room="new")
    assert (world.stopping, world.waiting) == ({ProcessKey("a", "y")}, {ticket: QueuePosition(WaitReason.BUSY, 1)})


def test_no_process_starts_while_after_stop_runs():
    world = World(cap=1)
    world.finish(world.ask("a", room="x"))
    world.slots.stopping(ProcessKey("a", "x"))
    world.slots.closing("a")
    ticket = world.ask("a", room="y")
    assert ticket in world.waiting
    world.end(ProcessKey("a", "x"))
    assert ticket in world.running
