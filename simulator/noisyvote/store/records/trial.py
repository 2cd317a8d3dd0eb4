"""The results of one trial. These records are the stored format: a change needs a step in the upgrade."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict

from noisyvote.wording import Message
from noisyvote_hw.devices.beam.log import DeviceLog

LASTING = 32  # a fault is lasting from this many changed words, and found once this many in a row are dropped
UNDISTURBED = "undisturbed"  # the paired run that has all but what befell the recorded devices


class Record(BaseModel):
    """The base of all stored records. They are written as JSON, with infinities and NaN kept."""

    model_config = ConfigDict(ser_json_inf_nan="constants", defer_build=True)


class WeightedTerms(Record):
    """The terms of an importance-sampled sum: each is a weight times the loss beyond that of noiseless hardware."""

    count: int  # of independent terms
    total: float
    absolute: float  # the sum of their sizes
    squares: float

    def __add__(self, other: "WeightedTerms") -> "WeightedTerms":
        return WeightedTerms(**{name: value + getattr(other, name) for name, value in self})

    def scaled(self, by: float) -> "WeightedTerms":
        return WeightedTerms(
            count=self.count, total=self.total * by, absolute=self.absolute * by, squares=self.squares * by**2
        )


class Sum(Record):
    """The total and the sum of squares of a quantity over n inferences or words."""

    n: int
    total: float
    squares: float
    slices: list[float] = []  # in the first trial: its mean over each of some equal runs of whole passes
    row_groups: list[float] = []  # in the first trial, where slices may not do: its mean on each of some groups of rows
    terms: WeightedTerms | None = None  # under importance sampling

    @classmethod
    def count(cls, hits: float, n: int) -> Self:
        """The sum of an event that occurred `hits` times in n, for which the squares equal the total."""
        return cls(n=int(n), total=float(hits), squares=float(hits))

    @property
    def mean(self) -> float:
        return self.total / self.n

    def __add__(self, other: "Sum") -> "Sum":
        added: Sum = _added(self, other, "n", "total", "squares", "terms")
        added.slices = [mine + theirs for mine, theirs in zip(self.slices, other.slices, strict=False)]
        return added

    def __sub__(self, other: "Sum") -> "Sum":
        """The count of the events that are not among the other's, over the same inferences."""
        slices = [mine - theirs for mine, theirs in zip(self.slices, other.slices, strict=True)]
        return Sum(n=self.n, total=self.total - other.total, squares=self.total - other.total, slices=slices)


class Histogram(Record):
    """A histogram with logarithmic bins: bin b holds the float32 values whose bits, shifted right by `shift`, are b."""

    shift: int
    counts: dict[int, int]
    least: float
    most: float

    def __add__(self, other: "Histogram") -> "Histogram":
        return Histogram.pooled([self, other])

    @staticmethod
    def pooled(histograms: Sequence["Histogram"]) -> "Histogram":
        """The histogram of all the values in these, which have the same bins."""
        counts: Counter[int] = Counter()
        for histogram in histograms:
            counts.update(histogram.counts)
        least = min(histogram.least for histogram in histograms)
        most = max(histogram.most for histogram in histograms)
        return Histogram(shift=histograms[0].shift, counts=counts, least=least, most=most)


class WorstInference(Record):
    """The inference with the largest absolute error, or the mismatch whose score lay farthest on the wrong side."""

    size: float
    inference: int

    def __add__(self, other: "WorstInference") -> "WorstInference":
        return other if other.size > self.size else self


class RowLosses(Record):
    """How a loss differs between the evaluation rows: the moments and the largest of its mean on each row."""

    rows: int
    mean: float
    mean_square: float
    largest: float


class ExposureRecord(Record):
    """How likely one effect is and what it can do, as `Exposure` and `Reach` in `noisyvote_hw.signal` define.

    By default it is always present, and can do anything.
    """

    state: float = 1
    strike: float = 1
    reach: float | None = None  # by how much it can change a word
    loses: bool = True
    flags: bool = True
    settles: bool = False  # whether it is in a steady state, so that a trial stands for any age
    counter: str = "injected"
    observations: float = math.inf


