"""Finds the program that a command line starts in the end, behind `env`, `npx`, `docker exec` and their like. Pure."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import PurePath

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_IGNORED = re.compile(r"\\\n|\d?[<>]&[\d-]|&(?=>)")
"""A continued line, and the redirections whose `&` would seem to end a command."""
_SHELLS = ("sh", "bash", "dash", "zsh", "ash", "ksh")
_DEEPEST = 12


@dataclass(frozen=True, slots=True)
class UnwrappedCommand:
    """A program that a command line starts, with its arguments and variables."""

    program: str
    """A name, a path or a package, as written."""
    args: Sequence[str]
    variables: Mapping[str, str] = field(default_factory=dict)
    """Those that the line itself sets."""
    unset: Sequence[str] = ()
    """The variables that the line takes away, or `*` for all."""
    takes_args: bool = True
    """Whether arguments added to the end of the line reach the program."""

    def lets_through(self, variable: str) -> bool:
        """Whether a variable that is given to the line reaches the program unchanged."""
        return not {variable, "*"} & {*self.unset, *self.variables}


@dataclass(frozen=True, slots=True)
class WrapperFlags:
    """The options of a program that starts another. Each string lists option names, separated by spaces."""

    valued: str = ""
    """Options whose value is the next word."""
    operands: int = 0
    """Words before the program, such as a container's name."""
    sets: str = ""
    """Options whose value is NAME=VALUE."""
    scripts: str = ""
    """Options whose value is a command line."""
    unsets: str = ""
    """Options whose value is a variable to remove."""


_NPX = WrapperFlags(
    "--registry --cache --prefix --userconfig --loglevel --node-options -w --workspace -p --package",
    scripts="-c --call",
)
_UVX = WrapperFlags(
    "-p --python -w --with --with-editable --with-requirements -i --index --index-url --default-index -f --find-links "
    "--extra-index-url -c --constraints --overrides --directory --project --env-file --cache-dir --extra --group "
    "--prerelease --exclude-newer --config-file --package --pip-args --from --spec",
)
_NODE = WrapperFlags("-r --require --import --loader -C --conditions --env-file --title -e --eval -p --print --cwd")
EXEC_OPTIONS = WrapperFlags(
    "-w --workdir -u --user --env-file --detach-keys --preserve-fds --preserve-fd --index", operands=1, sets="-e --env"
)
ENGINE_OPTIONS = WrapperFlags(
    "-H --host -c --context --connection --config -l --log-level --url --identity --root --runroot --tlscacert "
    "--tlscert --tlskey -f --file -p --project-name --project-directory --profile --env-file"
)
_WRAPPERS = {
    "env": WrapperFlags("-C --chdir", scripts="-S --split-string", unsets="-u --unset"),
    "exec": WrapperFlags("-a"),
    "nohup": WrapperFlags(),
    "nice": WrapperFlags("-n --adjustment"),
    "timeout": WrapperFlags("-s --signal -k --kill-after", operands=1),
    **dict.fromkeys(("npx", "bunx", "pnpx", "npm exec", "npm x", "pnpm dlx", "pnpm exec", "yarn dlx", "bun x"), _NPX),
    **dict.fromkeys(("uvx", "uv tool run", "uv run", "pipx run"), _UVX),
    **dict.fromkeys(("node", "nodejs", "bun run", "bun"), _NODE),
    **dict.fromkeys(("deno run", "deno x"), WrapperFlags("-c --config --import-map --cert --location")),
    **dict.fromkeys(("docker exec", "podman exec", "sbx exec", "docker compose exec"), EXEC_OPTIONS),
    **dict.fromkeys(("docker container exec", "podman container exec"), EXEC_OPTIONS),
}


def invocations(words: Sequence[str]) -> list[UnwrappedCommand]:
    """Return the program that a line starts, or for a shell script the program of each of its commands."""
    return list(_unwrap(UnwrappedCommand("", words), _DEEPEST))


def _unwrap(outer: UnwrappedCommand, depth: int) -> Iterator[UnwrappedCommand]:
    """Yield the programs that the rest of a line, `outer.args`, starts."""
    words = list(outer.args)
    variables = dict(outer.variables)
    while words and _ASSIGNMENT.fullmatch(words[0]):
        name, _, value = words.pop(0).partition("=")
        variables[name] = value
    if not words:
        return
    found = replace(outer, program=words[0], args=words[1:], variables=variables)
    if depth and PurePath(found.program).name in _SHELLS:
        yield from _in_shell(found, depth - 1)
    elif depth and (wrapped := _wrapper_of(found)):
        yield from _behind(found, *wrapped, depth - 1)
    else:
        yield found


