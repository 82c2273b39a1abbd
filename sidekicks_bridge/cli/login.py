"""`sidekicks-bridge login`."""

from sidekicks_bridge.cli.options import ConfigOption, fail, load_or_exit


def login(agent: str, /, *args: str, config: ConfigOption = None) -> None:
    """Sign a confined agent in with a subscription, for all its rooms. Your own login is not used or changed.

    Parameters
    ----------
    agent
        Its name in sidekicks.yaml.
    args
        After `--`: more arguments for the agent's own sign-in, such as Codex's --device-auth.
    """
    # Here, so that --help need not wait for them.
    from sidekicks_bridge.homes.signin import LoginFailed, LoginRefused, sign_in

    loaded = load_or_exit(config)
    try:
        folder = sign_in(loaded, agent, args, lambda note: print(note, flush=True))
    except LoginRefused as error:
        fail(error, 2)
    except (LoginFailed, OSError) as error:
        fail(error)
    except KeyboardInterrupt:
        fail("\nStopped. Nothing was changed.", 130)
    print(f"{agent} is signed in, and its login is in {folder}. Each room uses it when the agent next starts there.")
