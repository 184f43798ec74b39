"""The body of `pmdsl score`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from pmdsl.core.errors import Error, printable
from pmdsl.evaluation.model import Model
from pmdsl.scoring import score
from pmdsl.ui.terminal import Terminal


def run(terminal: Terminal, model: Model, data: Path, query: str, out: Path | None, **options: Any) -> None:
    def note(text: str) -> None:
        terminal.note(printable(text))

    if out is None:
        # The table is UTF-8 wherever it goes, and a progress line would land among its rows.
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # type: ignore[union-attr]
        model.context.progress = None if sys.stdout.isatty() else model.context.progress
    summary = score(model, data, query, out, on_note=note, **options)
    sys.stdout.flush()
    for line in str(summary).split("\n"):
        note(line)
    if summary.failed == summary.rows:
        sys.exit(Error.exit_status)
