"""`read`: a file's data, by the format that its name gives."""

from __future__ import annotations

from pathlib import Path

from pmdsl.core import files
from pmdsl.core.context import Context
from pmdsl.core.labels import Value


def read(path: Path, context: Context) -> Value:
    return files.foreign_text(str(path), files.read_bytes(path)).text
