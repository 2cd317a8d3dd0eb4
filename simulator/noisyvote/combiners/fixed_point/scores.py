"""The kernels that turn samples into integer scores. Samples are (classes, nodes, inferences), and 0 where lost."""

import numpy as np

from noisyvote.combiners.fixed_point.samples import Samples
from noisyvote_hw.base import Flags, Ints, inlined, kernel, wide_vectors

_LANES = 512  # inferences that are worked on side by side: few enough to stay in the first-level cache


@kernel
def weighted_sums(factors: Samples, samples: Samples, bias: int) -> Ints:
    """`bias` + Σ factor × sample, (classes, inferences)."""
    wide_vectors()
    sums = np.full((len(samples), samples.shape[2]), bias, np.int64)
    for index in range(len(samples)):
        for first in range(0, samples.shape[2], _LANES):
            out = sums[index, first : first + _LANES]
            for node in range(len(factors)):
                own, factor = samples[index, node, first:], factors[node]
                for i in range(len(out)):
                    out[i] += np.int64(factor) * np.int64(own[i])
    return sums


@kernel
def lost_sums(terms: Ints, arrived: Flags) -> Ints:
    """For each inference, the sum of the terms of the nodes whose words did not arrive."""
    wide_vectors()
    sums = np.zeros(arrived.shape[1], np.int64)
    for first in range(0, len(sums), _LANES):
        out = sums[first : first + _LANES]
        for node in range(len(terms)):
            own, term = arrived[node, first:], terms[node]
            for i in range(len(out)):
                out[i] += 0 if own[i] else term
    return sums


@inlined
def _quotient(numerator: int, denominator: int) -> int:
    denominator = max(denominator, 1)
    size = np.int64(np.uint64(abs(numerator) + (denominator >> 1)) // np.uint64(denominator))
    return size if numerator >= 0 else -size  # type: ignore[return-value]


@kernel
def divided(numerators: Ints, denominators: Ints) -> Ints:
    """The quotients, rounded to the nearest with halves away from 0. A denominator of 0 counts as 1."""
    quotients = np.empty(len(numerators), np.int64)
    for i in range(len(numerators)):
        quotients[i] = _quotient(numerators[i], denominators[i])
    return quotients


@kernel
def leads(samples: Samples, arrived: Flags) -> Ints:
    """For one class, the positive samples less the negative ones. For many, the nodes whose largest each class has."""
    wide_vectors()
    votes, largest = np.zeros((len(samples), samples.shape[2]), np.int32), np.empty(samples.shape[2], np.int32)
    for node in range(samples.shape[1]):
        own, out, here = samples[0, node], votes[0], arrived[node]
        if len(samples) == 1:
            for i in range(len(own)):
                out[i] += np.int32(own[i] > 0) - np.int32(own[i] < 0)
            continue
        for i in range(len(own)):
            largest[i] = own[i]
        for index in range(1, len(samples)):
            own = samples[index, node]
            for i in range(len(own)):
                largest[i] = max(largest[i], own[i])
        for index in range(len(samples)):
            own, out = samples[index, node], votes[index]
            for i in range(len(own)):
                out[i] += np.int32((own[i] == largest[i]) & here[i])
    return votes.astype(np.int64)


@kernel
def trimmed_means(samples: Samples, arrived: Flags, network: Ints, cuts: Ints, fraction_bits: int) -> Ints:
    """The means of the samples that arrived, without the `cuts[n]` lowest and highest of n, with these further bits.

    The sorting `network` sorts many inferences at once, one in each vector lane, with lost samples last.
    """
    wide_vectors()
    classes, nodes, inferences = samples.shape
    means, lanes = np.empty((classes, inferences), np.int64), np.empty((nodes, _LANES), np.int32)
    begin, end, total = np.empty(_LANES, np.int32), np.empty(_LANES, np.int32), np.empty(_LANES, np.int64)
    last = np.int32(2**31 - 1)
    for index in range(classes):
        for first in range(0, inferences, _LANES):
            out = means[index, first : first + _LANES]
            end[:], total[:] = 0, 0
            for node in range(nodes):
                own, here, row = samples[index, node, first:], arrived[node, first:], lanes[node]
                for i in range(len(out)):
                    row[i] = max(own[i], np.int32(-last - 1) if here[i] else last)
                    end[i] += here[i]
            for pair in range(len(network)):
                low, high = lanes[network[pair, 0]], lanes[network[pair, 1]]
                for i in range(len(out)):
                    low[i], high[i] = min(low[i], high[i]), max(low[i], high[i])
            for i in range(len(out)):
                begin[i] = cuts[end[i]]
                end[i] -= begin[i]
            for rank in range(begin[: len(out)].min(), end.max()):
                row = lanes[rank]
                for i in range(len(out)):
                    total[i] += np.int64(row[i]) * ((begin[i] <= rank) & (rank < end[i]))
            for i in range(len(out)):
                out[i] = _quotient(total[i] << fraction_bits, np.int64(end[i] - begin[i]))  # type: ignore[arg-type]
    return means
