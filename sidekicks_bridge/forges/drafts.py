"""Marks a draft in a title, for the forges that have no other way. Pure."""

import re

from sidekicks_bridge.forges.port import PullRequestText

_PREFIX = re.compile(r"\A(?:(?:(?:draft|wip):|\[(?:draft|wip)\]|\(draft\))\s*)+", re.IGNORECASE)


def read_text(title: str, body: str | None, draft: bool) -> PullRequestText:
    return PullRequestText(_PREFIX.sub("", title), body or "", draft or bool(_PREFIX.match(title)))


def marked_title(text: PullRequestText, prefix: str) -> str:
    return f"{prefix}: {text.title}" if text.draft else text.title
