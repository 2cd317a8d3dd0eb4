"""What flips do to a network's outputs. A flip changes few channels of one layer, so the work starts from those."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from noisyvote_hw.base import Flags, Floats, Ints, page_aligned
from noisyvote_hw.programs.base import Inputs
from noisyvote_hw.programs.networks.flip_kernels import Found, Groups, flip_tile
from noisyvote_hw.programs.networks.geometry import LANES
from noisyvote_hw.programs.networks.graph import Graph, Operator, Step
from noisyvote_hw.programs.networks.kernels import Arena, Code, Outputs, run_tile
from noisyvote_hw.programs.networks.parameters import FIELDS, WORD_BITS, Changes, Numbers, Packing

_WORK_OF_A_VALUE = 8  # to scale and store an output, in multiplications
_USUAL_DISTINCT = 100  # values that all the flips of one unit give on one row


class ChangedOutputs(NamedTuple):
    """The outputs of one tile of rows under all flips. Many flips can share an outcome."""

    flips: Ints  # for each pair of a flip and a row whose outputs it changes: span × patterns + pattern
    outcomes: Numbers  # and the index of its outcome
    rows: Ints  # of each outcome
    outputs: Outputs


def new_arena(graph: Graph) -> Arena:
    arena = page_aligned(1, (1 + sum(graph.sizes)) * LANES).view(np.int32).reshape(-1, LANES)
    arena[0] = 0
    return arena


def changed_outputs(
    graph: Graph, packing: Packing, code: Code, intact: Numbers, spans: Ints, patterns: Ints, inputs: Inputs
) -> Iterator[ChangedOutputs]:
    """XOR each pattern into the words of each span, and yield what changes. Each batch is overwritten by the next."""
    order, groups, changes = _grouped(graph, packing, packing.changes(intact, spans, patterns))
    numbers = intact.copy()
    arenas = new_arena(graph), new_arena(graph)
    room = len(order) * LANES + 1
    flips, outcomes_of_flips, lanes = np.empty((3, room), np.int32)
    found = Found(flips, outcomes_of_flips, lanes, np.empty((graph.sizes[-1], room), np.int16))
    for first in range(0, len(inputs), LANES):
        tile = inputs[first : first + LANES]
        run_tile(code, numbers, tile, arenas[0])
        pairs, outcomes = flip_tile(code, numbers, groups, changes, len(tile), arenas, found)
        rows = first + found.lanes[:outcomes].astype(np.int64)
        yield ChangedOutputs(order[found.flips[:pairs]], found.outcomes[:pairs], rows, found.outputs[:, :outcomes])


def work_by_word(graph: Graph, packing: Packing) -> Floats:
    """About how many multiplications it takes to flip each bit of each word on one row."""
    own = np.array([step.work + _WORK_OF_A_VALUE * step.shape.size for step in graph.steps], float)
    later = own.sum() - np.cumsum(own)
    one_channel = own / [step.shape.channels for step in graph.steps]
    per_flip = later + one_channel
    for at in np.flatnonzero(_has_single_values(graph)).tolist():
        step, after = graph.steps[at], graph.steps[min(at + 1, len(own) - 1)]
        saved = after.work if after is not step and _is_dense(after) else 0
        shared = min(_USUAL_DISTINCT / (step.taps * graph.weight_bits), 1)
        per_flip[at] = 4 * _WORK_OF_A_VALUE + (later[at] - saved) * shared
    return WORD_BITS * per_flip[packing.word_steps]


def _is_dense(step: Step) -> bool:
    return (
        step.operator == Operator.CONVOLUTION
        and step.input_shape.positions * step.shape.positions * step.window.size == 1
    )


def _has_single_values(graph: Graph) -> Flags:
    """Which steps are dense, with only a chain of steps after them that each read the one before."""
    follows = [step.sources == (at,) for at, step in enumerate(graph.steps)]
    return np.array([_is_dense(step) and all(follows[at + 1 :]) for at, step in enumerate(graph.steps)])


def _grouped(graph: Graph, packing: Packing, changes: Changes) -> tuple[Ints, Groups, Changes]:
    """The flips that change any number, in the order that the kernel needs; their groups; and their changes."""
    counts = np.diff(changes.starts)
    flips = np.flatnonzero(counts)
    firsts = changes.starts[flips]
    steps, first_channels, stop_channels = _reach(graph, packing, changes.indices)
    step = np.minimum.reduceat(steps, firsts)
    is_in_first_step = steps == np.repeat(step, counts[flips])
    first_channel = np.minimum.reduceat(np.where(is_in_first_step, first_channels, 2**31), firsts)
    stop_channel = np.maximum.reduceat(np.where(is_in_first_step, stop_channels, 0), firsts)
    reaches_later = np.maximum.reduceat(steps, firsts) > step

    keys = np.column_stack([-step, first_channel, stop_channel, reaches_later])
    order = np.lexsort(keys.T[::-1])
    starts = np.flatnonzero(np.diff(keys[order], axis=0, prepend=keys[:1] + 2**32).any(axis=1))
    each = order[starts]
    is_one_value = _has_single_values(graph)[step] & (stop_channel - first_channel == 1) & ~reaches_later
    is_dense_next = np.array([*map(_is_dense, graph.steps[1:]), False])[step]
    columns: tuple[np.ndarray, ...] = step, first_channel, stop_channel, reaches_later, is_one_value, is_dense_next
    groups = Groups(np.append(starts, len(order)), *(column[each] for column in columns))

    flips = flips[order]
    new_starts = np.cumsum([0, *counts[flips]])
    entries = np.arange(new_starts[-1]) + np.repeat(changes.starts[flips] - new_starts[:-1], counts[flips])
    return flips, groups, Changes(new_starts, changes.indices[entries], changes.values[entries])


def _reach(graph: Graph, packing: Packing, indices: Ints) -> tuple[Ints, Ints, Ints]:
    """The step of each of these numbers, and the range of its channels that the number acts on."""
    firsts = packing.first_numbers.T.ravel()
    run = np.searchsorted(firsts, indices, "right") - 1
    field, steps = np.divmod(run, len(graph.steps))
    per_channel = np.array([(max(step.taps, 1), 1, 2) for step in graph.steps])[steps, field]
    channels = (indices - firsts[run]) // per_channel
    is_shared = (field == FIELDS.index("scale")) & np.array([step.scales == 1 for step in graph.steps])[steps]
    return (
        steps,
        channels,
        np.where(is_shared, np.array([step.shape.channels for step in graph.steps])[steps], channels + 1),
    )
