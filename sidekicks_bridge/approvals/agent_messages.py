"""What an agent is told about an answer that ACP has no field for."""

from sidekicks_bridge.chat.markdown import quoted, shorten


def tell_of_denial(name: str, asked: str, reason: str) -> str:
    return (
        f"This request of yours was denied:\n{quoted(shorten(asked, 500))}\n\n"
        f"Go on with your task, following the reason that {_person(name)} gave:\n{quoted(reason)}"
    )


def tell_of_late_approval(name: str, asked: str) -> str:
    return (
        f"Nobody had answered this request of yours in time:\n{quoted(asked)}\n\n"
        f"{_person(name)} has now approved it. Make exactly the same call again, and go on with your task."
    )


def _person(name: str) -> str:
    return '"' + " ".join(name.replace('"', "'").split())[:80] + '"'
