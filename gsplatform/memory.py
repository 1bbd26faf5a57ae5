"""How much memory a job may take, and a quick refusal of one that needs more."""

import sys
from contextlib import suppress

import psutil

from gsplatform.errors import InputError

ALWAYS_ALLOWED = 1e8
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_left() -> float:
    """Return the bytes that this process may still take: the machine's, or less under a cap.

    What other programs use is not counted, so that a job is not refused one day and run the next.
    """
    own = psutil.Process().memory_info()
    limits = [psutil.virtual_memory().total - own.rss]
    if sys.platform == "linux":
        if (cap := psutil.Process().rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            limits.append(cap - own.vms)
        for path in CONTAINER_LIMITS:
            with suppress(OSError, ValueError), open(path, encoding="ascii") as file:  # noqa: PTH123
                limits.append(int(file.read()) - own.rss)
    return float(max(min(limits), 0))


def require_memory(cells: float, lines: int, remedy: str) -> None:
    """Refuse a fit that holds so many numbers at once, which grow with the square of its lines."""
    needed = 8 * cells
    if needed > ALWAYS_ALLOWED and needed > (left := memory_left()):
        raise InputError(
            f"This model needs about {needed / 1e9:,.1f} GB for {lines:,} lines, and {left / 1e9:,.1f} GB is left. "
            f"About {int(lines * (left / needed) ** 0.5):,} lines would fit. Train on fewer, such as those of the "
            f"last cycles under [training], or {remedy}."
        )
