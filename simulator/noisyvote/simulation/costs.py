"""What a trial costs in energy, and how its energy and its load depend on the rows, whose walks differ in length."""

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.store.records.trial import LOAD, RowLosses
from noisyvote_hw.base import Floats
from noisyvote_hw.system.power import digital_symbols

_UNFORMATTED_BITS = 32  # the length assumed for a word that has no format, to price sending it


def joules(prepared: PreparedTrial, inferences: int, computed: Floats, sent: Floats, analog_power: float = 0) -> float:
    """The energy of so many inferences, in which each live node computed and sent these numbers of words."""
    hardware, energy = prepared.hardware, prepared.design.energy
    assert energy is not None
    live, duration_s = hardware.live, inferences / hardware.timing.rate_hz
    scrubbed = hardware.stored_bits[live] * duration_s / (hardware.scrub_every_s or np.inf)
    bits = hardware.codec.bits[live] if hardware.codec else _UNFORMATTED_BITS
    word_cycles = 0 if hardware.cycles is None else hardware.cycles.mean(axis=1)[live] / hardware.words
    if energy.symbol_s:  # only digital links are then priced by the bit
        sent = sent * (digital_symbols(hardware)[live] > 0)
    gains = hardware.gains[live]
    return energy.joules(computed, computed * word_cycles, sent * bits, gains, scrubbed, duration_s, analog_power)


def costs_by_row(prepared: PreparedTrial) -> dict[str, RowLosses]:
    """The energy and the load of fault-free hardware. The `largest` of each is that of the longest possible walks.

    There is no energy where it follows the power that is sent, and no load unless walks can queue.
    """
    hardware, energy = prepared.hardware, prepared.design.energy
    live, timing = hardware.live, hardware.timing
    cycles, longest = np.zeros((len(live), 1)), np.zeros(len(live))
    if hardware.cycles is not None:
        cycles = hardware.cycles[live]
        longest = np.maximum(prepared.scenario.longest_walks()[live] + prepared.design.other_cycles, cycles.max(axis=1))

    found = {}
    if energy and not energy.symbol_s:
        words = np.full(len(live), float(hardware.words))
        mean = joules(prepared, 1, words, words)
        spare = energy.cycle_j * (longest - cycles.mean(axis=1)).sum()
        variance = (energy.cycle_j * cycles.sum(axis=0)).var()
        found["energy_j"] = RowLosses(
            rows=hardware.rows, mean=mean, mean_square=mean**2 + variance, largest=mean + spare
        )
    if timing.clock_hz and prepared.scenario.timing_of_longest_walks(prepared.design.other_cycles).can_queue():
        beside = timing.compute.means_s(hardware.size)[live] * timing.rate_hz if timing.compute else 0
        per_cycle = timing.rate_hz / timing.clock_hz
        mean = np.max(beside + per_cycle * cycles.mean(axis=1))  # each of the three is that of its own worst node
        variance = np.max((per_cycle * cycles).var(axis=1))
        largest = np.max(beside + per_cycle * longest)
        found[LOAD] = RowLosses(rows=hardware.rows, mean=mean, mean_square=mean**2 + variance, largest=largest)
    return found
