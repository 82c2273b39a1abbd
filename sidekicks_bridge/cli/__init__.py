"""The `sidekicks-bridge` program: one file a command, each imported only when it is called."""

import gc
import io
import sys

from cyclopts import App


def main() -> None:
    # Imports make many objects and no garbage; the default spends a fifth of the start on them.
    gc.set_threshold(50_000)
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may not have every character of a name or a path.
        sys.stdout.reconfigure(errors="backslashreplace")
    app = App(name="sidekicks-bridge", help="Mention AI agents in team chat.")
    for command, summary in {
        "agents": "List configured, installed and installable agents.",
        "attach": "Open a thread's session in the agent's own terminal program.",
        "audit": "Show who asked, approved, denied and changed what.",
        "backup": "Copy the state, while the bridge runs.",
        "check": "Validate the configuration, offline.",
        "demo": "Try the bridge on a private chat server. Needs no account or key.",
        "doctor": "Try tokens, rooms and agents, and say how to fix what fails.",
        "import_": "Add Shell:B or LibreFang agents to the configuration.",
        "init": "Find agents, ask for the chat platform, and write the configuration.",
        "login": "Sign an agent in with a subscription, for all its rooms.",
        "registration": "Print the Matrix application service's file.",
        "reset_identity": "Replace the bot's Matrix signing identity.",
        "run": "Serve, until SIGTERM or Ctrl-C. SIGHUP reloads the configuration.",
        "status": "Show what the running bridge is doing.",
        "usage": "Show turns and reported cost.",
    }.items():
        app.command(f"{__name__}.{command}:{command}", name=command.strip("_").replace("_", "-"), help=summary)
    app()
