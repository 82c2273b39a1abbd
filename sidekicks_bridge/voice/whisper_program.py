"""The child process that transcribes one note: audio on stdin, its words on stdout.

Its arguments are the model, the folder for downloads, the longest length in seconds, and the language or "".
"""

import sys
from io import BytesIO
from pathlib import Path
from typing import Any

TOO_LONG, UNREADABLE = 3, 4
"""Its exit statuses, besides 0."""

_RATE = 16_000
# A playlist or a script, which FFmpeg also reads, could name other files and addresses.
_ONLY_THESE_BYTES = {"format_whitelist": "ogg,webm,m4a,mp3,wav,flac,aac,amr,caf", "protocol_whitelist": "none"}


def main(model: str, downloads: str, longest: str, language: str) -> None:
    samples = _decode(sys.stdin.buffer.read(), float(longest))
    from faster_whisper import WhisperModel

    whisper = WhisperModel(_folder_of(model, downloads), device="cpu", compute_type="int8")
    # With no `language`, the model would encode the start twice. `multilingual` detects it from the one pass.
    segments, _ = whisper.transcribe(
        samples,
        language=language or "en",
        multilingual=not language,
        beam_size=1,
        best_of=1,
        temperature=[0.0, 0.4],  # One more try for a garbled part. The default's five take many seconds.
        vad_filter=True,
        condition_on_previous_text=False,
    )
    sys.stdout.buffer.write("".join(segment.text for segment in segments).encode())


def _decode(data: bytes, longest: float) -> Any:
    """Return mono samples. The length is measured while decoding, since a file can claim any."""
    import av
    import numpy

    resampler = av.AudioResampler("flt", "mono", _RATE)
    pieces, count = [], 0
    try:
        with av.open(BytesIO(data), "r", container_options=_ONLY_THESE_BYTES) as container:
            for frame in container.decode(audio=0):
                for piece in resampler.resample(frame):
                    pieces.append(piece.to_ndarray()[0])
                    count += piece.samples
                if count > longest * _RATE:
                    sys.exit(TOO_LONG)
        return numpy.concatenate(pieces)
    except (av.FFmpegError, IndexError, ValueError):
        sys.exit(UNREADABLE)


def _folder_of(model: str, downloads: str) -> str:
    """Return the model's folder. The hub is asked only until the model is whole on this machine."""
    from faster_whisper import download_model

    if Path(model).is_absolute():
        return model
    record = Path(downloads, f"{model.replace('/', '--')}.path")
    if not (record.exists() and Path(record.read_text(), "model.bin").exists()):
        record.write_text(download_model(model, cache_dir=downloads))
    return record.read_text()


if __name__ == "__main__":
    main(*sys.argv[1:])
