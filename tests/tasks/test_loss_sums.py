import numpy as np

from noisyvote.tasks.loss_sums import count_errors
from noisyvote_hw.signal import repeated


def test_errors_are_counted_exactly_in_each_bin():
    rng = np.random.default_rng(0)
    rows, start, count, width = 77, 1000, 9000, 2500
    labels, exact = rng.choice([-1.0, 1.0], (2, rows))
    scores = rng.choice(np.float32([-np.inf, -2, -1e-30, -0.0, 0, 3, np.inf, np.nan]), count)
    totals = np.zeros((4, 4))
    count_errors(scores, repeated(labels), repeated(exact), start, rows, width, totals, np.full(2, -1.0))

    inferences = np.arange(start, start + count)
    decided = np.select([scores >= 0, scores < 0], [1, -1], 0)
    label, own = labels[inferences % rows], exact[inferences % rows]
    losses = decided != label, decided != own, (label == 1) & (decided != 1), decided == 0
    np.testing.assert_array_equal(totals.T, [np.bincount(inferences // width, loss) for loss in losses])
