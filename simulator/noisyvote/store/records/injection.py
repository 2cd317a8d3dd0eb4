"""The results of bit injection. These records are the stored format: a change needs a step in the upgrade."""

from collections.abc import Iterator, Sequence
from itertools import chain, cycle, repeat

import numpy as np

from noisyvote.store.records.trial import Record
from noisyvote.wording import Message

MIXED = "mixed"  # stands for the scenario's own protections where its nodes differ in them

Triple = tuple[float, float, float]  # a value and its 95% interval


def ordered(value: float, low: float, high: float) -> Triple:
    """The value with these limits, moved out where they would not hold it."""
    return value, min(low, value), max(high, value)


class NodeBits(Record):
    """How often flipping each stored bit of one node changed a result silently, or was flagged.

    The lists run over the node's words, and within each over its stored bits. Counts are out of
    `InjectionResult.columns`.
    """

    node: int
    first_word: int = 0  # with many classes a node has a record for each, and their words are numbered in turn
    positions: list[int]  # of the stored bits in a word
    fields: list[int]  # indices into `InjectionResult.field_names`
    silent: list[list[int]]  # for each combiner
    detected: list[int]

    def rows(
        self, labels: Sequence[str], columns: int, field_names: Sequence[str]
    ) -> Iterator[tuple[int, int, int, str, str, float, float]]:
        """Node, word, bit, field, combiner, and the silent and detected shares, for each bit and combiner."""

        def of_combiner(label: str, counts: list[int]) -> Iterator[tuple[int, int, int, str, str, float, float]]:
            words = (self.first_word + np.arange(len(counts)) // len(self.positions)).tolist()
            silent, detected = (np.array([counts, self.detected]) / columns).tolist()
            fields = map(field_names.__getitem__, self.fields)
            return zip(repeat(self.node), words, cycle(self.positions), fields, repeat(label), silent, detected)

        return chain.from_iterable(zip(*map(of_combiner, labels, self.silent), strict=True))


class FitLimits(Record):
    """What a verdict on one failure rate needs beside its interval for new rows. Rates are in FIT."""

    on_rows: Triple  # if the evaluation rows are all that there are
    unmasked: float  # the upper limit if every flip that is not shown to be masked does harm
    without_pile_up: tuple[float, float]  # the upper limits for new rows and on these, if no upsets met in memory
    with_more_rows: list[tuple[float, float]]  # numbers of rows, each with a forecast of the upper limit, if they help
    with_shorter_scrubs: list[tuple[float, float, float]]  # periods, with the upper limits for new rows and on these
    doubt: Message | None = None  # why no upper limit below `unmasked` can be trusted, if that is so


class FailureRates(Record):
    """The failure rates under one memory protection, at the scenario's upset rate and scrub period.

    Rates are in FIT, failures per 10⁹ hours. The lists run over the combiners.
    """

    fit_silent: list[Triple]
    fit_detected: Triple
    fit_corrected: list[Triple]  # of the upsets that the code corrects, and that would do harm without it
    fit_latent: list[Triple]  # of those among them that no scrub finds
    fit_per_read: list[Triple]
    silent_share: list[Triple] | None  # of all inferences; None if upsets stay for ever
    limits: tuple[FitLimits, ...] = ()  # under the scenario's own protection: for each combiner, then `fit_detected`


class NodeRates(Record):
    """Each node's stored bits, and the FIT of the upsets that strike it. A node that is switched off has none."""

    bits: list[int]
    fit_silent: list[list[float]]  # for each combiner
    fit_detected: list[float]


class ProtectionResult(Record):
    """The size of all node memory under one protection, and the harm that single bit flips do to it."""

    bits: int
    silent_bits: list[int]  # for each combiner, how many single flips ever changed a result unflagged
    detected_bits: int
    rates: FailureRates | None  # None without an upset rate
    by_node: NodeRates | None = None  # None where the rates are not broken down, as for MIXED


class InjectionResult(Record):
    """The outcome of flipping every bit of node memory in turn, at one point of a sweep."""

    rows: int
    columns: int  # rows, times the passes over which the links' noise was drawn
    protection: str  # the scenario's own or MIXED, to which `nodes` belongs
    fit_per_mbit: float | None  # averaged over the stored bits and the mission
    field_names: tuple[str, ...]  # of the parts of a stored word
    nodes: list[NodeBits]
    protections: dict[str, ProtectionResult]
    coder_bits: int  # of the input coder's tables
    is_noisy: bool = False  # whether the links or a deadline acted on the words
    node_protections: tuple[str, ...] = ()  # the scenario's own, for each node


class FaultRates(Record):
    """The failure rates of one crash, or one fault that flips sent bits, in FIT. The lists run over the combiners."""

    fit: float  # of all its events
    is_crash: bool
    diagnostic_coverage: float
    down_s: float  # the longest mean time to repair; infinite if there is none, and 0 for flips
    detected: Triple
    silent: list[Triple]  # for new rows
    limits: list[FitLimits]  # of the silent rates


class NodeFaults(Record):
    """The outcome of injecting a point's crashes and flips of sent words."""

    rows: int
    is_noisy: bool
    faults: dict[str, FaultRates]  # by the fault's path
