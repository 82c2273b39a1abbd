"""Judges a run by what the chat shows and by what the agents logged, never by the bridge's own state."""

import re
from collections import Counter, defaultdict

from tests.support.waiting import alive

EXPLANATIONS = {
    "Interrupted: the bridge stopped": "interrupted",
    "ended by signal 9": "agent killed",
    "nobody answered the request": "request unanswered",
    "turns are already waiting": "thread full",
    "Stopped by": "stopped",
    "No space left": "disk full",
    "couldn't write": "disk full",  # As git says it of a branch.
    "this message is more than 1 h old": "clock stepped",
    "Make exactly the same call again": "approved late",
}
UNFINISHED = ("⏳", "Working…", r"(?<!still open\. )Answer with")
QUOTATION = re.compile(r"^> .*| has finished: .*", re.MULTILINE)
"""A request repeats some of the reply, and so does the line that notifies its requester."""


async def audit_chat(mentions):
    audit, threads = Audit(mentions), defaultdict(list)
    for mention in mentions:
        threads[mention.team, mention.thread].append(mention)
    for (team, thread), asked in threads.items():
        await audit.check_thread(team, thread, asked)
    if audit.outcomes["whole"] < len(mentions) / 2:
        audit.problems.append("Most mentions were explained rather than answered")
    return audit


class Audit:
    def __init__(self, mentions):
        self.mentions, self.outcomes, self.problems = mentions, Counter(), []
        self._kept = []
        """For each thread, the files that its agent said it had made."""

    async def check_thread(self, team, thread, asked):
        name, replies = f"{team.platform} {' '.join(mention.mark for mention in asked)}", team.replies(thread)
        texts = [QUOTATION.sub("", said.text) for said in replies]
        endings = [ending for text in texts if (ending := _ending(text))]
        self.outcomes.update(endings)
        turns = len(asked) + sum("Approved by" in said.versions[0][1] for said in replies)  # A late approval adds one.
        problems = [f"{turns} turns, but {endings}"] if len(endings) != turns else []
        problems += await _check_files(team, thread, " ".join(texts), are_all_whole=set(endings) == {"whole"})
        self._kept.append(re.findall(r"KEPT\.(m\d+)\s", " ".join(texts)))
        problems += [f"left at {mark!r}" for mark in UNFINISHED if any(re.search(mark, text) for text in texts)]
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

    def check_worktrees(self, state):
        folders = {file.name.removeprefix("kept-"): file.parent for file in state.glob("rooms/**/kept-m*")}
        places = [{folders.get(mark) for mark in marks} for marks in self._kept if marks]
        self.problems += [f"A thread's work is in {each}" for each in places if len(each) != 1 or None in each]
        if len(set().union(*places)) < len(places):
            self.problems.append("Two threads shared a worktree")

    def check_processes(self, bridge, log):
        prompts = Counter(event["message"] for event in bridge.events("prompt"))
        self.problems += [f"{mention.mark} ran twice" for mention in self.mentions if prompts[mention.text] > 1]
        self.problems += [f"Agent {event['pid']} was over the cap" for event in bridge.events("over the cap")]
        ran = [event["line"] for event in bridge.events("command", ran=True)]
        self.problems += [f"`{line}` ran, and nobody approved it" for line in ran if line.startswith("rm ")]
        starts = bridge.events("started")
        pids = [event["pid"] for event in starts] + [event["child"] for event in bridge.events("spawned")]
        self.problems += [f"Process {pid} is left" for pid in pids if alive(pid)]
        if (stops := len((bridge.folder / "after").read_text())) < len(starts):
            self.problems.append(f"afterStop ran {stops} times for {len(starts)} processes")
        self.problems += [line[:2000] for line in log.splitlines() if "Traceback" in line]


async def _check_files(team, thread, said, are_all_whole):
    made = re.findall(r"FILE\.(m\d+)\s", said)
    posted = Counter(name for name, _ in await team.uploads(thread)) if made else Counter()
    must_arrive = made if are_all_whole and "has no room for it" not in said else []
    doubled = [f"{name} is posted twice" for name, count in posted.items() if count > 1]
    return doubled + [f"{mark}.txt is missing" for mark in must_arrive if f"{mark}.txt" not in posted]


def _ending(text):
    explained = next((name for words, name in EXPLANATIONS.items() if words in text), None)
    return explained or ("whole" if "END.m" in text else None)