class Ceiling(Record):
    """A metric's mean on the evaluation rows if no effect strikes, and if all do the worst that their reach allows."""

    sound: float
    worst: float
    sound_on_any_row: bool = False  # whether `sound` follows from the design alone, and so holds for new rows too
    worst_on_any_row: bool = False


LOAD = "load"  # in `by_row`, where walks can queue: a row's service time times the rate of inferences

# Two of a regressor's `ClosedForm.bounds`: the MSE that the links' noise adds
AT_DEEPEST_FADE = "mse_at_deepest_fade"  # while each link is at its outage level
FROM_DEEP_FADES = "mse_from_deep_fades"  # on average over time, in all deep fades together


class ClosedForm(Record):
    """The values that theory predicts for one combiner on this trial's rows, by metric."""

    values: dict[str, float] = {}
    missing: Message | None = None  # why some metrics have none
    variance_within: float = 0  # of the squared error on one row
    variance_between: float = 0  # of the rows' mean squared errors
    unbounded: Message | None = None  # why the MSE does not exist, or may not
    rounding: float = 0  # the share of each value by which fixed point, or a sample of the fades, may move it
    # The classification paper's bounds that apply to this combiner on these rows, or a regressor's two on deep fades
    bounds: dict[str, float] = {}


class CombinerResult(Record):
    """One combiner's results in one trial, and the weights that it used."""

    sums: dict[str, Sum]  # by metric
    budget: dict[str, Sum] = {}  # the headline metric in each paired run
    tail: Histogram | None = None  # of the absolute errors
    worst: WorstInference | None = None
    forecast: ClosedForm = ClosedForm()
    weights: list[float] | None = None
    intercept: float = 0
    by_row: dict[str, RowLosses] = {}
    ceilings: dict[str, Ceiling] = {}  # by metric, where the reach of the effects gives one
    # Under importance sampling: None if rows were drawn by their margins under this combiner. Otherwise a hard row is
    # met only by the draws that are spread evenly, and this is their share.
    even_share: float | None = 1
    sensitivity: float | None = None  # the most that the output moves if every word moves by 1; None if unknown
    confusion: dict[int, dict[int, int]] = {}  # with K > 2 classes: counts by true class and decision; K is no answer
    widths: dict[str, int] = {}  # in fixed point: the bits of its "input", of any "weight", and of its "score"
    may_saturate: bool = False  # in fixed point: whether a drift can saturate a sample, and so bend a weighted sum
    floating: dict[str, Sum] = {}  # in fixed point: the "headline" metric in floating point, and the "gap" to that


class Deaths(Record):
    """The nodes whose loss was found to do most harm."""

    nodes: list[int]
    is_certain: bool  # whether every set was tried and told apart; if not, these are only the worst found
    sets: int  # how many were tried


class PlannedLoss(Record):
    """The loss of `lmmse` on the training rows at some gains, with all nodes alive and after the worst deaths."""

    alive: float
    worst: float
    deaths: Deaths
    live_nodes: int


class Safety(Record):
    """What gains that survive some deaths buy, and what they cost."""

    deaths: int
    metric: str  # "mse", "mismatch", or "score_error": a classifier's squared error over its score's mean square
    losses: dict[str, PlannedLoss]  # at "equal" gains, the "fragile" ones for no deaths, and the "surviving" ones
    cost_db: float | None  # the power that the fragile gains would save while all are alive


class PowerScan(Record):
    """The headline metric in short runs with all gains scaled alike."""

    steps_db: list[float]  # of the power sent
    inferences: int
    losses: list[list[float]]  # for each combiner, at each step


class AllocationRecord(Record):
    """The gains, links and word lengths that the nodes had in one trial, and their cost in memory and power."""

    gains: list[float]
    links: list[int]
    word_bits: list[int] | None
    memory_bits: int | None
    power: float  # Σg²E[h²], where a node on a digital link counts as g²
    power_on_means: float = 0  # the part of `power` that `gains.centre` would save, where a budget limits it
    prices_power: bool = False  # whether the energy follows the power that is sent, under `energy.symbol_s`
    coder_bits: int  # of the input coder's tables, which `memory_bits` leaves out
    wrong_leaves: int  # pairs of node and evaluation row that the memory's coding sends to another leaf
    worst_deaths: dict[str, Deaths] = {}  # by the crash's name, such as "faults.crash"
    safety: Safety | None = None
    other_s: float = 0  # that an inference takes beside its walks, to code the inputs and to combine
    is_allocated: bool = False  # whether the scenario asks for more than gains of 1, the listed links and even bits
    is_digital: bool = False  # whether some link is, so that its node's power is g² whatever the word


