"""The Kalman filter and its smoother.

At each position, x = F x + c + noise of covariance Q, and each reading is H x + d + its own noise of variance R.
`kinds` says which of the stacked systems a position has. One whose F is 0 begins a sequence.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pmdsl.core.arrays import Flags, Floats, Ints
from pmdsl.core.context import Context
from pmdsl.core.kernel import Kernel, helper, scratch

FINE, DECIDED, TOO_WIDE = 0, 1, 2
_LOG_TWO_PI = math.log(2 * math.pi)
_SETTLED = 1e-14
# A reading that shrinks a variance by more than this leaves too few digits in the covariances.
_MOST_SHRINK = 1e11
_MOST_CANCELLED = 1e6


class Systems(NamedTuple):
    F: Floats
    c: Floats
    Q: Floats
    H: Floats
    d: Floats
    R: Floats
    own: Floats  # each reading's own noise, which is R unless the reading is part of the state


@helper
def _predict(F: Floats, Q: Floats, cov: Floats, product: Floats, size: int) -> None:
    for i in range(size):
        for j in range(size):
            product[i, j] = 0.0
        for k in range(size):
            slope = F[i, k]
            if slope != 0:
                for j in range(size):
                    product[i, j] += slope * cov[k, j]
    for i in range(size):
        for j in range(i + 1):
            total = Q[i, j]
            for k in range(size):
                total += product[i, k] * F[j, k]
            cov[i, j] = cov[j, i] = total


@helper
def _update(h: Floats, noise: float, cov: Floats, gain: Floats, spread: Floats, rest: Floats, size: int) -> float:
    """Condition the covariance on one reading, in Joseph's form. It returns the reading's variance."""
    variance, scale = 0.0, 0.0
    for j in range(size):
        spread[j] = 0.0
    for k in range(size):
        slope = h[k]
        if slope != 0:
            scale += slope * slope * cov[k, k]
            for j in range(size):
                spread[j] += slope * cov[k, j]
    for j in range(size):
        variance += h[j] * spread[j]
    variance = max(variance, 0.0) + noise
    if variance <= 1e-13 * scale and noise == 0:
        return 0.0
    for j in range(size):
        gain[j] = spread[j] / variance
    for i in range(size):
        own, total = gain[i], 0.0
        for j in range(size):
            cov[i, j] -= own * spread[j]
            total += cov[i, j] * h[j]
        rest[i] = noise * own - total
    for i in range(size):
        own = rest[i]
        for j in range(size):
            cov[i, j] += own * gain[j]
    # What an exact reading decides must be left with no spread at all, or rounding would pass for one.
    for i in range(size if noise == 0 else 0):
        if cov[i, i] <= 1e-14 * gain[i] * spread[i]:
            for j in range(size):
                cov[i, j] = cov[j, i] = 0.0
    return variance


@Kernel
def kalman_filter(
    width: tuple[int, ...],
    F: Floats,
    c: Floats,
    Q: Floats,
    H: Floats,
    d: Floats,
    R: Floats,
    own: Floats,
    kinds: Ints,
    readings: Floats,
    is_seen: Flags,
    last_mean: Floats,
    last_cov: Floats,
    means: Floats,
    covs: Floats,
) -> tuple[float, int, int]:
    """Carry the last mean and covariance through a chunk, and keep each unless `means` is empty.

    It returns the log likelihood, and the position and cause of any failure. Once the covariance stops changing,
    the gains are reused for as long as the system and the gaps stay the same.
    """
    size, count = len(width) - 1 if len(width) > 1 else len(last_mean), len(readings)
    gains, weights = np.zeros((count, size)), np.zeros(count)
    cov, before, product = scratch(width, (size, size)), scratch(width, (size, size)), scratch(width, (size, size))
    mean, ahead, spread, rest = (
        scratch(width, (size,)),
        scratch(width, (size,)),
        scratch(width, (size,)),
        scratch(width, (size,)),
    )
    for i in range(size):
        mean[i] = last_mean[i]
        for j in range(size):
            cov[i, j] = before[i, j] = last_cov[i, j]
    log, constant, is_settled = 0.0, 0.0, False
    for t in range(len(kinds)):
        kind = kinds[t]
        if is_settled:
            is_settled = kind == kinds[t - 1]
            for m in range(count):
                is_settled &= is_seen[m, t] == is_seen[m, t - 1]
        if not is_settled:
            _predict(F[kind], Q[kind], cov, product, size)
            constant, is_settled = 0.0, True
            for m in range(count):
                if is_seen[m, t]:
                    variance = _update(H[kind, m], R[kind, m], cov, gains[m], spread, rest, size)
                    if variance == 0:
                        return log, t, DECIDED
                    if size > 1 and 0 < own[kind, m] * _MOST_SHRINK < variance:
                        return log, t, TOO_WIDE
                    weights[m] = 1 / variance
                    constant += np.log(variance) + _LOG_TWO_PI
            for i in range(size):
                for j in range(i + 1):
                    change = abs(cov[i, j] - before[i, j])
                    is_settled &= change * change <= _SETTLED * _SETTLED * cov[i, i] * cov[j, j]
                    before[i, j] = cov[i, j]
        for i in range(size):
            total = c[kind, i]
            for j in range(size):
                total += F[kind, i, j] * mean[j]
            ahead[i] = total
        surprise = constant
        for m in range(count):
            if is_seen[m, t]:
                error = readings[m, t] - d[kind, m]
                for j in range(size):
                    error -= H[kind, m, j] * ahead[j]
                for j in range(size):
                    ahead[j] += gains[m, j] * error
                surprise += error * error * weights[m]
        log -= surprise / 2
        for i in range(size):
            mean[i] = ahead[i]
        if len(means):
            for i in range(size):
                means[t, i] = mean[i]
                for j in range(size):
                    covs[t, i, j] = cov[i, j]
    for i in range(size):
        last_mean[i] = mean[i]
        for j in range(size):
            last_cov[i, j] = cov[i, j]
    return log, -1, FINE


@Kernel
def _follow_back(gains: Floats, floors: Floats, own: Ints, predicted: Floats, means: Floats, covs: Floats) -> None:
    """From the last row, which is smoothed, turn the filtered rows before it into smoothed ones."""
    size = means.shape[1]
    product, cov = np.empty((size, size)), covs[len(own)].copy()
    for t in range(len(own) - 1, -1, -1):
        _predict(gains[own[t]], floors[own[t]], cov, product, size)
        for i in range(size):
            for j in range(size):
                means[t, i] += gains[own[t], i, j] * (means[t + 1, j] - predicted[t, j])
                covs[t, i, j] = cov[i, j]


def plain_seconds(length: int, size: int, readings: int) -> float:
    return length * (6e-6 + 2.5e-7 * size * size * (1.5 * size + 4 * readings + 3))


@Kernel
def _correct_back(
    F: Floats,
    c: Floats,
    Q: Floats,
    H: Floats,
    d: Floats,
    R: Floats,
    kinds: Ints,
    readings: Floats,
    is_seen: Flags,
    pull: Floats,
    bend: Floats,
    means: Floats,
    covs: Floats,
    is_doubtful: Flags,
) -> None:
    """Bryson and Frazier's smoother, which inverts nothing. Row t of `means` and `covs` is the position before t.

    `pull` and `bend` carry the slope and curvature of the later readings' log likelihood. A row whose covariance
    would be lost in the subtraction is left as it is, and marked.
    """
    size, count = len(pull), len(readings)
    cov, product, loss, nothing = (
        np.empty((size, size)),
        np.empty((size, size)),
        np.empty((size, size)),
        np.zeros((size, size)),
    )
    gains, variances, errors = np.zeros((count, size)), np.zeros(count), np.zeros(count)
    mean, spread, rest, turned = np.empty(size), np.empty(size), np.empty(size), np.empty((size, size))
    for t in range(len(kinds) - 1, -1, -1):
        kind = kinds[t]
        for i in range(size):
            mean[i] = c[kind, i]
            for j in range(size):
                mean[i] += F[kind, i, j] * means[t, j]
                cov[i, j], turned[j, i] = covs[t, i, j], F[kind, i, j]
        _predict(F[kind], Q[kind], cov, product, size)
        for m in range(count):
            if is_seen[m, t]:
                variances[m] = _update(H[kind, m], R[kind, m], cov, gains[m], spread, rest, size)
                errors[m] = readings[m, t] - d[kind, m]
                for j in range(size):
                    errors[m] -= H[kind, m, j] * mean[j]
                for j in range(size):
                    mean[j] += gains[m, j] * errors[m]
        for m in range(count - 1, -1, -1):
            if is_seen[m, t]:
                slope, curve = errors[m] / variances[m], 1 / variances[m]
                for i in range(size):
                    slope -= gains[m, i] * pull[i]
                    spread[i] = 0.0
                    for j in range(size):
                        spread[i] += bend[i, j] * gains[m, j]
                    curve += gains[m, i] * spread[i]
                for i in range(size):
                    pull[i] += H[kind, m, i] * slope
                    for j in range(size):
                        bend[i, j] += H[kind, m, i] * (curve * H[kind, m, j] - spread[j]) - spread[i] * H[kind, m, j]
        _predict(turned, nothing, bend, product, size)
        for i in range(size):
            rest[i] = 0.0
            for j in range(size):
                rest[i] += turned[i, j] * pull[j]
                loss[i, j] = bend[i, j]
        _predict(covs[t], nothing, loss, product, size)
        for i in range(size):
            pull[i], scale = rest[i], 0.0
            for j in range(size):
                scale += abs(covs[t, i, j]) * np.sqrt(abs(bend[j, j]))
            is_doubtful[t] |= scale * scale > _MOST_CANCELLED * max(covs[t, i, i] - loss[i, i], 0.0)
        for i in range(0 if is_doubtful[t] else size):
            for j in range(size):
                means[t, i] += covs[t, i, j] * pull[j]
        for i in range(0 if is_doubtful[t] else size):
            for j in range(size):
                covs[t, i, j] -= loss[i, j]


def smooth(systems: Systems, kinds: Ints, readings: Floats, means: Floats, covs: Floats, context: Context) -> None:
    """Turn filtered means and covariances into smoothed ones. A reading is NaN where there is none.

    Each of the two smoothers loses digits where the other does not: one under a wide start, one without noise.
    """
    length, size = means.shape
    kernel = _correct_back.choose(3 * plain_seconds(length, size, len(readings)), context)
    pull, bend, is_doubtful = np.zeros(size), np.zeros((size, size)), np.zeros(length, bool)
    stride = max(1, min(2**24 // size**3, 2**14))
    for last in range(length, 1, -stride):
        context.check("smoothing", 1 - last / length)
        first = max(last - stride, 1)
        own, before = readings[:, first:last], slice(first - 1, last - 1)
        seen = np.ascontiguousarray(np.nan_to_num(own)), np.ascontiguousarray(~np.isnan(own))
        kernel(*systems[:6], kinds[first:last], *seen, pull, bend, means[before], covs[before], is_doubtful[before])
    edges = np.flatnonzero(np.diff(is_doubtful, prepend=False)).reshape(-1, 2)
    for first, last in edges.tolist():
        _smooth_by_gains(systems, kinds[first : last + 1], means[first : last + 1], covs[first : last + 1], context)


def _smooth_by_gains(systems: Systems, kinds: Ints, means: Floats, covs: Floats, context: Context) -> None:
    """Rauch, Tung and Striebel's smoother, in a form that only adds covariances."""
    length, size = means.shape
    kernel = _follow_back.choose(plain_seconds(length, size, 0), context)
    stride = max(1, min(2**20 // size**3, 2**14))
    for last in range(length - 1, 0, -stride):
        context.check()
        first = max(last - stride, 0)
        later = kinds[first + 1 : last + 1]
        # While the filter is settled, one gain serves.
        is_new = np.append(True, (np.diff(covs[first:last], axis=0) != 0).any(axis=(1, 2)) | (np.diff(later) != 0))
        cov, F, Q = covs[first:last][is_new], systems.F[later[is_new]], systems.Q[later[is_new]]
        ahead = F @ cov @ F.mT + Q
        sds = np.sqrt(np.maximum(np.einsum("tii->ti", ahead), 0))
        scales = np.divide(1, sds, out=np.zeros_like(sds), where=sds > 0)
        scales = scales[:, :, None] * scales[:, None, :]
        gains = cov @ F.mT @ (np.linalg.pinv(ahead * scales, 1e-14, hermitian=True) * scales)
        rest = np.eye(size) - gains @ F
        floors = rest @ cov @ rest.mT + gains @ Q @ gains.mT
        predicted = np.einsum("tij,tj->ti", systems.F[later], means[first:last]) + systems.c[later]
        kernel(gains, floors, is_new.cumsum() - 1, predicted, means[first : last + 1], covs[first : last + 1])


def repeated(F: Floats, c: Floats, Q: Floats, power: int) -> tuple[Floats, Floats, Floats]:
    """The one step that does as much as `power` of these."""
    result = np.eye(len(c)), np.zeros_like(c), np.zeros_like(Q)
    with np.errstate(over="ignore", invalid="ignore"):
        while power:
            if power & 1:
                result = F @ result[0], F @ result[1] + c, F @ result[2] @ F.T + Q
            F, c, Q, power = F @ F, F @ c + c, F @ Q @ F.T + Q, power >> 1
    return result
