"""Looks for input whose time grows faster than its length."""

import time

_SHORT, _LONG = 8_000, 64_000
"""The second is about the most that one chat message holds."""
_NOTICEABLE = 0.05
_SLACK = 3
"""Eight times the input may take three times eight as long. Quadratic time takes 64."""


def steep_input(target, random):
    """Tries a few pieces, repeated, between a few others. Says what it was if it is too slow."""
    head, unit, tail = ("".join(random.choices(target.pieces, k=random.randint(least, 3))) for least in (0, 1, 0))

    def seconds(size):
        text = head + unit * (size // len(unit)) + tail
        start = time.process_time()
        target.run(text)
        return time.process_time() - start

    for attempt in range(3):  # Another length each time, in case results are cached.
        short, long = seconds(_SHORT + attempt * len(unit)), seconds(_LONG + attempt * len(unit))
        if long < _NOTICEABLE or long < short * _SLACK * _LONG / _SHORT:
            return None
    return f"{head!r} + {unit!r} * n + {tail!r}: {short:.3f} s for {_SHORT} characters, {long:.3f} s for {_LONG}"
