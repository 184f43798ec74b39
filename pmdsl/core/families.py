"""The distributions that have parameters, on arrays of floats: the continuous ones, and those of counts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pmdsl.core.arrays import Floats
from pmdsl.core.labels import label_text

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Family(NamedTuple):
    """Each function takes the parameters last. Of those, the ones from `first_named` on are always written by name.

    `log_chance` is a log density, or for a count a log probability. `moments` gives the mean and the variance.
    """

    name: str
    parameters: tuple[str, ...]
    needs: str
    is_valid: Callable[..., Any]
    draw: Callable[..., Any]
    log_chance: Callable[..., Any]
    moments: Callable[..., tuple[Any, Any]]
    is_count: bool = False
    first_named: int = 2


class Continuous:
    """A continuous distribution as a value. It can only be drawn from, with `~`."""

    description = "a continuous distribution"

    def __init__(self, op: str, arguments: tuple[Any, ...]) -> None:
        self.op = op
        self.arguments = arguments

    def __str__(self) -> str:
        return f"{FAMILIES[self.op].name}({', '.join(map(label_text, self.arguments))})"


def _log_gamma(numbers: Any) -> Floats:
    top = np.max(numbers)
    if np.size(numbers) > 100 and np.min(numbers) > 0 and top < np.size(numbers) and _is_count(numbers).all():
        values, places = np.arange(top + 1), numbers.astype(np.int64)
    else:
        values, places = np.unique(numbers, return_inverse=True)
    logs = np.array([math.lgamma(value) if 0 < value < 1e300 else math.inf for value in values.tolist()])
    return np.asarray(logs[places]).reshape(np.shape(numbers))


def _times_log(count: Any, chance: Any) -> Floats:
    """count × log(chance), where 0 × log 0 is 0."""
    logs = np.log(chance)
    product: Floats = count * logs
    return product if np.isfinite(logs).all() else np.where(count == 0, 0.0, product)


def _within(is_inside: Any, logs: Floats) -> Floats:
    return logs if np.all(is_inside) else np.where(is_inside, logs, -math.inf)


def _is_count(x: Any, least: int = 0) -> Any:
    return (x >= least) & (x == np.floor(x))


def _normal(x: Any, mean: Any, sd: Any) -> Floats:
    logs = np.subtract(x, mean, out=np.empty(np.broadcast(x, mean, sd).shape))
    logs *= math.sqrt(0.5) / sd
    logs *= logs
    return np.asarray(np.subtract(-np.log(sd) - LOG_ROOT_TWO_PI, logs, out=logs))


def _gamma(x: Any, shape: Any, rate: Any) -> Floats:
    return _within(x >= 0, shape * np.log(rate) - _log_gamma(shape) + _times_log(shape - 1, x) - rate * x)


def _beta(x: Any, a: Any, b: Any) -> Floats:
    scale = _log_gamma(a + b) - _log_gamma(a) - _log_gamma(b)
    return _within((x >= 0) & (x <= 1), scale + _times_log(a - 1, x) + _times_log(b - 1, 1 - x))


def _binomial(x: Any, n: Any, p: Any) -> Floats:
    ways = _log_gamma(n + 1) - _log_gamma(x + 1) - _log_gamma(n - x + 1)
    return _within(_is_count(x) & (x <= n), ways + _times_log(x, p) + _times_log(n - x, 1 - p))


def _gamma_family(name: str, last: str) -> Family:
    """`gamma` or `exponential`, which is a gamma of shape 1, by rate or by scale."""
    parameters = ("shape", last) if name == "gamma" else (last,)

    def standard(*given: Any) -> tuple[Any, Any]:
        return given[0] if name == "gamma" else 1.0, given[-1] if last == "rate" else 1 / given[-1]

    return Family(
        name,
        parameters,
        f"a {' and a '.join(parameters)} above 0",
        lambda *given: (given[0] > 0) & (given[-1] > 0),
        lambda random, size, *given: random.standard_gamma(standard(*given)[0], size) / standard(*given)[1],
        lambda x, *given: _gamma(x, *standard(*given)),
        lambda *given: (np.divide(*standard(*given)), np.divide(*standard(*given)) / standard(*given)[1]),
        first_named=len(parameters) - 1,
    )


# By the operator that stands for each in a term.
FAMILIES = {
    "normal": Family(
        "normal",
        ("mean", "sd"),
        "an sd above 0",
        lambda mean, sd: sd > 0,
        lambda random, size, mean, sd: mean + sd * random.standard_normal(size),
        _normal,
        lambda mean, sd: (mean, sd * sd),
    ),
    "uniform by low": Family(
        "uniform",
        ("low", "high"),
        "`low` below `high`",
        lambda low, high: low < high,
        lambda random, size, low, high: low + (high - low) * random.random(size),
        lambda x, low, high: np.where((x >= low) & (x <= high), -np.log(high - low), -math.inf),
        lambda low, high: ((low + high) / 2, (high - low) ** 2 / 12),
        first_named=0,
    ),
    "beta": Family(
        "beta",
        ("a", "b"),
        "two numbers above 0",
        lambda a, b: (a > 0) & (b > 0),
        lambda random, size, a, b: random.beta(a, b, size),
        _beta,
        lambda a, b: (a / (a + b), a * b / (a + b) ** 2 / (a + b + 1)),
    ),
    **{f"{name} by {by}": _gamma_family(name, by) for name in ("gamma", "exponential") for by in ("rate", "scale")},
    "poisson": Family(
        "poisson",
        ("rate",),
        "a mean from 0 to 10^18",
        lambda rate: (rate >= 0) & (rate <= 1e18),
        lambda random, size, rate: random.poisson(rate, size),
        lambda x, rate: _within(_is_count(x), _times_log(x, rate) - rate - _log_gamma(x + 1)),
        lambda rate: (rate, rate),
        is_count=True,
    ),
    "binomial": Family(
        "binomial",
        ("n", "p"),
        "a whole number of trials, and a probability between 0 and 1",
        lambda n, p: _is_count(n) & (n <= 1e18) & (p >= 0) & (p <= 1),
        lambda random, size, n, p: random.binomial(np.asarray(n, np.int64), p, size),
        _binomial,
        lambda n, p: (n * p, n * p * (1 - p)),
        is_count=True,
    ),
    "geometric": Family(
        "geometric",
        ("p",),
        "a probability above 0, and at most 1",
        lambda p: (p > 0) & (p <= 1),
        lambda random, size, p: random.geometric(p, size),
        lambda x, p: _within(_is_count(x, 1), np.log(p) + _times_log(x - 1, 1 - p)),
        lambda p: (1 / p, (1 - p) / (p * p)),
        is_count=True,
    ),
}
CONTINUOUS = tuple(op for op, family in FAMILIES.items() if not family.is_count)
