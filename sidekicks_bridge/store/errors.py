"""The store's failures."""


class StateError(Exception):
    """The state cannot be used. The text is for the operator."""


class StateUnavailableError(StateError):
    """The state cannot be used for now: the server is out of reach, or the disk is full."""


class NoStateError(StateError):
    """No bridge has created its state in that place yet."""

    def __init__(self, place: object) -> None:
        super().__init__(f"There is no state in {place} yet. The bridge creates it when it first runs.")
