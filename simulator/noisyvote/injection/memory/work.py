"""What is known of an injection before anything is trained: its size, and its parts."""

import math

from noisyvote.injection.baseline import noise_passes
from noisyvote.injection.memory.sampling import WORK_OF_EFFORT
from noisyvote.scenario.schema.injected import strike_heights, widest_strike
from noisyvote.scenario.schema.scenario import Scenario

_FLIPS_PER_PART = 10**6
_RESULTS_PER_PART = 10**8  # with one of these, a part lasts about a second
_WORK_PER_PART = 3e10  # multiplications, for a program that states its `flip_work`
_PARTS_PER_NODE = 32  # at most, as each part runs its nodes' whole programs once more


def memory_bits(scenario: Scenario) -> float:
    """About how many bits the nodes' memories hold together."""
    if scenario.memory is None:
        return 0
    size = scenario.ensemble.usual_size(scenario.data)
    index_bits = math.log2(scenario.data.facts.features * size.words / _images(scenario)) + 2
    return size.words * (size.word_bits or scenario.memory.bits + index_bits)


def injection_parts(scenario: Scenario) -> int:
    """Into how many units of work an injection is split. Each is a share of the programs' blocks."""
    if scenario.memory is None:
        return 1
    blocks, words, path, _, flip_work = scenario.ensemble.usual_size(scenario.data)
    rows = scenario.data.evaluation_rows
    flips = memory_bits(scenario) * widest_strike(scenario) * sum(strike_heights(scenario))
    changed_rows = flips * rows * path / words  # a row reads `path` of a block's words
    passes = noise_passes(rows) if scenario.channels else 1
    # These combiners are run on every node's word, and the others only on the word that changed.
    on_all_words = sum(each.is_plug_in or each.detects_faults for each in scenario.combiners)
    results = changed_rows * (1 + passes * (len(scenario.combiners) + on_all_words * _images(scenario)))
    wanted = round(flips / _FLIPS_PER_PART + results / _RESULTS_PER_PART)
    if flip_work:
        allowed = scenario.run.injection_effort * WORK_OF_EFFORT
        wanted = round(min(flip_work * rows, allowed) / _WORK_PER_PART)
    return max(min(wanted, blocks, _PARTS_PER_NODE * _images(scenario)), 1)


def _images(scenario: Scenario) -> int:
    return scenario.size * scenario.ensemble.programs_per_node(scenario.data)
