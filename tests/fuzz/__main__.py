"""Gives each target SECONDS: two thirds for its rules, and a third in search of input that takes superlinear time."""

import argparse
import random
import sys
import time
import traceback

from hypothesis import HealthCheck, Phase, given, settings

from tests.fuzz import agents, masking, matrix, routing, slack, splitting
from tests.fuzz.growth import steep_input

TARGETS = {
    target.name: target for module in (routing, splitting, masking, slack, matrix, agents) for target in module.TARGETS
}
_BATCH = settings(
    max_examples=200,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    report_multiple_bugs=False,
    phases=[Phase.generate, Phase.shrink],
)


def fuzz(target, seconds):
    """Gives how many cases and how many long inputs passed, and raises for the first that does not."""
    cases, shapes, start = 0, 0, time.monotonic()

    @_BATCH
    @given(target.cases)
    def batch(case):
        nonlocal cases
        cases += 1
        target.check(case)

    while time.monotonic() < start + seconds * 2 / 3:
        batch()
    while time.monotonic() < start + seconds:
        shapes += 1
        steep = steep_input(target, random.Random())
        assert not steep, steep
    return cases, shapes


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("seconds", nargs="?", type=float, default=60)
    parser.add_argument("targets", nargs="*", help=", ".join(TARGETS))
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - TARGETS.keys():
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    failed = False
    for name in arguments.targets or TARGETS:
        try:
            print("{}: {} cases and {} long inputs passed".format(name, *fuzz(TARGETS[name], arguments.seconds)))
        except Exception:
            failed = True
            print(f"{name}: FAILED\n{traceback.format_exc(limit=-2)}")
        sys.stdout.flush()
    return failed


sys.exit(main())
