"""Orders events that are handled concurrently."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import anyio


@dataclass(eq=False, slots=True)
class LanePlace:
    """One event's place behind those that must be handled before it."""

    names: tuple[Hashable, ...]
    ahead: list["LanePlace"]
    done: anyio.Event = field(default_factory=anyio.Event)

    @property
    def must_wait(self) -> bool:
        return not all(place.done.is_set() for place in self.ahead)

    async def wait(self) -> None:
        for place in self.ahead:
            if not place.done.is_set():
                await place.done.wait()
        self.ahead = []


class EventLanes:
    """Events in one lane are handled in order. An event may also wait for all earlier ones that have some tag."""

    def __init__(self) -> None:
        self._places: dict[Hashable, dict[LanePlace, None]] = {}

    def join(self, lane: Hashable, tags: Iterable[Hashable] = (), behind: Iterable[Hashable] = ()) -> LanePlace:
        """Take the last place in the lane. Call this in the order of arrival."""
        ahead = [place for tag in behind for place in self._places.get(tag, ())]
        if lane in self._places:
            ahead.append(next(reversed(self._places[lane])))
        place = LanePlace(tuple({lane, *tags}), ahead)
        for name in place.names:
            self._places.setdefault(name, {})[place] = None
        return place

    @contextmanager
    def holding(self, place: LanePlace) -> Iterator[None]:
        """Let those behind the place go on when the block ends."""
        try:
            yield
        finally:
            place.done.set()
            for name in place.names:
                del self._places[name][place]
                if not self._places[name]:
                    del self._places[name]
