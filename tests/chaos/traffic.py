"""People who keep asking: for text, files, changes in a worktree, and commands that need their approval."""

import asyncio
from dataclasses import dataclass

from tests.support.bridge import script

AGENTS = ("a", "b", "c")
IN_WORKTREES = "b"
WIDE_TABLE = "|h" * 100 + "|\n" + "|-" * 100 + "|\n" + "x\n" * 2000


@dataclass
class Mention:
    team: object
    agent: str
    thread: str
    mark: str
    words: int
    text: str
    loops: bool


class People:
    def __init__(self, teams, random, table_file):
        self.teams, self.random, self.table_file = teams, random, table_file
        self.mentions = []
        table_file.write_text(f"{WIDE_TABLE}\n")

    async def ask(self, count):
        for _ in range(count):
            await asyncio.sleep(self.random.uniform(0, 0.5))
            await self._mention()

    async def answer(self):
        """Approves each `make`, also late, and stops each agent that loops. Runs until it is cancelled."""
        answered = set()
        while True:
            for mention in self.mentions[-200:]:
                team = mention.team
                for said in team.replies(mention.thread) if mention.loops or "make" in mention.text else ():
                    if "permission: `make" in said.text and said.id not in answered:
                        answered.add(said.id)
                        await _approve(team, said)
                    if mention.loops and f"{mention.mark}.0 " in said.text and mention.mark not in answered:
                        answered.add(mention.mark)
                        await team.say("!stop", mention.thread)
            await asyncio.sleep(0.3)

    async def _mention(self):
        random, mark = self.random, f"m{len(self.mentions)}"
        loops = random.random() < 0.02
        earlier = [mention for mention in self.mentions[-30:] if not mention.loops]
        if earlier and not loops and random.random() < 0.3:
            followed = random.choice(earlier)
            team, agent, thread = followed.team, followed.agent, followed.thread
        else:
            team, agent, thread = random.choice(self.teams), random.choices(AGENTS, [6, 3, 1])[0], None
        words = 20_000 if loops else random.choices([3, 40, 5000], [60, 36, 4])[0]
        text = script(*self._steps(mark, agent, words, loops), ["say", f"END.{mark}"])
        sent = await team.say(f"@{agent} {text}", thread, by=random.choice(["ana", "bob"]))
        self.mentions.append(Mention(team, agent, thread or sent, mark, words, text, loops))

    def _steps(self, mark, agent, words, loops):
        random = self.random
        if random.random() < 0.05:
            yield ["spawn", "exec sleep 600", {"with": {"start_new_session": True}}]
        if random.random() < 0.08:
            yield ["command", f"make {mark}", 0, "", True]
        if random.random() < 0.01:
            yield ["say_file", str(self.table_file), 100_000]
        if random.random() < 0.08:
            yield ["shell", f'echo {mark} > "$OUTBOX/{mark}.txt" && echo FILE.{mark}']
        if agent == IN_WORKTREES:
            yield ["shell", f"test -e ready && touch kept-{mark} && echo KEPT.{mark}"]
        yield ["count", mark, words, max(7, words // 3), random.choice([0, 0.01, 0.03])]
        if loops:
            yield ["gate", "never"]
        elif random.random() < 0.03:
            yield from (["command", f"rm {mark}", 0, "", True], ["gate", "never"])


async def _approve(team, card):
    if team.platform == "slack":
        await team.react(card.id, "👍", by="boss")
    else:  # An encrypted room takes no reaction.
        await team.say("!approve", by="boss", **{"m.relates_to": {"m.in_reply_to": {"event_id": card.id}}})
