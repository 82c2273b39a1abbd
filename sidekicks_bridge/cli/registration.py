"""`sidekicks-bridge registration`."""

from pkgutil import resolve_name

from sidekicks_bridge.cli.options import ConfigOption, fail, load_or_exit


def registration(*, config: ConfigOption = None) -> None:
    """Print the file of the Matrix application service, which gives each agent an account, and how to install it.

    The file holds the service's token. It is the same each time, and covers agents that are added later.
    """
    platforms = load_or_exit(config).platforms.values()
    writers = [(platform.registration, settings) for platform, settings in platforms if platform.registration]
    if not writers:
        fail("Only Matrix has an application service, and bridge.yaml has no `matrix` section.", 2)
    for writer, settings in writers:
        try:
            print(resolve_name(writer)(settings), end="")
        except ValueError as error:
            fail(error, 2)
