"""Cassandra's format: `.pomdp`, and `.mdp`, which has no observations."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from pmdsl.core import files, limits
from pmdsl.core.arrays import Floats, Ints
from pmdsl.core.errors import Error, ParseError, Unsupported, count, unknown
from pmdsl.core.labels import Domain
from pmdsl.core.source import Source, Span
from pmdsl.kinds.mdp.formats.entries import ANY, Entries
from pmdsl.kinds.mdp.tabular import Tabular

_TOKEN = re.compile(r"[:*]|[^\s:*]+")
_COMMENT = re.compile(r"#.*")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WHOLE = re.compile(r"[0-9]{1,100}")
_NAME = re.compile(r"\w[\w.+-]*")
_PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")
_PREAMBLE = ("discount", "values", "states", "actions", "observations")
_KEYWORDS = (*_PREAMBLE, "start", "T", "O", "R")
_RESERVED = {*_KEYWORDS, "include", "exclude", "uniform", "identity", "reset", "reward", "cost"}
_AXES = {
    "T": ("action", "state", "state"),
    "O": ("action", "state", "observation"),
    "R": ("action", "state", "state", "observation"),
}
# The extra is for rounding: 0.333 three times is close enough.
_SLACK = 0.001 + 1e-12
_LARGEST = 1e300
_CHUNK = 2**20


def read(path: Path) -> Tabular:
    return _Reader(files.foreign_text(str(path), files.read_bytes(path))).model(files.model_name(path))


class _Reader:
    """A place is the number of a token. Only an error needs to know where that is in the text."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = _COMMENT.sub(lambda comment: " " * len(comment[0]), source.text)
        self.tokens: list[str] = _TOKEN.findall(self.text)
        self.end = len(self.tokens)
        self.tokens += ["", "", ""]
        self.heads: dict[str, int] = {}
        self.domains: dict[str, Domain] = {}
        self.positions: dict[str, dict[str, int]] = {}
        self.tables: dict[str, Entries] = {}
        self.start: Floats | None = None

    def model(self, name: str) -> Tabular:
        statements = list(self._statements())
        preamble = {}
        for head, first, stop in statements:
            if (word := self.tokens[head]) not in _AXES:
                if word in preamble:
                    raise Error(f"`{word}` is given twice", self._span(head))
                preamble[word], self.heads[word] = range(first, stop), head
        for word in _PREAMBLE[:-1]:
            if word not in preamble:
                hint = "a file begins with `discount:`, `values: reward` or `values: cost`, `states:` and `actions:`"
                raise ParseError(f"this file has no `{word}:` line", self._span(0), hint)
        discount = self._number(at := self._only(preamble["discount"], "one number"))
        if not 0 <= discount <= 1:
            raise Error(f"the discount is {discount:g}, and must be from 0 to 1", self._span(at))
        if (values := self.tokens[at := self._only(preamble["values"], "`reward` or `cost`")]) not in (
            "reward",
            "cost",
        ):
            raise self._expected("`reward` or `cost`", at)
        for noun in ("state", "action", "observation"):
            if f"{noun}s" in preamble:
                self._declare(noun, preamble[f"{noun}s"])
        states, actions, observations = self.domains["state"], self.domains["action"], self.domains.get("observation")
        cells = math.prod(domain.size for domain in self.domains.values())
        what = "combinations of state, action and observation" if observations else "pairs of state and action"
        self._require(cells, limits.TABLE_CELLS, what, self.heads["states"])
        if "start" in preamble:
            self.start = self._start(preamble["start"])
        elif observations:
            self.start = np.full(states.size, 1 / states.size)
        for word in "TOR" if observations else "TR":
            self.tables[word] = Entries(tuple(self.domains[n].size for n in _AXES[word] if n in self.domains))
        for statement in statements:
            if self.tokens[statement[0]] in _AXES:
                self._entry(*statement)

        moves, chances = self._distributions("T", "the next states after action `{}` in state `{}`")
        sensing = None
        if observations:
            seen, shares = self._distributions("O", "the observations after action `{}` leads to state `{}`")
            sensing = np.zeros(self.tables["O"].shape)
            sensing[seen] = shares
        rows = moves[1] * actions.size + moves[0]
        order, widths = rows.argsort(kind="stable"), np.bincount(rows)
        moves, chances = tuple(column[order] for column in moves), chances[order]
        rewards = _means(self._rewards(moves, sensing), chances, widths).reshape(states.size, actions.size)
        rewards = 0.0 - rewards if values == "cost" else rewards
        starts = np.append(0, widths.cumsum())
        return Tabular(
            name, states, actions, starts, moves[2], chances, rewards, discount, self.start, observations, sensing
        )

    def _statements(self) -> Iterator[tuple[int, int, int]]:
        """Each statement's keyword, its first value and its end. Only colons mark them: line breaks mean nothing."""
        tokens, head = self.tokens, 0
        while head < self.end:
            word = tokens[head]
            if word not in _KEYWORDS:
                raise unknown("keyword", word[:60], _KEYWORDS, self._span(head))
            first = head + 2 + (word == "start" and tokens[head + 1] in ("include", "exclude"))
            if tokens[first - 1] != ":":
                raise self._expected("`:`", first - 1)
            if word in _AXES:
                first += 1
                while tokens[first] == ":":
                    first += 2
            try:
                stop = tokens.index(":", first) - 1
                stop -= tokens[stop - 1] == "start" and tokens[stop] in ("include", "exclude")
            except ValueError:
                stop = self.end
            if stop < first:
                raise self._expected("a name, a number or `*`", min(first, self.end))
            if stop < self.end and tokens[stop] not in _KEYWORDS and not tokens[stop].isalpha():
                raise ParseError(
                    "this `:` follows no keyword, or another `:` is missing before it", self._span(stop + 1)
                )
            yield head, first, stop
            head = stop

    def _declare(self, noun: str, places: range) -> None:
        names = self.tokens[places.start : places.stop]
        if not names:
            raise self._expected(f"the number of {noun}s, or their names", places.start)
        is_counted = len(names) == 1 and _WHOLE.fullmatch(names[0])
        size = int(names[0]) if is_counted else len(names)
        self._require(size, limits.DOMAIN_VALUES, f"{noun}s", places.start)
        if not size:
            raise Error(f"there must be at least one {noun}", self._span(places.start))
        positions = self.positions[noun] = {}
        for at, name in enumerate([] if is_counted else names, places.start):
            if _NUMBER.fullmatch(name) or not _NAME.fullmatch(name) or (noun, name) == ("state", "uniform"):
                hint = "give a count, or names of letters, digits, `_` and `-` with spaces between them"
                raise ParseError(f"`{name[:60]}` cannot name one of the {noun}s", self._span(at), hint)
            if name in positions:
                raise Error(f"the {noun} `{name}` is listed twice", self._span(at))
            positions[name] = len(positions)
        self.domains[noun] = Domain(range(size)) if is_counted else Domain.of(names)
        positions["*"] = ANY

    def _start(self, places: range) -> Floats:
        size, mode = self.domains["state"].size, self.tokens[places.start - 2]
        words = self.tokens[places.start : places.stop]
        if not words:
            raise self._expected("a state, `uniform` or a chance for each state", places.start)
        if mode == "start" and words == ["uniform"]:
            return np.full(size, 1 / size)
        is_state = len(words) == 1 and _WHOLE.fullmatch(words[0]) and (size > 1 or words[0] == "0")
        if mode == "start" and _NUMBER.fullmatch(words[0]) and not is_state:
            start = self._numbers(self.heads["start"], places, (size,), True)
            if abs(start.sum() - 1) > _SLACK:
                raise Error(f"the chances of the start sum to {start.sum():.6g}, not 1", self._span(places.start))
            return start / _scale(start.sum())
        listed = np.zeros(size, bool)
        for position in {self._position("state", at) for at in places}:
            listed[slice(None) if position == ANY else position] = True
        listed ^= mode == "exclude"
        if not listed.any():
            raise Error("this excludes every state from the start", self._span(places.start))
        return listed / int(listed.sum())

    def _entry(self, head: int, first: int, stop: int) -> None:
        word = self.tokens[head]
        table, fields = self.tables.get(word), range(head + 2, first, 2)
        if table is None or len(fields) > len(table.shape):
            if table is None or len(fields) <= len(_AXES[word]):
                raise Error("this entry needs observations, but there is no `observations:` line", self._span(head))
            raise ParseError(f"`{word}` takes at most {len(table.shape)} fields", self._span(fields[-1]))
        given = [self._position(noun, at) for noun, at in zip(_AXES[word], fields, strict=False)]
        shape, is_chance = table.shape[len(given) :], word != "R"
        if len(shape) > 2:
            raise self._expected("`:` and a state", first)
        if not shape and stop == first + 1:
            table.add(given, self._number(first, head if is_chance else None), first)
            return
        shorthand = self.tokens[first] if is_chance and stop == first + 1 else ""
        table.add(given, 1 / shape[-1] if shorthand == "uniform" else 0.0, first)
        if shorthand == "identity":
            if len(shape) != 2 or shape[0] != shape[1]:
                raise Error("`identity` stands only for a whole square matrix", self._span(first))
            table.add_many([*given, np.arange(shape[0]), np.arange(shape[0])], np.ones(shape[0]), first)
        elif shorthand == "reset":
            if word != "T" or len(shape) != 1:
                raise Error("`reset` stands only for a row, as in `T: action : state reset`", self._span(first))
            if self.start is None:
                raise Error("`reset` returns to the start, but there is no `start:` line", self._span(first))
            table.add_many([*given, *self.start.nonzero()], self.start[self.start > 0], first)
        elif shorthand != "uniform":
            numbers = self._numbers(head, range(first, stop), shape, is_chance)
            # The first of each row stays even if it is 0, to give a faulty row its own place.
            kept = np.flatnonzero((numbers != 0) | (np.arange(len(numbers)) % shape[-1] == 0))
            table.add_many([*given, *np.unravel_index(kept, shape)], numbers[kept], first + kept)
        self._require(len(table.values), limits.TRANSITIONS, f"`{word}` entries", head)

    def _distributions(self, word: str, subject: str) -> tuple[tuple[Ints, ...], Floats]:
        """The cells of `T` or `O` that can occur, and their chances."""
        table = self.tables[word]
        actions, states, width = table.shape
        if (size := table.most_filled()) > limits.TRANSITIONS:
            at = table.places[int(np.flatnonzero(table.values)[0])]
            self._require(size, limits.TRANSITIONS, "transitions" if word == "T" else "chances of observations", at)
        cells, chances = table.filled()
        rows = cells[0] * states + cells[1]
        sums = np.bincount(rows, chances, actions * states)
        if (is_wrong := abs(sums - 1) > _SLACK).any():
            action, state = divmod(row := int(is_wrong.argmax()), states)
            subject = subject.format(self.domains["action"].labels[action], self.domains["state"].labels[state])
            last = table.last([np.full(width, action), np.full(width, state), np.arange(width)]).max()
            if not last:
                raise Error(f"no `{word}:` entry gives {subject}", self._span(self.end))
            raise Error(f"the chances of {subject} sum to {sums[row]:.6g}, not 1", self._span(table.places[last]))
        return cells, chances / _scale(sums)[rows]

    def _rewards(self, moves: tuple[Ints, ...], sensing: Floats | None) -> Floats:
        """The reward of each transition, averaged over what is observed."""
        table = self.tables["R"]
        if sensing is None or not table.depends_on(3):
            return table.at(moves)
        size = int(np.count_nonzero(sensing, axis=2)[moves[0], moves[2]].sum())
        self._require(size, limits.TRANSITIONS, "rewards by next state and observation", table.places[-1])
        pieces, step = [], max(1, _CHUNK // sensing.shape[2])
        for first in range(0, len(moves[0]), step):
            action, state, target = (column[first : first + step] for column in moves)
            shares = sensing[action, target]
            move, seen = shares.nonzero()
            rewards = table.at([action[move], state[move], target[move], seen])
            pieces.append(_means(rewards, shares[move, seen], np.bincount(move)))
        return np.concatenate(pieces)

    def _position(self, noun: str, at: int) -> int:
        word, positions = self.tokens[at], self.positions[noun]
        if word not in positions:
            size = self.domains[noun].size
            if not _WHOLE.fullmatch(word):
                error = unknown(noun, word[:60], (name for name in positions if not name.isdigit()), self._span(at))
                if isinstance(self.domains[noun].labels, range):
                    error.hint = f"the {noun}s are numbered from 0 to {size - 1}"
                raise error
            if int(word) >= size:
                raise Error(f"there is no {noun} {word}: they are numbered from 0 to {size - 1}", self._span(at))
            positions[word] = int(word)
        return positions[word]

    def _number(self, at: int, chance_of: int | None = None) -> float:
        """The number at a place. If it is a chance, `chance_of` is where its statement begins."""
        if not _NUMBER.fullmatch(word := self.tokens[at]):
            raise self._expected("a number", at)
        if abs(number := float(word)) > _LARGEST:
            raise Error("this number is too large", self._span(at))
        if chance_of is not None and not 0 <= number <= 1 + _SLACK:
            raise Error(f"{self._title(chance_of)} has a chance of {number:g}, outside 0 to 1", self._span(at))
        return number

    def _numbers(self, head: int, places: range, shape: tuple[int, ...], is_chance: bool) -> Floats:
        numbers = np.array([self._number(at, head if is_chance else None) for at in places])
        if len(numbers) != (size := math.prod(shape)):
            rows = f" ({count(shape[0], 'row')} of {shape[1]:,})" if len(shape) == 2 else ""
            message = f"{self._title(head)} needs {count(size, 'number')}{rows}, but has {len(numbers):,}"
            raise ParseError(message, self._span(places[size] if len(numbers) > size else head))
        return numbers

    def _only(self, places: range, what: str) -> int:
        if len(places) > 1:
            raise self._expected(f"only {what}, and then a keyword with its `:`", places[1])
        if not places:
            raise self._expected(what, places.start)
        return places[0]

    def _title(self, head: int) -> str:
        """A statement as far as its values."""
        if self.tokens[head] not in _AXES:
            return f"`{self.tokens[head]}`"
        last = head + 2
        while self.tokens[last + 1] == ":":
            last += 2
        return f"`{self.tokens[head]}: {' '.join(self.tokens[head + 2 : last + 1])}`"

    def _require(self, amount: int, limit: int, what: str, at: int) -> None:
        if amount > limit:
            limits.require(amount, limit, what, self._span(at))

    def _expected(self, what: str, at: int) -> ParseError:
        found = f"`{self.tokens[at][:60]}`" if at < self.end else "the end of the file"
        hint = "write decimals with a point, and put only spaces between numbers" if "," in found else None
        return ParseError(f"expected {what}, but found {found}", self._span(at), hint)

    def _span(self, at: int) -> Span:
        if at >= self.end:
            end = len(self.text.rstrip())
            return Span(self.source, end, end)
        return Span(self.source, *next(islice(_TOKEN.finditer(self.text), at, None)).span())


def _scale(sums: Floats) -> Floats:
    """What to divide by. A row that is off only by the rounding of floats stays as it was written."""
    return np.where(abs(sums - 1) < 1e-14, 1.0, sums)


def _means(values: Floats, chances: Floats, widths: Ints) -> Floats:
    """The expectation of each run of values. That of a constant is exact."""
    firsts = widths.cumsum() - widths
    lowest, highest = np.minimum.reduceat(values, firsts), np.maximum.reduceat(values, firsts)
    means: Floats = np.add.reduceat(values * chances, firsts).clip(lowest, highest)
    return means


def write(model: Tabular) -> str:
    if len(barred := np.argwhere(np.isneginf(model.rewards))):
        state, action = model.states.texts[barred[0, 0]], model.actions.texts[barred[0, 1]]
        message = f"Cassandra's format allows every action in every state, but `{action}` is not allowed in `{state}`"
        raise Unsupported(message, hint="save it as .pm, or give that action a low reward instead")
    states, actions = _names(model.states, "s"), _names(model.actions, "a")
    lines = [f"discount: {_text(model.discount)}", "values: reward"]
    lines += [f"states: {_declared(states)}", f"actions: {_declared(actions)}"]
    if model.observations:
        observations = _names(model.observations, "o")
        lines.append(f"observations: {_declared(observations)}")
    if model.start is not None:
        possible = np.flatnonzero(model.start)
        if len(possible) == 1:
            # Other readers take a lone number for a state only in an MDP.
            lines.append(f"start{' include' if model.observations else ''}: {states[possible[0]]}")
        else:
            lines.append(f"start: {' '.join(map(_text, model.start.tolist()))}")
    lines.append("")
    targets, chances = model.targets.tolist(), model.chances.tolist()
    for row, (first, stop) in enumerate(pairwise(model.starts.tolist())):
        # A second entry for a cell would replace the first, so repeats are added up.
        merged: dict[int, float] = {}
        for k in range(first, stop):
            merged[targets[k]] = merged.get(targets[k], 0.0) + chances[k]
        head = f"T: {actions[row % len(actions)]} : {states[row // len(actions)]}"
        lines += [f"{head} : {states[target]} {_text(chance)}" for target, chance in merged.items() if chance]
    if model.sensing is not None:
        lines.append("")
        is_shared = (model.sensing == model.sensing[0]).all()
        for action, matrix in zip(["*"] if is_shared else actions, model.sensing, strict=False):
            lines += [f"O: {action} : {states[s]} : {observations[o]} {_text(x)}" for s, o, x in _nonzero(matrix)]
    lines.append("")
    rest = " : * : *" if model.observations else " : *"
    lines += [f"R: {actions[a]} : {states[s]}{rest} {_text(x)}" for s, a, x in _nonzero(model.rewards)]
    return "\n".join(lines).rstrip() + "\n"


def _nonzero(matrix: Floats) -> Iterator[tuple[int, int, float]]:
    rows, columns = matrix.nonzero()
    return zip(rows.tolist(), columns.tolist(), matrix[rows, columns].tolist(), strict=True)


def _text(number: float) -> str:
    """The specification has no exponents, and wants a digit on each side of the point."""
    text = repr(float(number))
    return np.format_float_positional(number, trim="0") if "e" in text else text


def _declared(names: list[str]) -> str:
    return str(len(names)) if names[0] == "0" else " ".join(names)


def _names(domain: Domain, prefix: str) -> list[str]:
    """Distinct names that every reader of the format takes. Labels that count from 0 stay numbers."""
    names = list(domain.texts)
    if all(name == str(position) for position, name in enumerate(names)):
        return names
    plain = {name for name in names if _PLAIN_NAME.fullmatch(name)} - _RESERVED
    taken = plain | _RESERVED
    for position, text in enumerate(names):
        if text not in plain:
            name = re.sub(r"[^A-Za-z0-9-]+", "_", text).strip("_")
            name = name if name[:1].isalpha() else prefix + name
            while name in taken:
                name += f"_{position}"
            taken.add(name)
            names[position] = name
    return names
