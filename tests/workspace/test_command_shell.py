import anyio
import pytest

from sidekicks_bridge.runtimes.command_shell import CommandShell
from sidekicks_bridge.runtimes.run import CommandLimits, CommandOutput

AWKWARD = "a 'b' \"c\" $(d) `e` \\ ) #\n%s é\n"


@pytest.fixture
def run(runtime, cleanup, tmp_path):
    shell = CommandShell(runtime)
    cleanup.push_async_callback(shell.close)

    def run(script, *args, size=10**6, time=30, stdin=b"", cwd=tmp_path, **variables):
        return shell.run(["sh", "-c", script, "sh", *args], cwd, variables, CommandLimits(size, time), stdin)

    return run


async def test_words_input_and_output_pass_unchanged_and_nothing_carries_over(run, tmp_path):
    script = 'printf "%s\\0" "$1" "$ONE" "${HOME-unset}"; cat; echo oops >&2; exit 3'
    output = await run(script, AWKWARD, stdin=AWKWARD.encode() + b"\xff", ONE=AWKWARD, HOME=None)
    assert output == CommandOutput(f"{AWKWARD}\0{AWKWARD}\0unset\0{AWKWARD}".encode() + b"\xff", False, 3, "oops")
    assert (await run('cat; echo "$ONE$HOME"')).data == f"{tmp_path}\n".encode()
    assert (await run("true", cwd=tmp_path / "missing")).status > 1


@pytest.mark.parametrize("size", [0, 2**16 - 40, 2**16, 300_000])
async def test_output_is_cut_exactly_at_the_limit(run, size):
    assert await run(f"head -c {size} /dev/zero", size=size) == CommandOutput(bytes(size), False, 0, "")
    assert await run(f"head -c {size + 1} /dev/zero", size=size) == CommandOutput(bytes(size), True, 0, "")


async def test_a_command_that_is_given_up_is_ended_and_the_next_runs(run, tmp_path):
    late = "until [ -e go ]; do sleep 0.05; done; touch late"
    with pytest.raises(TimeoutError):
        await run(late, time=0.1)
    with anyio.move_on_after(0.1):
        await run(late)
    assert (await run("yes", size=10)).cut
    assert (await run("touch go; sleep 0.3; ls late")).status
