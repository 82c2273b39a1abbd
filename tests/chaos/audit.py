"""Judges a run by what the chat shows and by what the agents logged, never by the bridge's own state."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.support.waiting import alive

EXPLANATIONS = {
    "Interrupted: the bridge stopped": "interrupted",
    "ended by signal 9": "agent killed",
    "nobody answered the request": "request unanswered",
    "turns are already waiting": "thread full",
}
UNFINISHED = ("⏳", "Working…", "Answer with")


@dataclass
class Mention:
    team: object
    agent: str
    thread: str
    mark: str
    words: int
    text: str


class Audit:
    def __init__(self, mentions):
        self.mentions, self.outcomes, self.problems = mentions, Counter(), []
        threads = defaultdict(list)
        for mention in mentions:
            threads[mention.team, mention.thread].append(mention)
        for (team, thread), asked in threads.items():
            self._check_thread(f"{team.platform} {' '.join(m.mark for m in asked)}", asked, team.texts(thread))
        if self.outcomes["whole"] < len(mentions) / 2:
            self.problems.append("Most mentions were explained rather than answered")

    def _check_thread(self, name, asked, texts):
        endings = [ending for text in texts if (ending := _ending(text))]
        self.outcomes.update(endings)
        problems = [f"{len(asked)} mentions, but {endings}"] if len(endings) != len(asked) else []
        problems += [f"left at {mark!r}" for mark in UNFINISHED if any(mark in text for text in texts)]
        order = []
        for mention in asked:
            said = re.findall(rf"\b{mention.mark}\.(\d+) ", " ".join(f"{text} " for text in texts))
            ended = sum(f"END.{mention.mark}" in text.split() for text in texts)
            # An interrupted reply may stop inside its last number.
            expected = [str(number) for number in range(mention.words if ended else len(said))]
            if ended > 1 or said[:-1] != expected[:-1] or (ended and said != expected):
                problems.append(f"{mention.mark} is doubled, out of order or has a hole")
            order += [next(n for n, text in enumerate(texts) if f"{mention.mark}.0 " in f"{text} ")] if said else []
        if order != sorted(order):
            problems.append("answered out of order")
        if problems:
            self.problems.append(f"{name}: {'; '.join(problems)}: {[text[-120:] for text in texts]}")

    def check_processes(self, bridge, log):
        prompts = Counter(event["message"] for event in bridge.events("prompt"))
        self.problems += [f"{mention.mark} ran twice" for mention in self.mentions if prompts[mention.text] > 1]
        self.problems += [f"Agent {event['pid']} was over the cap" for event in bridge.events("over the cap")]
        starts = bridge.events("started")
        pids = [event["pid"] for event in starts] + [event["child"] for event in bridge.events("spawned")]
        self.problems += [f"Process {pid} is left" for pid in pids if alive(pid)]
        if (ran := len((bridge.folder / "work" / "after").read_text())) < len(starts):
            self.problems.append(f"afterStop ran {ran} times for {len(starts)} processes")
        self.problems += [line[:2000] for line in log.splitlines() if "Traceback" in line]


def _ending(text):
    explained = next((name for words, name in EXPLANATIONS.items() if words in text), None)
    return explained or ("whole" if "END.m" in text else None)
