"""From the words that read-backs found changed to strikes: flips of the same bits at consecutive addresses are one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, product
from typing import NamedTuple

from noisyvote_hw.devices.beam.log import DeviceLog, FoundUpset


class Shape(NamedTuple):
    width: int  # in neighbouring bits
    height: int  # in consecutive addresses


class FoundStrike(NamedTuple):
    """Flips in one read-back that look like one strike."""

    upset: int  # the index in its log of the word at its lowest address
    time_s: float
    shape: Shape


def strikes_in(log: DeviceLog) -> list[FoundStrike]:
    """The strikes that count towards the rate. They go by the device's own addresses, whichever image lies there."""
    runs = [(at, upset, *run) for at, upset in enumerate(log.upsets) for run in _runs(upset)]
    places = {(upset.time_s, upset.unix_s, bits, upset.address) for _, upset, _, bits in runs}
    strikes = []
    for at, upset, width, bits in runs:
        alike = upset.time_s, upset.unix_s, bits
        if (*alike, upset.address - 1) in places:
            continue
        height = 1
        while (*alike, upset.address + height) in places:
            height += 1
        strikes.append(FoundStrike(at, upset.time_s, Shape(width, height)))
    return strikes


def _runs(upset: FoundUpset) -> Iterator[tuple[int, tuple[int, ...]]]:
    """The width of each run of neighbouring flips in a word, with a key that the same run has in any other word."""
    mask = upset.mask ^ upset.stuck
    positions = tuple(bit for bit in range(mask.bit_length()) if mask >> bit & 1)
    for width, end in zip(upset.widths, accumulate(upset.widths), strict=True):
        if len(positions) == sum(upset.widths):
            yield width, positions[end - width : end]
        else:  # the log does not say which of the flipped bits are in use, so the whole masks must agree
            yield width, (*positions, -end)


def without_coincidences(logs: Sequence[tuple[DeviceLog, list[FoundStrike]]]) -> Counter[Shape]:
    """The strikes of each shape, after parting as many as are expected to be two that met by chance.

    In one read-back, a second strike of the same width lies just after a first with a chance of one in the bits.
    """
    seen = Counter(strike.shape for _, strikes in logs for strike in strikes)
    chances = sum(
        count * (count - 1) / log.bits
        for log, strikes in logs
        for count in Counter(strike.time_s for strike in strikes).values()
    )
    counts = seen.copy()
    for first, second in product(sorted(seen), repeat=2):
        if first.width == second.width:
            joined = Shape(first.width, first.height + second.height)
            expected = chances * seen[first] * seen[second] / seen.total() ** 2
            parted = min(round(expected), counts[joined])
            counts[joined] -= parted
            counts[first] += parted
            counts[second] += parted
    return +counts
