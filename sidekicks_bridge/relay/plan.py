"""Turns an agent's plan into what the chat shows of it. Pure."""

from sidekicks_bridge.agents.updates import PlanProgress
from sidekicks_bridge.chat.markdown import shorten, well_formed
from sidekicks_bridge.chat.outgoing import Plan, PlanStep
from sidekicks_bridge.masking import Masker

MAX_STEPS = 40
_LONGEST_STEP = 100
_LONGEST_IN_TITLE = 80


def plan_title(progress: PlanProgress, mask: Masker) -> str:
    """Return the count of finished steps, and the step in progress, as plain text."""
    current = _one_line(progress.current, mask, _LONGEST_IN_TITLE)
    return f"📋 {progress.done}/{len(progress.steps)} {current}".rstrip()


def shown_plan(progress: PlanProgress, mask: Masker) -> Plan:
    """Return the plan to post. Of a long one, that is the steps around the first that is not finished."""
    steps = progress.steps
    first_open = next((place for place, step in enumerate(steps) if step.state != "completed"), len(steps))
    start = max(0, min(first_open - MAX_STEPS // 4, len(steps) - MAX_STEPS))
    shown = (
        PlanStep(_one_line(step.text, mask, _LONGEST_STEP) or "…", step.state)
        for step in steps[start : start + MAX_STEPS]
    )
    return Plan(plan_title(progress, mask), tuple(shown))


def _one_line(text: str, mask: Masker, limit: int) -> str:
    return shorten(" ".join(mask(well_formed(text)).split()), limit)
