"""Runs the demo, and leaves nothing running."""

import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

import anyio

from sidekicks_bridge.chat.demo import DemoChat, DemoError, DemoMessage
from sidekicks_bridge.config.platforms import installed_platforms
from sidekicks_bridge.config.resolved import Config
from sidekicks_bridge.confinement.backends import ConfinementUnavailable, choose_backend
from sidekicks_bridge.demo.files import CHANNEL, SHELL, STATE, agents_for, write_files
from sidekicks_bridge.demo.logins import prepare_logins
from sidekicks_bridge.runtimes.local import LocalRuntime

_EXAMPLE_COMMAND = 'for n in 1 2 3; do echo "step $n"; sleep 0.3; done'


async def run_demo(user_config: Config | None, login: str | None) -> None:
    """Run the demo until the person quits. `login` names an agent to sign in first."""
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async with anyio.create_task_group() as tasks:

            async def stop_on_signal() -> None:
                await anext(signals)
                tasks.cancel_scope.cancel()

            tasks.start_soon(stop_on_signal)
            with TemporaryDirectory(prefix="sidekicks-demo-") as folder:
                await _run(Path(folder), user_config, login)
            tasks.cancel_scope.cancel()


async def _run(folder: Path, user_config: Config | None, login: str | None) -> None:
    demos = ((entry.name, entry.load().demo) for entry in installed_platforms())
    name, start = next((name, demo) for name, demo in demos if demo)
    (folder / "scratch").mkdir()
    agents = agents_for(folder / "scratch", user_config)
    can_confine, confinement = await _try_confinement()
    print("Starting a private chat server on this machine…", flush=True)
    async with resolve_name(start)(folder / "server", CHANNEL) as chat:
        config = write_files(folder, agents, {name: chat.settings}, user_config, can_confine=can_confine)
        notes = [confinement, *await prepare_logins(config, folder / STATE, user_config, login)]
        async with _running_bridge(config):
            await _talk(chat, [agent["name"] for agent in agents], notes)


async def _try_confinement() -> tuple[bool, str]:
    """Return whether agents can be confined on this machine, and what to tell the person about it."""
    try:
        backend = await choose_backend(LocalRuntime(os.environ, {}))
    except ConfinementUnavailable as error:
        return False, f"The demo runs its agents UNCONFINED: they can reach all that you can. {error}"
    return True, f"Agents are confined by {backend.name}: they see the system and their room's work, and not your home."


async def _talk(chat: DemoChat, names: list[str], notes: list[str]) -> None:
    mentions = " ".join(f"@{name}" for name in names)
    print(f"Agents: {mentions}", *notes, f"For a client of your own: {chat.login}", sep="\n", flush=True)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from sidekicks_bridge.demo.terminal import TerminalChat  # Part of the `demo` extra.

        await TerminalChat(chat, names, notes).run()
    else:
        await _run_example(chat)


@asynccontextmanager
async def _running_bridge(config: Path) -> AsyncIterator[None]:
    """Run the real bridge in a process of its own, and enter once it is ready."""
    log = config.with_name("bridge.log")
    with log.open("wb") as output:
        # -P keeps a file in the current folder, such as a project's secrets.py, from standing in for a module.
        command = [sys.executable, "-P", "-m", "sidekicks_bridge", "run", "-c", str(config)]
        process = await anyio.open_process(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    try:
        with anyio.move_on_after(60):
            while process.returncode is None and '"ready"' not in log.read_text():  # noqa: ASYNC110
                await anyio.sleep(0.05)
        if '"ready"' not in log.read_text():
            raise DemoError(f"The bridge did not start:\n{log.read_text()}")
        yield
    finally:
        with anyio.CancelScope(shield=True):
            if process.returncode is None:
                process.terminate()
            await process.wait()


async def _run_example(chat: DemoChat) -> None:
    """Show one exchange with `@shell`, for when there is no terminal to type in."""
    with anyio.move_on_after(60):
        root = await chat.say(f"@{SHELL} {_EXAMPLE_COMMAND}", None)
        asked = await _until_said(chat, "`!approve`")
        print("", *map(_format_message, asked), sep="\n", flush=True)
        await chat.say("!approve", root)
        answered = await _until_said(chat, "Exit status 0.\n\n🔧 1")  # The summary ends the reply.
        print(*map(_format_message, answered[len(asked) :]), sep="\n")
        return
    raise DemoError("\n".join(["@shell did not finish its reply.", *map(_format_message, chat.lines())]))


async def _until_said(chat: DemoChat, words: str) -> Sequence[DemoMessage]:
    while not any(words in line.text for line in chat.lines()):
        await chat.changed()
    return chat.lines()


def _format_message(line: DemoMessage) -> str:
    who = "you" if line.mine else line.agent or "bridge"
    return "\n".join(f"{who if not n else '':>7} │ {text}" for n, text in enumerate(line.text.splitlines())) + "\n"
