"""The error that users see without a traceback."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user can mend. The message says where, what and how."""


def count_of(number: int, noun: str) -> str:
    """Say `1 plot` or `1,200 plots`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some_of(names: Iterable[object], limit: int = 5) -> str:
    """List the first few names for a message, and count the rest."""
    texts = [str(name) for name in names]
    shown = ", ".join(texts[:limit])
    return shown if len(texts) <= limit else f"{shown} and {len(texts) - limit:,} more"
