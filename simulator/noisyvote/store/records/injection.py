"""The results of bit injection. These records are the stored format: a change needs a step in the upgrade."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from noisyvote.store.records.trial import Record
from noisyvote.wording import Message
from noisyvote_hw.base import Ints

MIXED = "mixed"  # stands for the scenario's own protections where its nodes differ in them

Triple = tuple[float, float, float]  # a value and its 95% interval


def ordered(value: float, low: float, high: float) -> Triple:
    """The value with these limits, moved out where they would not hold it."""
    return value, min(low, value), max(high, value)


class CodedColumn(NamedTuple):
    """A column of a long table: a few values, and for each row the index of its own."""

    values: Sequence[Any]
    codes: Ints

    @classmethod
    def constant(cls, value: Any, rows: int) -> Self:
        return cls([value], np.broadcast_to(0, rows))

    @classmethod
    def of(cls, numbers: Ints) -> Self:
        """Code a column of whole numbers that are not negative."""
        is_used = np.bincount(numbers) > 0
        return cls(np.flatnonzero(is_used).tolist(), (np.cumsum(is_used) - 1)[numbers])

    def cells(self) -> list[Any]:
        return list(map(self.values.__getitem__, self.codes.tolist()))


class NodeBits(Record):
    """How often flipping each stored bit of one node changed a result silently, or was flagged.

    The lists run over the node's words, and within each over its stored bits. Counts are out of
    `InjectionResult.columns`.
    """

    node: int
    first_word: int = 0  # a node has a record for each of its images and banks, whose words are numbered in turn
    positions: list[int]  # of the stored bits in a word
    fields: list[int]  # indices into `InjectionResult.field_names`
    silent: list[list[int]]  # for each combiner
    detected: list[int]
    sampled_words: Sequence[int] = ()  # those that the lists run over, counted from `first_word`; empty for all
    weights: Sequence[int] = ()  # for how many words each of those stands
    layers: Sequence[int] = ()  # of each word; empty if the model has none

    def for_each_bit(self, of_words: Sequence[int], default: Ints | int) -> Ints:
        """One of the lists over the words, with an entry for each bit. `default` stands in for an empty one."""
        words = len(self.fields) // len(self.positions)
        return np.repeat(np.broadcast_to(of_words or default, words), len(self.positions))

    @property
    def words(self) -> Ints:
        """Each bit's word, among the node's."""
        in_turn = np.arange(len(self.fields) // len(self.positions))
        return self.first_word + self.for_each_bit(self.sampled_words, in_turn)

    def table(self, labels: Sequence[str], columns: int, field_names: Sequence[str]) -> list[CodedColumn]:
        """For each bit and combiner: node, word, bit, field, combiner, and the silent and detected shares.

        In a model with layers, the layer and the number of bits that it stands for follow.
        """
        bits = len(self.fields)

        def by_bit(numbers: Ints | list[int]) -> Ints:
            return np.repeat(np.asarray(numbers, np.int64), len(labels))

        def shares(counts: Ints) -> CodedColumn:
            values, codes = CodedColumn.of(counts)
            return CodedColumn([count / columns for count in values], codes)

        table = [
            CodedColumn.constant(self.node, bits * len(labels)),
            CodedColumn.of(by_bit(self.words)),
            CodedColumn(self.positions, by_bit(np.arange(bits) % len(self.positions))),
            CodedColumn(field_names, by_bit(self.fields)),
            CodedColumn(labels, np.tile(np.arange(len(labels)), bits)),
            shares(np.array(self.silent, np.int64).T.ravel()),
            shares(by_bit(self.detected)),
        ]
        if self.layers:
            table += [CodedColumn.of(by_bit(self.for_each_bit(own, 1))) for own in (self.layers, self.weights)]
        return table


class FitLimits(Record):
    """What a verdict on one failure rate needs beside its interval for new rows. Rates are in FIT."""

    on_rows: Triple  # if the evaluation rows are all that there are
    unmasked: float  # the upper limit if every flip that is not shown to be masked does harm
    without_pile_up: tuple[float, float]  # the upper limits for new rows and on these, if no upsets met in memory
    with_more_rows: list[tuple[float, float]]  # numbers of rows, each with a forecast of the upper limit, if they help
    with_shorter_scrubs: list[tuple[float, float, float]]  # periods, with the upper limits for new rows and on these
    with_more_words: Sequence[tuple[float, float, float]] = ()  # likewise, for so many times the sample of words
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
    """Each bank's stored bits, and the FIT of the upsets that strike it. A node that is switched off has none."""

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
    node_protections: tuple[str, ...] = ()  # the scenario's own: of each node's first bank, then of each one's next
    bank_names: tuple[str, ...] = ()  # if a node has several banks
    effort: float | None = None  # `run.injection_effort`, if only a sample of the words was injected

    def bank(self, index: int) -> tuple[int, str]:
        """The node of one of all the banks, and that bank's name if it has one."""
        names = self.bank_names or ("",)
        name_at, node = divmod(index, len(self.node_protections) // len(names) or index + 1)
        return node, names[name_at]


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
