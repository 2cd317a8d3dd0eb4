"""Injecting batches of upsets into the netlist of the exported Verilog, and judging what its ports then show."""

from typing import NamedTuple

import numpy as np

from noisyvote.circuit import verilog
from noisyvote.circuit.circuit import Circuit
from noisyvote.circuit.design import built_designs
from noisyvote.design import PreparedTrial
from noisyvote.injection.baseline import Baseline
from noisyvote.injection.logic.workload import Workload
from noisyvote.store.records.logic import BitKind, ModuleBits
from noisyvote.store.records.trial import Record
from noisyvote_hw.errors import InputError, under
from noisyvote_hw.netlist.sampling import Population
from noisyvote_hw.netlist.simulator import FAULTS_AT_ONCE, Target
from noisyvote_hw.netlist.structure import redundancy

KINDS: dict[Target, BitKind] = {Target.LUT: "lut", Target.REGISTER: "register", Target.RAM: "ram"}


class Effects(NamedTuple):
    """What one upset did. `silent` and `detected` are shares of the rows."""

    kind: BitKind
    module: str
    is_guarded: bool  # whether the netlist's structure shows that it cannot be silent
    silent: float
    detected: float
    has_hung: bool
    moves_scores: bool  # whether an unflagged score was wrong
    lasts: bool  # whether it was still in the circuit at the end, and the circuit was still answering
    is_outvoted: bool = False  # whether it changed the outputs of a copy, and raised no flag
    weakens_check: bool = False  # whether it lasts, unflagged, in the checker or the voter


class Subject(Record):
    """The netlist and the rows that the upsets were tried on. All parts of an injection agree in it."""

    luts: int
    flip_flops: int
    modules: list[ModuleBits]
    memory_bits: int
    rows: int
    evaluation_rows: int
    independent_rows: float  # as in a bit injection's Sample
    is_disturbed: bool  # whether the scenario has links or stuck nodes, which the netlist lacks


class LogicPart(Record):
    """One batch of upsets. It is the same for every upset rate, mission and number of injections."""

    number: int
    subject: Subject
    upsets: list[Effects]


class LogicInjector:
    """Injects into the netlist of one trial's design while it runs a sample of the evaluation rows."""

    def __init__(self, prepared: PreparedTrial) -> None:
        scenario, hardware = prepared.scenario, prepared.hardware
        site = scenario.logic
        assert site is not None
        (design,) = built_designs(prepared.design).values()
        circuit = Circuit(design)
        self._stream = hardware.stream.child("logic")
        table = design.raw.written(prepared.model.split.evaluation.features)
        table = table[design.raw.read(table)[1]]
        rows = table[self._stream.child("rows").generator().permutation(len(table))[: site.rows]]
        baseline = Baseline(prepared, hardware)
        dead = [baseline.is_dead(node) for node in design.live.tolist()]

        with under("sites", site.name):
            if not len(rows):
                raise InputError("no evaluation row lies within data.ranges, so there is none to try an upset on")
            if circuit.scrub_s > (design.scrub_every_s or np.inf):
                raise InputError(f"a scrub takes the circuit {circuit.scrub_s:.3g} s; raise memory.scrub_every_s")
            self._netlist = netlist = verilog.netlist(circuit)
            self._redundancy = redundancy(netlist)
            watched = self._redundancy.copies_outputs if circuit.copies == 3 else frozenset()
            self._workload = Workload(circuit, netlist, rows, dead, scenario.run.tolerance, watched)
        self._population = population = Population(netlist, self._redundancy.guarded, self._stream)

        is_stuck = any(baseline.present_on(node) and not baseline.is_dead(node) for node in design.live.tolist())
        has_links = any(not channel.is_inert for channel in hardware.channels)
        self._subject = Subject(
            luts=len(netlist.luts),
            flip_flops=len(netlist.flip_flops),
            modules=[
                ModuleBits(
                    kind=KINDS[stratum.target],
                    module=module,
                    is_guarded=stratum.is_guarded,
                    bits=bits,
                    open_bits=population.open_bits[stratum, module],
                )
                for (stratum, module), bits in sorted(population.bits.items())
            ],
            memory_bits=sum(image.size_bits for images in design.node_images for image in images),
            rows=len(rows),
            evaluation_rows=len(table),
            independent_rows=min(max(len(table) * scenario.data.hold_out.subjects_per_row, 1), len(rows)),
            is_disturbed=is_stuck
            or has_links
            or (hardware.has_delays and scenario.slowest_timing.can_be_late(scenario.size)),
        )

    def part(self, number: int) -> LogicPart:
        batch = self._population.sample(number * FAULTS_AT_ONCE, (number + 1) * FAULTS_AT_ONCE)
        generator = self._stream.child("times", number).generator()
        observations = self._workload.observe([candidate.bit for candidate in batch], generator)
        upsets = []
        for (bit, cell, stratum), seen in zip(batch, observations, strict=True):
            module = self._netlist.modules[cell.name]
            if stratum.is_guarded and seen.moves_scores:
                raise AssertionError(f"an upset of {module} was silent, though its netlist shows that none can be")
            lasts = (bit.target == Target.LUT or seen.is_changed) and not seen.has_stopped
            is_unflagged = stratum.is_guarded and not seen.detected
            effects = Effects(
                KINDS[bit.target],
                module,
                stratum.is_guarded,
                seen.silent,
                seen.detected,
                seen.has_hung,
                seen.moves_scores,
                lasts,
                is_outvoted=is_unflagged and seen.strayed,
                weakens_check=is_unflagged and lasts and cell.name in self._redundancy.checking,
            )
            upsets.append(effects)
        return LogicPart(number=number, subject=self._subject, upsets=upsets)
