"""Renders the status page: one document, whose policy lets nothing run or load but its own script and styles."""

import time
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from sidekicks_bridge.config.sidekicks import UiSettings
from sidekicks_bridge.status.chart import lay_out, totals
from sidekicks_bridge.status.snapshot import StatusSnapshot
from sidekicks_bridge.status.translations import PageTranslator


class StatusPage:
    """The page's template, and the Content-Security-Policy that goes with it."""

    def __init__(self) -> None:
        html, style, script = (
            files(__package__).joinpath(f"page.{end}").read_text("utf-8") for end in ("html", "css", "js")
        )
        templates = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        self._template = templates.from_string(html, {"style": style, "script": script})
        self.policy = (
            f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; connect-src 'self'; "
            "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        )

    def render(self, now: StatusSnapshot, ui: UiSettings) -> str:
        return self._template.render(
            now=now,
            ui=ui,
            say=PageTranslator(ui.language),
            chart=lay_out(now.usage),
            costs=totals(now.usage)[1],
            clock=time.strftime("%H:%M:%S", time.gmtime(now.at)),
        )


def _digest(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"
