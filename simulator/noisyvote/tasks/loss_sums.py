"""The kernels behind `Task.accumulate`, which describes their arguments.

The truth arrays are repeated with a period of `rows`, and `x != x` tests for NaN, which is no answer. Sums are taken
over fixed blocks of inferences, so that no result depends on how a trial is cut into windows.
"""

import numpy as np

from noisyvote_hw.base import Floats, Singles, inlined, kernel, summing_kernel, wide_vectors
from noisyvote_hw.random.draws import BLOCK

_LARGEST = np.float32(3e38)


@inlined
def _block(at: int, stop: int, width: int, bins: int) -> tuple[int, int]:
    """The bin of inference `at`, and where the block that starts there ends."""
    which, end = min(at // width, bins), min(stop, at - at % BLOCK + BLOCK)
    return which, min(end, (which + 1) * width) if which < bins else end


@summing_kernel
def count_errors(
    scores: Singles, labels: Singles, exact: Singles, start: int, rows: int, width: int, totals: Floats, worst: Floats
) -> None:
    """Count the errors, mismatches, false negatives and unanswered inferences among a binary classifier's scores.

    A block is counted in float32, which is exact for so few, and much quicker than logic on vectors of flags.
    """
    wide_vectors()
    at, stop, zero, one = start, start + len(scores), np.float32(0), np.float32(1)
    while at < stop:
        which, end = _block(at, stop, width, len(totals) - 1)
        score, label, decision = scores[at - start : end - start], labels[at % rows :], exact[at % rows :]
        pluses = minuses = on_positive = on_decided = missed = records = zero
        record = np.float32(-worst[0])
        for i in range(len(score)):
            plus = one if score[i] >= zero else zero
            minus = one if score[i] < zero else zero
            is_positive = one if label[i] > zero else zero
            pluses += plus
            minuses += minus
            on_positive += is_positive * (plus - minus)
            on_decided += (one if decision[i] > zero else zero) * (plus - minus)
            missed += is_positive * (one - plus)
            records += one if score[i] * decision[i] < record else zero
        # The right answers are the minuses, except that on the positive rows the pluses take their place.
        mismatches = len(score) - (minuses + on_decided)
        totals[which, 0] += len(score) - (minuses + on_positive)
        totals[which, 1] += mismatches
        totals[which, 2] += missed
        totals[which, 3] += len(score) - (pluses + minuses)
        for i in range(len(score) if mismatches and (records or worst[1] < 0) else 0):
            size = min(abs(score[i]), _LARGEST) if score[i] == score[i] else zero
            if size > worst[0] and not (score[i] >= zero if decision[i] > zero else score[i] < zero):
                worst[0], worst[1] = size, at + i
        at = end


@kernel
def count_wrong_classes(
    decisions: Singles, labels: Singles, exact: Singles, start: int, rows: int, width: int, totals: Floats
) -> None:
    """Count the errors, mismatches and unanswered inferences among decisions that are the indices of classes."""
    wide_vectors()
    at, stop = start, start + len(decisions)
    while at < stop:
        which, end = _block(at, stop, width, len(totals) - 1)
        decided, label, own = decisions[at - start : end - start], labels[at % rows :], exact[at % rows :]
        errors = mismatches = lost = np.int32(0)
        for i in range(len(decided)):
            errors = np.int32(errors + (decided[i] != label[i]))
            mismatches = np.int32(mismatches + (decided[i] != own[i]))
            lost = np.int32(lost + (decided[i] != decided[i]))
        totals[which, 0] += errors
        totals[which, 1] += mismatches
        totals[which, 3] += lost
        at = end


@summing_kernel
def sum_errors(
    errors: Singles, targets: Singles, sizes: Singles, start: int, rows: int, width: int, totals: Floats, worst: Floats
) -> None:
    """Sum the first, second and fourth powers of a regressor's absolute errors, and write those errors to `sizes`.

    With no answer the training mean is predicted, which is 0 on the scale of `targets`.
    """
    wide_vectors()
    at, stop = start, start + len(errors)
    while at < stop:
        which, end = _block(at, stop, width, len(totals) - 1)
        error, target, size = errors[at - start : end - start], targets[at % rows :], sizes[at - start : end - start]
        squares = absolutes = fourths = 0.0
        lost = records = 0
        record = np.float32(worst[0])
        for i in range(len(error)):
            given, otherwise = error[i], target[i]
            absolute = min(abs(given if given == given else otherwise), _LARGEST)
            size[i], square = absolute, np.float64(absolute) * np.float64(absolute)
            squares, absolutes, fourths = squares + square, absolutes + np.float64(absolute), fourths + square * square
            lost, records = lost + (given != given), records + int(absolute > record)
        totals[which, 0] += squares
        totals[which, 1] += absolutes
        totals[which, 2] += fourths
        totals[which, 3] += lost
        if records:
            worst[0], worst[1] = size.max(), at + size.argmax()
        at = end
