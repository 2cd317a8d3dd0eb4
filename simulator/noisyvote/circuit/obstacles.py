"""Why a circuit cannot be built as its scenario describes it. Such a design passes nothing, and is not exported.

A design whose largest node passes the `processor`'s `words`, `features` or `value_bits` is refused, as are nodes that
pass what their device holds. Each trial trains its own model, so one that only just fits may be refused in a later
trial. A design in Verilog must also make a circuit, or it passes nothing and is not exported.

| It cannot be built if | Remedy |
|---|---|
| It takes more block RAMs than the `chip` has | A smaller design, or `processor.nodes_per_chip`, which gives the
  combiner a chip of its own |
| It takes more logic cells. That is known only under the site `rtl`, and roughly; `make ice40` settles it | A smaller
  design |
| A scrub takes longer than its period | A longer period, or a faster clock |
| Its clocks are not counted, and it is slower than the scenario's rate or time | The preset |
"""

from collections.abc import Iterator

import numpy as np

from noisyvote.circuit import verilog
from noisyvote.circuit.circuit import Circuit
from noisyvote.circuit.clocks import walk_clocks
from noisyvote.circuit.design import built_designs
from noisyvote.circuit.memories import HX8K_BLOCKS, HX8K_LOGIC_CELLS
from noisyvote.design import PreparedTrial
from noisyvote.wording import Message


def obstacles(prepared: PreparedTrial, only: int | None = None) -> list[Message]:
    """Those of the circuit with each combiner that has one, or with combiner `only`. Without an FPGA there are none."""
    if not prepared.design.is_in_verilog:
        return []
    circuits = [Circuit(design) for k, design in built_designs(prepared.design).items() if only in (None, k)]
    checks = _of_capacity, _of_scrubbing, _of_timing
    return list(dict.fromkeys(found for circuit in circuits for check in checks for found in check(circuit, prepared)))


def _of_capacity(circuit: Circuit, prepared: PreparedTrial) -> Iterator[Message]:
    """The logic cells are known only where the circuit is synthesised anyway."""
    if not (circuit.design.processor and circuit.design.processor.chip):
        return
    if circuit.blocks > HX8K_BLOCKS:
        can_spread = max(map(len, circuit.chips)) > 1
        yield Message.of("circuit.too_many_blocks", blocks=circuit.blocks, available=HX8K_BLOCKS, can_spread=can_spread)
    elif prepared.scenario.logic and circuit.scrub_s <= (circuit.design.scrub_every_s or np.inf):
        cells = verilog.netlist(circuit).logic_cells
        if cells > HX8K_LOGIC_CELLS:
            yield Message.of("circuit.too_many_cells", cells=cells, available=HX8K_LOGIC_CELLS)


def _of_scrubbing(circuit: Circuit, _: PreparedTrial) -> Iterator[Message]:
    if (period_s := circuit.design.scrub_every_s) and circuit.scrub_s > period_s:
        yield Message.of("circuit.scrub_too_slow", scrub_s=circuit.scrub_s, period_s=period_s)


def _of_timing(circuit: Circuit, prepared: PreparedTrial) -> Iterator[Message]:
    """The trials time the circuit if they count its clocks. Otherwise the time that the scenario gives must hold it."""
    scenario, timing = prepared.scenario, circuit.design.timing
    if scenario.is_clocked or timing.clock_hz:
        return
    assert prepared.hardware.inputs is not None
    clocks = circuit.other_clocks + int(walk_clocks(circuit.design, prepared.hardware.inputs).max())
    needed_s = clocks / circuit.clock_hz
    given_s = float(np.min(timing.compute.mean_s)) if timing.compute else 0
    is_timed = timing.deadline_s is not None or any(each.metric.startswith("latency") for each in scenario.requirements)
    if needed_s * timing.rate_hz > 1 or (is_timed and given_s < needed_s):
        yield Message.of("circuit.too_slow", clocks=clocks, needed_s=needed_s, clock_hz=circuit.clock_hz)
