"""What the tests of confinement share."""

from pathlib import Path

from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.runtimes.run import CommandLimits, run
from tests.support.loopback import in_loopback_namespace

PATH = "/usr/bin:/bin"
LIMITS = CommandLimits(10**6, 30)


class OfflineCommands:
    def command(self, argv, cwd, variables):
        return super().command(in_loopback_namespace(argv), cwd, variables)


class OfflineRuntime(OfflineCommands, LocalRuntime):
    pass


def write(top, files):
    """Each file holds its text. `-> TARGET` makes a link, and `#!` a program."""
    for name, text in files.items():
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text.startswith("-> "):
            path.symlink_to(text[3:])
        else:
            path.write_text(text)
            path.chmod(0o755 if text.startswith("#!") else 0o644)


def markers(top, *names):
    write(top, {name: f"{name}\n" for name in names})


async def shell(runtime, script, *args, cwd=Path("/"), variables=None):
    output = await run(
        runtime, ["sh", "-c", f"{script}\necho ran", "sh", *map(str, args)], cwd, variables or {}, LIMITS
    )
    *lines, last = output.data.decode().splitlines() or [""]
    assert last == "ran", output.complaint
    return lines


async def passing(runtime, test, top, names):
    """Return the names for whose path, `$f`, a shell command succeeds."""
    script = f'top=$1; shift; for name; do f=$top/$name; if ({test}) >/dev/null 2>&1; then echo "$name"; fi; done'
    return await shell(runtime, script, top, *names)


async def readable(runtime, top, *names):
    return await passing(runtime, 'grep -q . "$f"', top, names)


async def writable(runtime, top, *names):
    before = {name: (top / name).read_text() for name in names}
    await passing(runtime, 'echo more >> "$f"', top, names)
    return [name for name in names if (top / name).read_text() != before[name]]
