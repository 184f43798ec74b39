"""Labels that stand for unseen words, by their shape and ending, as `<unseen Aa -ing>`."""

from __future__ import annotations

from collections.abc import Iterator

from pmdsl.core.labels import Domain, Value, label_text

ANY_WORD = "<unseen>"
LONGEST_ENDING = 4


def classes_of(word: str) -> Iterator[str]:
    """The labels that could stand for a word, each narrower than the one before."""
    shape = _shape(word)
    yield ANY_WORD
    yield f"<unseen {shape}>"
    for length in range(1, min(LONGEST_ENDING, len(word) - 1) + 1):
        yield f"<unseen {shape} -{word[-length:].lower()}>"


def stand_in(label: Value, domain: Domain) -> int | None:
    """In a domain that has such labels: the narrowest class of the word."""
    if isinstance(domain.labels, range) or ANY_WORD not in domain.positions:
        return None
    return next(domain.positions[x] for x in reversed(list(classes_of(label_text(label)))) if x in domain.positions)


def _shape(word: str) -> str:
    if any(character.isdigit() for character in word):
        return "9a" if any(character.isalpha() for character in word) else "9"
    if not any(character.isalpha() for character in word):
        return "."
    case = "AA" if word.isupper() and len(word) > 1 else "Aa" if word[0].isupper() else "a"
    return f"{case}-" if "-" in word else case
