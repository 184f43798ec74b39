"""A game in strategic form, with payoffs that compare exactly."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

import numpy as np

from pmdsl.core.arrays import Array, Flags, Floats, Ints
from pmdsl.core.labels import SAFE_INTEGER, Number
from pmdsl.engines.programs.equations import Exact, whole
from pmdsl.engines.programs.systems import NEAR

# For each player, or each information set, the chance of each move: floats, or fractions as objects.
Profile: TypeAlias = Sequence[Array]

_SHORT_DECIMALS = 10**6
_FLOAT_NOISE = 1e-14


class Matrix:
    """`numbers[player, strategy, strategy, …] / scale` is a payoff.

    The numbers are integers, or else floats that stand for the decimals that they print as.
    The last player gets `bonus` on top of every payoff.
    """

    def __init__(self, numbers: Array, scale: int = 1, bonus: Exact = 0) -> None:
        self.numbers = numbers
        self.bonus = bonus
        self.scale = scale
        self.shape = numbers.shape[1:]
        self.players = range(len(numbers))

    @classmethod
    def of(cls, payoffs: Array, scale: int = 1) -> Matrix:
        """From integers, floats, or fractions as objects."""
        if payoffs.dtype.kind == "f":
            for scale in (1, _SHORT_DECIMALS):
                if _are_multiples(payoffs.flat[:8], scale) and _are_multiples(payoffs, scale):
                    return cls(np.rint(payoffs * scale).astype(np.int64), scale)
            if len(payoffs) == 2 and (total := constant_sum(payoffs[0], payoffs[1])) is not None:
                return cls(np.stack([payoffs[0], -payoffs[0]]), 1, total)
            return cls(payoffs)
        if payoffs.dtype == object:
            tops, bottom = whole(payoffs.ravel().tolist())
            payoffs, scale = np.array(tops, object).reshape(payoffs.shape), scale * bottom
        is_small = max(-int(payoffs.min()), int(payoffs.max())) < SAFE_INTEGER // len(payoffs)
        return cls(payoffs.astype(np.int64 if is_small else object), scale)

    @property
    def has_floats(self) -> bool:
        return self.numbers.dtype.kind == "f"

    @cached_property
    def exact(self) -> Matrix:
        """The same game in integers."""
        if not self.has_floats:
            return self
        from decimal import Decimal

        decimals = [Decimal(repr(number)) for number in self.numbers.ravel().tolist()]
        places = max(0, *(-int(number.as_tuple().exponent) for number in decimals))
        tops = np.array([int(number.scaleb(places)) for number in decimals], object).reshape(self.numbers.shape)
        return Matrix(tops, 10**places, self.bonus)

    @cached_property
    def levelled(self) -> Floats:
        """Each player's payoffs, stretched to run from 0 to 1."""
        halved = self.numbers / 2 if self.has_floats else self.numbers
        return np.stack([(own - own.min()) / (own.max() - own.min() or 1) for own in halved]).astype(np.float64)

    @cached_property
    def is_constant_sum(self) -> bool:
        if self.has_floats:
            return len(self.players) == 2 and bool((self.numbers[0] == -self.numbers[1]).all())
        sums = self.numbers.sum(axis=0)
        return bool(sums.min() == sums.max())

    @cached_property
    def best_responses(self) -> Flags:
        """For each player and outcome, whether no other strategy of theirs would pay more."""
        return np.stack([own == own.max(axis=player, keepdims=True) for player, own in enumerate(self.numbers)])

    def pure_equilibria(self) -> Ints:
        return np.argwhere(self.best_responses.all(axis=0))

    def pure(self, outcome: Sequence[int] | Ints) -> Profile:
        return [certain(size, choice) for size, choice in zip(self.shape, outcome, strict=True)]

    def kept(self, strategies: Sequence[Ints]) -> Matrix:
        if all(len(own) == size for own, size in zip(strategies, self.shape, strict=True)):
            return self
        return Matrix(self.numbers[np.ix_(np.array(self.players), *strategies)], self.scale, self.bonus)

    def rows(self, player: int, numbers: Array | None = None) -> Array:
        """The player's payoffs: a row for each strategy, and a column for all that the others may do."""
        own = (self.numbers if numbers is None else numbers)[player]
        return rows_of(own, player)

    def fractions(self) -> Array:
        exact = self.exact
        numbers = exact.numbers.astype(object)
        numbers = numbers if exact.scale == 1 else numbers * Fraction(1, exact.scale)
        numbers[-1] += self.bonus
        return numbers

    def earnings(self, player: int, profile: Profile) -> Array:
        """What each strategy of the player earns against the others' mixtures."""
        bonus = self.bonus * (player == self.players[-1])
        if all(own.dtype == object for other, own in enumerate(profile) if other != player):
            tops, scale = self._whole_earnings(player, profile)
            return np.array([Fraction(top, scale) + bonus for top in tops.tolist()], object)
        payoffs = self.numbers[player] if self.has_floats else np.asarray(self.numbers[player] / self.scale, np.float64)
        return _against(payoffs, player, [own.astype(np.float64) for own in profile]) + float(bonus)

    def payoffs(self, profile: Profile) -> list[Number]:
        return [np.asarray(self.earnings(player, profile) @ profile[player]).item() for player in self.players]

    def is_equilibrium(self, profile: Profile) -> bool:
        """Exactly for fractions, and for floats to within 1e-9 of the spread of the payoffs that it leads to."""
        if any(own.dtype != object for own in profile):
            return all(own.min() >= 0 and abs(own.sum() - 1) <= NEAR for own in profile) and all(
                self._is_content(player, profile) for player in self.players
            )
        if all(1 in own and np.count_nonzero(own) == 1 for own in profile):
            return all(best[tuple(own.argmax() for own in profile)] for best in self.best_responses)
        for player, own in enumerate(profile):
            used, whole_earned = own.nonzero()[0], self._whole_earnings(player, profile)[0]
            if own[used].sum() != 1 or own[used].min() < 0 or whole_earned[used].min() < whole_earned.max():
                return False
        return True

    def _is_content(self, player: int, profile: Profile) -> bool:
        payoffs = self.levelled[player] if self.numbers.dtype == object else self.numbers[player].astype(np.float64)
        earned, used = _against(payoffs, player, profile), [own.nonzero()[0] for own in profile]
        payoff, chances = earned @ profile[player], [own[at] for own, at in zip(profile, used, strict=True)]
        spread = _against(np.abs(payoffs[np.ix_(*used)] - payoff), player, chances) @ chances[player]
        return bool(earned.max() - payoff <= NEAR * spread + _FLOAT_NOISE * abs(payoff))

    def _whole_earnings(self, player: int, profile: Profile) -> tuple[Array, int]:
        if self.has_floats and "exact" not in vars(self):
            # Only the payoffs that are met need to be spelt out.
            used_by = [np.arange(len(own)) if at == player else own.nonzero()[0] for at, own in enumerate(profile)]
            return self.kept(used_by).exact._whole_earnings(
                player, [x[at] for x, at in zip(profile, used_by, strict=True)]
            )
        numbers, scale = self.exact.numbers[player], self.exact.scale
        mixtures = list(profile)
        for other in (other for other in self.players if other != player):
            used = profile[other].nonzero()[0]
            tops, bottom = whole(profile[other][used].tolist())
            numbers, mixtures[other], scale = numbers.take(used, other), np.array(tops, object), scale * bottom
        return _against(numbers.astype(object), player, mixtures), scale


