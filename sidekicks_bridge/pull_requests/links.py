"""Links to a forge's pages, in Markdown. Pure."""

from urllib.parse import quote

from sidekicks_bridge.store.pull_requests import PullRequestRow


def link(label: str, url: str) -> str:
    """`label` is Markdown. A URL comes from the forge or from CI, so only a web address becomes a link."""
    if not url.startswith(("https://", "http://")) or len(url) > 500:
        return label
    return f"[{label}]({quote(url, safe=':/?#@!&+,;=%', errors='replace')})"


def link_to(row: PullRequestRow) -> str:
    return link(f"#{row.number}", row.url)