def _wrapper_of(found: UnwrappedCommand) -> tuple[WrapperFlags, list[str]] | None:
    """Return the program's options if it is a wrapper, and the words after its name and subcommands."""
    name = PurePath(found.program).name
    rest = list(found.args)
    best = None
    while True:
        if name in _WRAPPERS:
            best = _WRAPPERS[name], list(rest)
        if not any(other.startswith(f"{name} ") for other in _WRAPPERS):
            return best
        take_options(rest, ENGINE_OPTIONS)
        if not rest:
            return best
        name += f" {rest.pop(0)}"


def _behind(found: UnwrappedCommand, wrapper: WrapperFlags, rest: list[str], depth: int) -> Iterator[UnwrappedCommand]:
    for option, value in take_options(rest, wrapper):
        if option in wrapper.sets.split() and "=" in value:
            name, _, assigned = value.partition("=")
            found = replace(found, variables={**found.variables, name: assigned})
        elif option in wrapper.scripts.split():
            yield from _in_script(found, f"{value} {shlex.join(rest)}", depth)
            return
        elif wrapper.unsets and option in (*wrapper.unsets.split(), "-", "-i", "--ignore-environment"):
            found = replace(found, unset=(*found.unset, value or "*"))
    rest = rest[wrapper.operands :]
    if rest[:1] == ["--"]:
        del rest[0]
    yield from _unwrap(replace(found, args=rest), depth)


def take_options(words: list[str], wrapper: WrapperFlags) -> list[tuple[str, str]]:
    """Remove the leading options from `words`, and return each with its value.

    The forms are `--name value`, `--name=value`, `-n value`, `-nvalue` and `-abn value`.
    """
    valued = f"{wrapper.valued} {wrapper.sets} {wrapper.scripts} {wrapper.unsets}".split()
    options: list[tuple[str, str]] = []
    while words and words[0].startswith("-"):
        word = words.pop(0)
        if word == "--":
            break
        if word.startswith("--") or word == "-":
            option = word.partition("=")[0]
            joined = word.removeprefix(option)
        else:
            end = next((at for at in range(1, len(word)) if f"-{word[at]}" in valued), len(word) - 1)
            options += ((f"-{letter}", "") for letter in word[1:end])
            option = f"-{word[end]}"
            joined = word[end + 1 :]
        takes_next_word = option in valued and words and not joined
        options.append((option, words.pop(0) if takes_next_word else joined.removeprefix("=")))
    return options


def _in_shell(shell: UnwrappedCommand, depth: int) -> Iterator[UnwrappedCommand]:
    rest = list(shell.args)
    if "-c" in dict(take_options(rest, WrapperFlags("-o -O --rcfile"))) and rest:
        # Further words are its $0, $1 and so on.
        script = re.sub(r'"?\$\{?[@*]\}?"?', lambda _: shlex.join(rest[2:]), rest[0])
        yield from _in_script(shell, script, depth)
    else:
        yield shell


def _in_script(shell: UnwrappedCommand, script: str, depth: int) -> Iterator[UnwrappedCommand]:
    variables = dict(shell.variables)
    for words in _commands(script):
        if words[0] == "export" or all(map(_ASSIGNMENT.fullmatch, words)):
            variables |= dict(word.split("=", 1) for word in words if _ASSIGNMENT.fullmatch(word))
        else:
            yield from _unwrap(replace(shell, args=words, variables=dict(variables), takes_args=False), depth)


def _commands(script: str) -> list[list[str]]:
    """Split a shell script into the words of each of its commands."""
    lexer = shlex.shlex(_IGNORED.sub(" ", script), posix=True, punctuation_chars="();|&\n")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    commands: list[list[str]] = [[]]
    with suppress(ValueError):  # An open quotation: the shell will not run what follows either.
        for word in lexer:
            if word and not word.strip("();|&\n"):
                commands.append([])
            elif commands[-1] or word not in ("{", "then", "else", "do"):
                commands[-1].append(word)
    return [words for words in commands if words]
