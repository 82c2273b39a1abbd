"""The ways in which a transcription fails."""


class NoteTooLong(Exception):
    """The note is longer than `voice.maxLength`."""


class NoteUnreadable(Exception):
    """The file holds no audio that can be decoded."""


class TranscriberFailed(Exception):
    """The model or the endpoint failed. The text is for the operator."""
