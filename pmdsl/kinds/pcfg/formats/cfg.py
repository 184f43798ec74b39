"""NLTK's `.cfg`, which is its `.pcfg` without the probabilities."""

from pmdsl.kinds.pcfg.formats import nltk
from pmdsl.kinds.pcfg.model import Grammar

read = nltk.read


def write(grammar: Grammar) -> str:
    return nltk.write(grammar, ".cfg")
