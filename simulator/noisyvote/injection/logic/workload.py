"""The work that the netlist does while it is upset, and what a host that reads its ports makes of each upset.

The circuit scrubs once after it is configured. It meets rows meanwhile, and some more after that. An upset of a LUT is
there from the start, and any other strikes within that time. A whole pass over the rows follows.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from noisyvote.circuit.circuit import Circuit
from noisyvote.circuit.clocks import walk_clocks
from noisyvote.circuit.design import BuiltDesign
from noisyvote.circuit.memories import FLASH_AT
from noisyvote.circuit.results import combined, encoded
from noisyvote_hw.base import Flags, Ints, Singles
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.netlist.cells import Net, Netlist
from noisyvote_hw.netlist.simulator import Bit, Board, Flag, Results, Simulator, Strike, Target

_STRUCK_ROWS = 32  # after the scrub, during which a register or a bit of RAM may be struck


class Observation(NamedTuple):
    """What the host saw of one upset. `silent` and `detected` are the shares of the rows on which it ever was so."""

    silent: float
    detected: float  # 1 if it stopped the circuit or the scrubber
    has_hung: bool
    has_stopped: bool  # whether it hung or raised `failed`, so that the host takes no more results
    moves_scores: bool
    is_changed: bool  # whether the circuit's state differs from the fault-free one at the end
    strayed: bool  # whether a watched net ever did


class Workload:
    """Runs rows of raw features on the netlist of a circuit, in which the `dead` nodes are muted."""

    def __init__(
        self,
        circuit: Circuit,
        netlist: Netlist,
        rows: Singles,
        dead: Sequence[bool],
        tolerance: float,
        watched: Iterable[Net] = (),
    ) -> None:
        self._design = design = circuit.design
        self._rows = rows
        self._tolerance = tolerance
        inputs = design.inputs(design.raw.read(rows)[0])
        self._clocks = walk_clocks(design, inputs) + circuit.other_clocks  # the most that each row takes
        self._scrub_clocks = circuit.scrub_clocks if design.scrub_every_s else 0
        self._share_scrubbing = circuit.scrub_s / (design.scrub_every_s or np.inf)
        board = Board(FLASH_AT, b"".join(circuit.flash), dead, design.classes, circuit.time_out_clocks)
        self._simulator = Simulator(netlist, board, watched)

        sums = design.sums(inputs)
        self._due = combined(design, encoded(design, sums)[0], np.tile(dead, (len(rows), 1)))
        sample = np.arange(min(len(rows), _STRUCK_ROWS))
        ends = self._checked(self._simulator.run(rows[sample]).fault_free, sample).clock
        self._usual_clocks = float(np.diff(ends).min() if len(ends) > 1 else ends[0] / 2)

    def observe(self, bits: Sequence[Bit], generator: np.random.Generator) -> Iterator[Observation]:
        """Simulate an upset of each of these bits, each by itself."""
        count = len(self._rows)
        while_scrubbing = int(np.ceil(self._scrub_clocks / self._usual_clocks))
        order = np.append(np.resize(generator.permutation(count), while_scrubbing + _STRUCK_ROWS), np.arange(count))
        in_scrub = generator.random(len(bits)) < self._share_scrubbing
        shares = generator.random(len(bits))
        later = self._scrub_clocks + shares * _STRUCK_ROWS * self._usual_clocks
        clocks = 1 + np.where(in_scrub, shares * self._scrub_clocks, later).astype(int)
        strikes = [
            Strike(bit, 0 if bit.target == Target.LUT else clock)
            for bit, clock in zip(bits, clocks.tolist(), strict=True)
        ]

        run = self._simulator.run(self._rows[order], strikes)
        found, due = run.deviating, self._checked(run.fault_free, order)
        due = Results(*(values[found.inference] for values in due))
        # With a dead node every result is degraded, so that flag then tells nothing.
        is_flagged = (found.flags & ~due.flags & (Flag.DEGRADED | Flag.REFUSED) != 0) | (
            found.flags & Flag.ANSWERED == 0
        )
        is_wrong = (found.scores != due.scores).any(axis=1) | (found.decision != due.decision)
        is_wrong |= due.flags & Flag.ANSWERED == 0

        def share_of_rows(chosen: Flags) -> list[float]:
            met = np.zeros((1 + len(bits), count), bool)
            met[found.lane[chosen], order[found.inference[chosen]]] = True
            return list(met.mean(axis=1).tolist())

        is_silent = ~is_flagged & (
            _differ(self._design, found, due, self._tolerance) | (due.flags & Flag.ANSWERED == 0)
        )
        silent, detected, moved = map(share_of_rows, (is_silent, is_flagged, is_wrong & ~is_flagged))
        scrub_failed = share_of_rows(found.flags & Flag.SCRUB_FAILED != 0)
        for lane in range(1, 1 + len(bits)):
            has_stopped = bool(run.failed[lane] or run.timed_out[lane])
            yield Observation(
                silent=silent[lane],
                detected=1 if has_stopped or scrub_failed[lane] else detected[lane],
                has_hung=bool(run.timed_out[lane]),
                has_stopped=has_stopped,
                moves_scores=moved[lane] > 0,
                is_changed=bool(run.is_changed[lane]),
                strayed=bool(run.strayed[lane]),
            )

    def _checked(self, found: Results, order: Ints) -> Results:
        """Raise DeviceError unless the fault-free lane gave the simulator's results, within its clocks."""
        due, answered = self._due, self._due.answered[order]
        is_right = len(found.inference) == len(order) and np.array_equal(found.flags & Flag.ANSWERED != 0, answered)
        is_right = is_right and np.array_equal(found.scores[answered], due.scores[order][answered])
        if not (is_right and (np.diff(found.clock) <= self._clocks[order[1:]]).all()):
            raise DeviceError("the netlist differs from the simulator without any fault; check the tools")
        return found


def _differ(design: BuiltDesign, found: Results, due: Results, tolerance: float) -> Flags:
    """Whether each result is another class, or a prediction that is off by more than the tolerance."""
    if design.rule.decides:
        return np.asarray(found.decision != due.decision)
    predictions, intact = (design.rule.scaling.predictions(each.scores[:, 0]).astype(float) for each in (found, due))
    return np.asarray(~(np.abs(predictions - intact) <= tolerance))
