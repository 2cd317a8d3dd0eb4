"""What is known of an injection before anything is trained: what it costs, and its parts."""

import math

from noisyvote.injection.reception import noise_passes
from noisyvote.scenario.schema.injected import widest_strike
from noisyvote.scenario.schema.scenario import Scenario

_PART_S = 1.0
_PARTS_PER_NODE = 32  # at most, as each part runs its nodes' whole programs once more
_NODE_S, _BIT_S, _WALK_S, _RESULT_S, _FULL_WORD_S = 1.5e-3, 1e-6, 1.2e-8, 5e-9, 4e-9


def injection_cost_s(scenario: Scenario) -> float:
    """Estimate the CPU time to flip every bit of one point's node memory in turn, without training."""
    if scenario.memory is None:
        return 0
    rows = scenario.data.evaluation_rows
    blocks, words, path = scenario.ensemble.usual_size(scenario.data)
    word_bits = memory_bits(scenario) / (blocks * words)
    patterns, passes = word_bits * widest_strike(scenario), noise_passes(rows) if scenario.channels else 1
    full = sum(each.is_plug_in or each.detects_faults for each in scenario.combiners)
    results_s = len(scenario.combiners) * _RESULT_S + full * _images(scenario) * _FULL_WORD_S
    walks_s = rows * path * (_WALK_S + passes * results_s)
    return _NODE_S * _images(scenario) + blocks * patterns * (words * _BIT_S + walks_s)


def memory_bits(scenario: Scenario) -> float:
    """About how many bits the nodes' memories hold together."""
    if scenario.memory is None:
        return 0
    words = scenario.ensemble.usual_size(scenario.data).words
    return words * (scenario.memory.bits + math.log2(scenario.data.facts.features * words / _images(scenario)) + 2)


def injection_parts(scenario: Scenario) -> int:
    """Into how many units of work an injection is split. Each is a share of the programs' blocks."""
    wanted = round(injection_cost_s(scenario) / _PART_S)
    blocks = scenario.ensemble.usual_size(scenario.data).blocks
    return max(min(wanted, blocks, _PARTS_PER_NODE * _images(scenario)), 1)


def _images(scenario: Scenario) -> int:
    return scenario.size * scenario.data.task_type.words
