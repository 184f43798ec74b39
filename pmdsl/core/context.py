"""What every backend is given: a deadline, a memory limit, a seed and a way to show progress."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

from pmdsl.core.errors import Error, LimitReached, TimedOut

_UNITS = ("B", "KB", "MB", "GB", "TB", "PB")
DEFAULT_MEMORY = 4 * 2**30


@dataclass(slots=True)
class Context:
    """Limits and settings for the work on a model.

    `timeout` is in seconds and `memory` in bytes. `backend` answers the queries that name none.
    `progress` is called during long work with what is being done, and the share done if that is known.
    """

    timeout: float | None = None
    memory: int = DEFAULT_MEMORY
    seed: int = 0
    backend: str | None = None
    progress: Callable[[str, float | None], None] | None = None
    deadline: float = field(default=math.inf, init=False)
    data_files: set[Path] = field(default_factory=set, init=False)  # what `read` has opened, so nothing overwrites it

    def __post_init__(self) -> None:
        for name, number in (("timeout", self.timeout or 0), ("memory", self.memory), ("seed", self.seed)):
            if isinstance(number, str) or not number >= 0:
                raise Error(f"`{name}` is a number, 0 or more", hint="memory is in bytes, and timeout in seconds")

    def start(self) -> None:
        """Start the clock that `timeout` limits."""
        self.deadline = math.inf if self.timeout is None else monotonic() + self.timeout

    def check(self, task: str | None = None, done: float | None = None) -> None:
        """Stop if time is up, and report progress. Long work calls this several times a second."""
        if monotonic() > self.deadline:
            raise self.timed_out()
        if task and self.progress:
            self.progress(task, done)

    def timed_out(self) -> TimedOut:
        return TimedOut(f"the time limit of {self.timeout or 0:g} s was reached", hint="allow more with --timeout")

    def reserve(self, size: float, what: str, instead: str = "") -> None:
        """Refuse work that needs `size` bytes, before it allocates them."""
        if size > self.memory:
            raise LimitReached(
                f"{what} needs {format_size(size)} of memory, and the limit is {format_size(self.memory)}",
                hint=f"{instead}{', or ' if instead else ''}allow more with --memory",
            )


def parse_size(text: str) -> int:
    """Bytes from a size such as `500MB` or `2g`."""
    match = re.fullmatch(r"\s*(\d{1,18}(?:\.\d+)?)\s*(?:([KMGT])i?)?B?\s*", text, re.IGNORECASE)
    if not match:
        raise Error(f"`{text}` is not a size", hint="write it as 500MB or 2GB")
    return int(float(match[1]) * 1024 ** _UNITS.index(f"{match[2] or ''}B".upper()))


def format_size(size: float) -> str:
    for unit in _UNITS:
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1024
    return "more than 1,000 PB"
