"""Injection into the logic. These records are the stored format: a change needs a step in the upgrade."""

from typing import Literal

from noisyvote.store.records.injection import Triple
from noisyvote.store.records.trial import Record

BitKind = Literal["lut", "register", "ram"]
OUTCOMES = ("masked", "detected", "hung", "silent")


class ModuleBits(Record):
    """The bits of one kind in one module."""

    kind: BitKind
    module: str
    is_guarded: bool = False  # whether the netlist's structure shows that no single upset of them is silent
    bits: int
    open_bits: int  # those that are not shown to be masked, and from which the upsets are drawn


class ModuleOutcomes(ModuleBits):
    """What the upsets of those bits did on the rows. An upset counts to the last of OUTCOMES that it ever had."""

    injections: int
    counts: list[list[int]]  # for each combiner, of each of OUTCOMES
    shares: list[list[Triple]]  # the same as shares of all the bits, with the interval of the sampling


class LogicRate(Record):
    """One failure rate of the logic, in FIT, with intervals that allow for more and more."""

    sampled: Triple  # for the sampling of the upsets alone
    on_rows: Triple  # if the evaluation rows are all that there are
    in_field: Triple  # for new rows
    unmasked: float | None = None  # if all did harm that are not shown to be harmless; None stands for `fit_open`
    without_pile_up: tuple[float, float]  # the upper limits for new rows and on these, if no upsets met
    with_reconfiguration: list[tuple[float, float, float]]  # periods, with the upper limits for new rows and on these


class LogicResult(Record):
    """The outcome of the site `rtl` at one point. The lists of rates run over the combiners."""

    hardening: str
    fit_per_mbit: float
    reconfigure_every_s: float | None
    luts: int
    flip_flops: int
    loads: int = 0  # of the loadable node, which release 1.1 injected in place of the exported circuit
    is_disturbed: bool = False  # whether the scenario has links or stuck nodes, which the netlist lacks
    rows: int  # that each upset was tried on
    evaluation_rows: int
    modules: list[ModuleOutcomes]
    fit: float  # of all upsets
    fit_open: float  # of those that are not shown to be masked
    fit_guarded: float = 0  # the part of that in guarded bits
    fit_wrong_sums: Triple  # of those that changed a score unflagged, whether or not that changed the result
    silent: list[LogicRate]
    detected: list[LogicRate]  # with the hung, and without those that are also silent
    silent_share: list[dict[str, Triple | None]]  # of all results, by `over`; None if upsets stay for ever
    fit_corrected: float = 0  # of the upsets that triplication outvotes
    fit_latent: float = 0  # of those that stay unnoticed in a copy or a checker, and that no reconfiguration finds

    @property
    def injections(self) -> int:
        return sum(module.injections for module in self.modules)
