"""A full-screen chat: threads above, growing in place, and a line to type in below."""

import re
from collections.abc import Iterator
from functools import lru_cache

import anyio
from prompt_toolkit import ANSI, Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.data_structures import Point
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.widgets import TextArea
from rich.console import Console
from rich.markdown import Markdown

from sidekicks_bridge.chat.demo import DemoChat, DemoMessage
from sidekicks_bridge.chat.events import MessageId
from sidekicks_bridge.routing.commands import Verb

_KEYS = "Enter sends · Ctrl-N new thread · PgUp/PgDn scroll · Ctrl-C quits"
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class TerminalChat:
    """The demo's chat client, drawn with prompt_toolkit."""

    def __init__(self, chat: DemoChat, agents: list[str], notes: list[str]) -> None:
        self._chat = chat
        self._thread: MessageId | None = None
        self._scrolled = 0
        self._outgoing, self._to_send = anyio.create_memory_object_stream[str](100)
        mentions = " ".join(f"`@{agent}`" for agent in agents)
        # Not `ls /`: under Landlock, the right to list a folder would reach into all below it, so `/` lacks it.
        how_to_begin = f"Agents: {mentions}. Try `@shell ls -la /usr`, then `!approve`. `!help` lists the commands."
        self._welcome = "\n\n".join([how_to_begin, *notes, f"For a client of your own: `{chat.login}`"])
        words = [*(f"@{agent}" for agent in agents), *(f"!{verb}" for verb in Verb)]
        entry = TextArea(
            prompt=lambda: "thread> " if self._thread else "room> ",
            multiline=False,
            accept_handler=self._accept,
            completer=WordCompleter(words, WORD=True),
            complete_while_typing=False,
        )
        room = Window(FormattedTextControl(self._page, get_cursor_position=lambda: Point(0, 0)))
        bar = Window(FormattedTextControl(f" {_KEYS}"), height=1, style="reverse")
        self._app: Application[None] = Application(
            Layout(HSplit([room, bar, entry]), entry), key_bindings=self._keys(), full_screen=True
        )

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._redraw)
            tasks.start_soon(self._send)
            await self._app.run_async(handle_sigint=False)
            tasks.cancel_scope.cancel()

    async def _redraw(self) -> None:
        while True:
            await self._chat.changed()
            self._app.invalidate()

    async def _send(self) -> None:
        async for text in self._to_send:
            sent = await self._chat.say(text, self._thread)
            self._thread = self._thread or sent
            self._app.invalidate()

    def _accept(self, buffer: Buffer) -> bool:
        if buffer.text.strip():
            self._scrolled = 0
            self._outgoing.send_nowait(buffer.text)
        return False

    def _keys(self) -> KeyBindings:
        keys = KeyBindings()

        @keys.add("c-c")
        @keys.add("c-d")
        def _quit(event: KeyPressEvent) -> None:
            event.app.exit()

        @keys.add("c-n")
        def _leave_thread(_: KeyPressEvent) -> None:
            self._thread = None

        @keys.add("pageup")
        @keys.add("pagedown")
        def _scroll(event: KeyPressEvent) -> None:
            self._scrolled += 10 if event.key_sequence[0].key == "pageup" else -10

        return keys

    def _page(self) -> ANSI:
        size = self._app.output.get_size()
        rows = list(self._rows(size.columns))
        height = size.rows - 2
        self._scrolled = max(0, min(self._scrolled, len(rows) - height))
        return ANSI("\n".join(rows[: len(rows) - self._scrolled][-height:]))

    def _rows(self, width: int) -> Iterator[str]:
        yield from _rendered(self._welcome, width)
        threads: dict[MessageId, list[DemoMessage]] = {}
        for line in self._chat.lines():
            threads[line.root] = [*threads.pop(line.root, []), line]  # The thread that spoke last goes at the bottom.
        for lines in threads.values():
            yield ""
            for line in lines:
                margin = "" if line.id == line.root else "  \x1b[2m│\x1b[0m "
                if margin:
                    yield margin
                if line.agent:
                    yield from (margin + row for row in _rendered(f"**@{line.agent}**", width - 5))
                if line.mine:
                    yield from (margin + row for row in _rendered(line.text, width - 5, mine=True))
                else:
                    yield from (margin + row for row in _rendered(line.text, width - 5))


@lru_cache(maxsize=512)
def _rendered(text: str, width: int, *, mine: bool = False) -> list[str]:
    """Render a message as rows. Control characters are removed, so that an agent cannot drive the terminal."""
    text = _CONTROL.sub("", text)
    console = Console(width=width, force_terminal=True, color_system="256", markup=False, highlight=False)
    with console.capture() as capture:
        if mine:
            console.print(f"you: {text}", style="bold cyan")
        else:
            console.print(Markdown(text, hyperlinks=False))
    return capture.get().splitlines()
