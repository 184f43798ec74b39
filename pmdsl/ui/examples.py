"""The models that come with pmdsl."""

from __future__ import annotations

import re
from itertools import groupby, takewhile
from pathlib import Path

from pmdsl.core.errors import unknown

_FOLDER = Path(__file__).parents[1] / "models"


def paths() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*/*.pm"))}


def find(name: str) -> Path:
    known, stem = paths(), Path(name).stem.lower()
    if stem not in known:
        raise unknown("example", name, known)
    return known[stem]


def listing() -> str:
    """Each model under its kind, with the first sentence of its opening comment."""
    known = paths()
    room, lines = max(map(len, known)), []
    for kind, members in groupby(known.values(), key=lambda path: path.parent.name):
        lines += [kind, *(f"  {path.stem:{room}}  {_summary(path)}" for path in members)]
    return "\n".join(lines)


def _summary(path: Path) -> str:
    comments = takewhile(lambda line: line.startswith("#"), path.read_text("utf-8").splitlines())
    return re.split(r"(?<=[.?])\s", " ".join(line.lstrip("# ") for line in comments))[0]
