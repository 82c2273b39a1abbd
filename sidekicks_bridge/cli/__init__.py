"""The `sidekicks-bridge` program: one file a command, each imported only when it is called."""

import gc

from cyclopts import App


def main() -> None:
    gc.set_threshold(
        50_000
    )  # Imports make many objects and no garbage; the default spends a fifth of the start on them.
    app = App(name="sidekicks-bridge", help="Mention AI agents in team chat.")
    for command, summary in {
        "audit": "Show who asked, approved, denied and changed what.",
        "check": "Validate the configuration, offline.",
        "demo": "Try the bridge on a private chat server. Needs no account or key.",
        "reset_identity": "Replace the bot's Matrix signing identity.",
        "run": "Serve.",
        "usage": "Show turns and reported cost.",
    }.items():
        app.command(f"{__name__}.{command}:{command}", name=command.replace("_", "-"), help=summary)
    app()