class Timeline(Record):
    """The nodes' states and the combiners' losses over the start of the first trial, in bins of `bin_s` seconds."""

    bin_s: float
    states: list[str]  # for each node, a digit for each bin: an index into STATES
    losses: list[list[float]]  # for each combiner, the headline metric in each bin
    dropped: dict[str, list[str]] = {}  # for each guard and node, 1 where it dropped most of a bin's words


STATES = ("sound", "some words lost", "some words changed", "most words lost", "most words changed", "down", "off")


class PredictionCurve(Record):
    """Each combiner's predictions in the first pass of the first trial, for data with a single feature.

    No other record holds single rows. It is kept only for a named data set, or under `run.show_rows`.
    """

    inputs: list[float]
    targets: list[float]
    predictions: list[list[float]]


class OtherDeaths(Record):
    """A trial's runs with the other sets of nodes that its worst crashes can take. They hold what a verdict needs."""

    sets: int  # how many there are, with the trial's own
    results: list["TrialResult"] = []  # for all the others, or else for the leading ones
    ranked: list[tuple[int, str]] = []  # each combiner's index and metric for which a closed form ranked all sets


class TrialLog(NamedTuple):
    """A recorded device's log of one attempt at a trial."""

    trial: int
    log: DeviceLog


class TrialResult(Record):
    """The results of a trial, or of a stretch of one. Adding the next stretch gives the results of both."""

    inferences: int
    rows: int
    target_variance: float
    design: AllocationRecord
    scores: list[CombinerResult]
    counts: dict[str, int]  # such as "faults.crash.injected", "nodes.overflows" and "devices.qemu.served"
    bounds: dict[str, float] = {}
    energy_j: float | None = None
    power: float | None = None  # as it was sent, summed over the nodes and the inferences
    channel_uses: float | None = None  # summed likewise
    power_is_random: bool = False  # whether the draws of the faults or fades can change those two
    latency: Histogram | None = None
    lag_s: float | None = None
    timeline: Timeline | None = None
    curve: PredictionCurve | None = None
    power_scan: PowerScan | None = None
    exposures: dict[str, ExposureRecord] = {}  # by the effect's name, such as "faults.crash"
    word_spread: float = 0  # the RMS over the rows of how far a word can lie from what replaces it when it is lost
    word_span: float | None = None  # from the lowest to the highest word that a node can send, if that is limited
    can_wrap: bool = False  # whether a new row may take an output out of a format that wraps around
    device_load: float = 0  # the utilisation of the slowest node whose time is that of its walks
    age_s: float | None = None  # at which the trial starts, in a mission
    trivial_error: float | None = None
    classes: list[str] = []  # the labels, if there are more than two
    device_logs: dict[str, DeviceLog] = {}  # of the recorded devices, by label
    largest_weight: float = 1  # that importance sampling could have given an inference
    other_deaths: OtherDeaths | None = None  # if a requirement needs them
    at_extremes: dict[str, list["TrialResult"]] = {}  # by an effect's name, the same trial with it at either extreme

    def __add__(self, other: "TrialResult") -> "TrialResult":
        scores = [
            _added(mine, theirs, "sums", "budget", "tail", "worst", "confusion", "floating")
            for mine, theirs in zip(self.scores, other.scores, strict=True)
        ]
        totals = "inferences", "counts", "energy_j", "power", "channel_uses", "latency"
        return _added(self, other, *totals).model_copy(update={"scores": scores})


def _added(first: Any, second: Any, *fields: str) -> Any:
    """A copy of the first record, in which each of these fields is the sum of the two records' values."""
    return first.model_copy(update={name: _plus(getattr(first, name), getattr(second, name)) for name in fields})


def _plus(first: Any, second: Any) -> Any:
    """Add two values, or two dicts key by key. None counts as absent."""
    if isinstance(first, dict):
        return {name: _plus(first.get(name), second.get(name)) for name in first | second}
    return second if first is None else first if second is None else first + second
