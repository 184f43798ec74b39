"""`score` for an n-gram model: each line or cell is a text."""

from pmdsl.data.feeding import SentenceFeeder


class Feeder(SentenceFeeder):
    needs_kernels = False
