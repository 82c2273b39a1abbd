"""Output and error handling for `init`, `doctor` and `import`."""

from collections.abc import Iterator
from contextlib import contextmanager

from sidekicks_bridge.cli.options import fail
from sidekicks_bridge.cli.report_helpers import as_text
from sidekicks_bridge.config.problems import ConfigError
from sidekicks_bridge.onboarding.prompter import OnboardingError


def show(text: str) -> None:
    """Print text without its control characters: it may quote a server, an agent or a stranger's file."""
    print("\n".join(map(as_text, text.split("\n"))), flush=True)


@contextmanager
def exit_on_error(if_interrupted: str) -> Iterator[None]:
    """Turn an error or Ctrl-C into a message and an exit status."""
    try:
        yield
    except (OnboardingError, ConfigError) as error:
        fail("\n".join(map(as_text, str(error).split("\n"))), 2)
    except OSError as error:
        fail(f"{error.filename}: {error.strerror}. {if_interrupted}")
    except (KeyboardInterrupt, EOFError):
        fail(f"\n{if_interrupted}", 130)
