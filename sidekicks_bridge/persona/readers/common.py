"""Small conversions that several readers use."""

from collections.abc import Sequence
from pathlib import Path


def emoji(icon: str) -> str:
    """Return the icon if it is an emoji. Later registries name font icons (`lucide:github`), which chat cannot show."""
    return icon if len(icon) <= (2 if icon.isascii() else 16) else ""


def about_fields(**facts: str | Sequence[str]) -> dict[str, str]:
    return {
        label.replace("_", " ").capitalize(): value if isinstance(value, str) else ", ".join(value)
        for label, value in facts.items()
        if value
    }


def ignored_keys_note(keys: Sequence[str]) -> list[str]:
    return [f"keys that are ignored: {', '.join(keys)}"] if keys else []


def unless_default(value: str) -> str:
    return "" if value.strip().lower() == "default" else value.strip()


def folder_id(path: Path) -> str:
    return path.parent.name if path.stem.lower() in ("agent", "hand") else path.stem
