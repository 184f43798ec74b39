"""Answer one query for each row, sequence or sentence of a file of any size."""

from pmdsl.scoring.running import Summary, score

__all__ = ["Summary", "score"]
