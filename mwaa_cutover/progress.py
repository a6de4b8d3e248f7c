"""How a long command tells the user what it is doing."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Protocol


class Progress(Protocol):
    def say(self, line: str) -> None:
        """Something has happened."""

    def status(self, line: str) -> None:
        """What is going on now. The next status replaces it."""


def some(names: Iterable[str], limit: int = 8) -> str:
    listed = list(names)
    return ", ".join(listed[:limit]) + (f" and {len(listed) - limit} more" if len(listed) > limit else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def spoken(duration: timedelta) -> str:
    minutes, seconds = divmod(round(duration.total_seconds()), 60)
    hours, minutes = divmod(minutes, 60)
    parts = zip((*divmod(hours, 24), minutes, seconds), "dhms", strict=True)
    return "".join(f"{n}{unit}" for n, unit in parts if n) or "0s"
