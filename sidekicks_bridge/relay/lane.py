"""The order in which one thread's posts go out."""

from dataclasses import dataclass, field
from math import inf

from sidekicks_bridge.chat.retry import backoff
from sidekicks_bridge.relay.pacer import Priority
from sidekicks_bridge.relay.post import Post


@dataclass(slots=True)
class PostLane:
    """A thread's unfinished posts, oldest first. One call at a time keeps its messages in order."""

    posts: list[Post] = field(default_factory=list)
    busy: bool = False
    failures: int = 0
    failing_since: float = inf
    not_before: float = -inf
    is_explained: bool = False
    """The thread has been told, or is being told, that its call keeps failing."""

    def needs(self, now: float) -> list[tuple[Priority, float, Post]]:
        """Return the priority, due time and post of each call that may be made next.

        A call of unknown outcome is settled first. Essential ones go in order, at the pace of the most urgent.
        """
        needs = [(*need, post) for post in self.posts if (need := post.need(now))]
        essential = [need for need in needs if need[0].essential]
        if essential:
            _, due, post = min(essential, key=lambda need: need[2].draft.call is None)
            return [(min(need[0] for need in essential), due, post)]
        spare = [need for need in needs if need[0] is Priority.SPARE]
        others = [need for need in needs if need[0] is not Priority.SPARE]
        return [min(group, key=lambda need: need[1]) for group in (others, spare) if group]

    def back_off(self, call_began: float, now: float, longest: float) -> None:
        self.failing_since = min(self.failing_since, call_began)
        self.not_before = now + backoff(self.failures, longest=longest)
        self.failures += 1

    def reset_failures(self) -> None:
        self.failures = 0
        self.failing_since = inf
        self.not_before = -inf
        self.is_explained = False
