"""Injecting batches of upsets into the netlist, and passing what the node sends through the links and combiners."""

from typing import NamedTuple

import numpy as np

from noisyvote.design import PreparedTrial
from noisyvote.injection.baseline import Baseline
from noisyvote.injection.logic.work import batch_of
from noisyvote.store.records.logic import BitKind, ModuleBits
from noisyvote.store.records.trial import Record
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.errors import under
from noisyvote_hw.netlist.build import build
from noisyvote_hw.netlist.sampling import Population
from noisyvote_hw.netlist.simulator import Target
from noisyvote_hw.netlist.workload import Observation, Workload

KINDS: dict[Target, BitKind] = {Target.LUT: "lut", Target.REGISTER: "register", Target.RAM: "ram"}


class Effects(NamedTuple):
    """What one upset did. `silent` and `detected` are shares of the rows, each from its worst pass."""

    module: str
    silent: list[float]  # for each combiner
    detected: float
    has_hung: bool
    moves_sums: bool  # whether an unflagged sum was wrong
    lasts: bool  # whether it was still in the node at the end, and the node was still answering


class Subject(Record):
    """The netlist and the rows that the upsets were tried on. All parts of an injection agree in it."""

    luts: int
    flip_flops: int
    modules: list[ModuleBits]
    loads: int
    memory_bits: int
    rows: int
    evaluation_rows: int
    independent_rows: float  # as in a bit injection's Sample
    independent_draws: float


class LogicPart(Record):
    """One batch of upsets. It is the same for every upset rate, mission and number of injections."""

    number: int
    subject: Subject
    upsets: list[Effects]


class LogicInjector:
    """Injects into the netlist while it runs one trial's images on a sample of the evaluation rows."""

    def __init__(self, prepared: PreparedTrial) -> None:
        whole = prepared.hardware
        site = prepared.scenario.logic
        assert site is not None
        assert whole.inputs is not None
        stream = whole.stream.child("logic")
        rows = stream.child("rows").generator().permutation(whole.rows)[: site.rows]
        hardware = whole.on_rows(rows)
        self._baseline = Baseline(prepared, hardware)
        # A dead node's flags would hide the wrong sums of the others.
        self._live = [node for node in whole.live.tolist() if not self._baseline.is_dead(node)] or whole.live.tolist()
        self._outputs = hardware.outputs.reshape(whole.size, whole.words, -1)
        images = [system.images[node] for system in whole.by_class for node in self._live]
        self._steps = np.array([image.program.step for image in images])[:, None]
        with under("sites", site.name):
            built = build(site.top_module)
            self._workload = Workload(built, images, whole.inputs[rows], bool(prepared.design.scrub_every_s))
        population = Population(built, self._workload, stream)
        self._population = population
        self._subject = Subject(
            luts=len(built.netlist.luts),
            flip_flops=len(built.netlist.flip_flops),
            modules=[
                ModuleBits(kind=KINDS[target], module=module, bits=bits, open_bits=population.open_bits[target, module])
                for (target, module), bits in sorted(population.bits.items())
            ],
            loads=len(self._workload.loads),
            memory_bits=sum(image.size_bits for image in images),
            rows=len(rows),
            evaluation_rows=whole.rows,
            independent_rows=self._baseline.independent_rows,
            independent_draws=self._baseline.independent_draws,
        )

    def part(self, number: int) -> LogicPart:
        target, index = batch_of(number)
        batch = self._population.batch(target, index)
        seen = self._workload.observe(target, [injection for injection, _ in batch])
        upsets = [self._effects(target, module, each) for (_, module), each in zip(batch, seen, strict=True)]
        return LogicPart(number=number, subject=self._subject, upsets=upsets)

    def _effects(self, target: Target, module: str, seen: Observation) -> Effects:
        """Judge one upset. A row with any flag is a detected error, and is not silent whatever its sums."""
        fault_free = self._workload.sums
        delivered = [
            sums for sums in np.where(seen.flagged[:, None], fault_free, seen.sums) if (sums != fault_free).any()
        ]
        distinct = {sums.tobytes(): sums for sums in delivered}.values()  # the passes often agree
        silent = np.max([np.zeros(len(self._baseline.responses)), *map(self._silent_shares, distinct)], axis=0)
        flags = seen.flagged[:, self._baseline.hardware.accepted].sum(axis=1) / self._subject.rows
        detected = max(flags.max(), seen.scrub_failed)
        lasts = (target == Target.LUT or seen.is_changed) and not seen.has_hung
        return Effects(module, silent.tolist(), float(detected), seen.has_hung, bool(delivered), lasts)

    def _silent_shares(self, sums: Ints) -> Floats:
        """The share of results that these sums change under each combiner, with the same noise on the links."""
        outputs = self._outputs.copy()
        words = self._outputs.shape[1]
        outputs[self._live] = (sums * self._steps).reshape(words, len(self._live), -1).swapaxes(0, 1)
        received = self._baseline.received(outputs.reshape(len(outputs), -1))
        return np.array([response.changes_with(received).mean() for response in self._baseline.responses])
