"""Reading a small text file."""

from pathlib import Path

from sidekicks_bridge.config.problems import ConfigError, ConfigProblem

MAX_BYTES = 1024 * 1024


def read_text(path: Path) -> str:
    """Return a file of up to 1 MB of UTF-8, with or without a BOM. Raise `ConfigError` for anything else."""
    line = None
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) <= MAX_BYTES:
            return content.decode("utf-8-sig")
        problem = "is larger than 1 MB. Check that this is the right file"
    except FileNotFoundError:
        problem = "does not exist. Create it, or correct the path"
    except IsADirectoryError:
        problem = "is a folder. Give the path of a file"
    except OSError as error:
        problem = f"cannot be read ({error.strerror}). Check the path and its permissions"
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = "is not UTF-8 text. Save the file as UTF-8"
    raise ConfigError([ConfigProblem(path, line, (), problem)])