def constant_sum(first: Floats, second: Floats) -> Fraction | None:
    """The sum of two players' floats, if it differs between outcomes only by their own rounding."""
    if abs((first.flat[0] / 2 + second.flat[0] / 2) - (first.flat[-1] / 2 + second.flat[-1] / 2)) > _FLOAT_NOISE * max(
        abs(first.flat[0]), abs(first.flat[-1]), abs(second.flat[0]), abs(second.flat[-1])
    ):
        return None
    sizes, halves = np.maximum(np.abs(first), np.abs(second)), first / 2 + second / 2
    half = float(halves.flat[sizes.argmin()])
    misses, spread = np.abs(halves - half), min(np.ptp(first / 2), np.ptp(second / 2))
    if (misses > _FLOAT_NOISE * sizes).any() or misses.max() > NEAR * spread:
        return None
    return Fraction(0) if abs(half) <= _FLOAT_NOISE * sizes.min() else Fraction(f"{2 * half:.14g}")


def rows_of(table: Array, player: int) -> Array:
    """A table over outcomes, with a row for each strategy of the player."""
    return np.moveaxis(table, player, 0).reshape(table.shape[player], -1)


def certain(size: int, choice: int) -> Array:
    mixture = np.zeros(size, object)
    mixture[choice] = 1
    return mixture


def unit_rows(numbers: Array) -> tuple[Array, int]:
    """Integers as the least ones with the same differences in proportion, from 0, and the largest or 1."""
    shifted = numbers.astype(object) - int(numbers.min())
    shifted //= math.gcd(*shifted.ravel().tolist()) or 1
    return shifted, shifted.max() or 1


def _against(payoffs: Array, player: int, profile: Profile) -> Array:
    for other in reversed(range(len(profile))):
        if other != player:
            payoffs = (payoffs if other == payoffs.ndim - 1 else payoffs.swapaxes(-1, -2)) @ profile[other]
    return payoffs


def _are_multiples(numbers: Floats, scale: int) -> bool:
    return bool(np.abs(numbers).max() < 1e15 / scale and (np.rint(numbers * scale) / scale == numbers).all())
