"""The most that each metric can be, whatever the effects do within their reach.

Each word lies in an interval about its nominal value. A weighted sum, a vote and a trimmed mean are monotone in each
word, so their outputs lie between those for the intervals' ends. That is how flips on two of five voters are shown to
turn no vote, without a single trial. This is interval arithmetic, and a ceiling is a worst-case bound.

An effect's reach is the most by which it can move a word. "Sound" results are those with no fault or noise.
"""

import numpy as np

from noisyvote.combiners import Combiner, Rule
from noisyvote.combiners.fixed_point.rules import FixedRule
from noisyvote.design import PreparedTrial
from noisyvote.simulation.engine import Simulation, cut
from noisyvote.simulation.exposure import Exposures
from noisyvote.simulation.paired_runs import EffectSelection
from noisyvote.simulation.readout import Readout
from noisyvote.store.records.trial import Ceiling
from noisyvote_hw.base import Flags, Floats, Singles
from noisyvote_hw.signal import MAX_WIDTH

_FAR = 1e60  # stands for a move without a limit, as 0 × infinity would be NaN
_ROUNDING = 1e-5  # more than the relative error of the engine's float32 sums
# The largest table of nominal words. Beyond that, the intervals would take more memory than they are worth.
_MOST_WORDS = 2**22

Ends = tuple[Floats, Floats]  # the lowest and the highest that some values can be


def ceilings(prepared: PreparedTrial, exposures: Exposures) -> list[dict[str, Ceiling]]:
    """Each combiner's ceilings, by metric. A metric has none if its effects always strike, and have no limit."""
    design = prepared.design
    words = _word_ends(prepared, exposures)
    always_strike = sum(exposure.strike for exposure in exposures.by_effect.values()) >= 1
    sound = None if words is None and always_strike else _sound_results(prepared)
    found = []
    for k, (combiner, rule) in enumerate(zip(design.combiners, design.rules, strict=True)):
        own = _of_answers(prepared, combiner, exposures)
        if sound is not None and not combiner.persistence:
            is_monotone = words is not None and not combiner.is_told_faults
            outputs = None
            if words and is_monotone:
                outputs = _output_ends(rule, words, exposures.can_be_lost[design.live])
            of_results = _of_decisions if prepared.task.has_classes else _of_predictions
            own |= of_results(prepared, rule.unrounded, sound[k], outputs)
            if "mismatch" in own:
                own["mismatch"].sound_on_any_row = _decides_exactly(prepared, combiner)
        found.append(own)
    return found


def _overflows_to_infinity(prepared: PreparedTrial) -> bool:
    """Whether the format can lose a word by itself, on some row."""
    codec = prepared.design.codec
    return codec is not None and not codec.weighs_bits


def _of_answers(prepared: PreparedTrial, combiner: Combiner, exposures: Exposures) -> dict[str, Ceiling]:
    """The ceiling of `unanswered`. An inference goes unanswered only if its row is refused or every word is lost."""
    if combiner.is_told_faults or combiner.is_plug_in or _overflows_to_infinity(prepared):
        return {}
    all_can_be_lost = exposures.can_be_lost[prepared.design.live].all()
    refused = float(_refused(prepared).mean())
    on_any_row = not prepared.design.has_ranges
    worst = 1 if all_can_be_lost else refused
    return {"unanswered": Ceiling(sound=refused, worst=worst, sound_on_any_row=on_any_row, worst_on_any_row=on_any_row)}


def _refused(prepared: PreparedTrial) -> Flags:
    """The rows that stay unanswered whatever the effects do."""
    refused = prepared.hardware.refused
    return np.zeros(prepared.truth.rows, bool) if refused is None else refused


def _decides_exactly(prepared: PreparedTrial, combiner: Combiner) -> bool:
    """Whether the hardware gives the exact ensemble's decision on any row, as long as no effect strikes."""
    design = prepared.design
    is_quantised = bool(design.codec or design.images or combiner.fixed_point)
    is_whole = len(design.live) == design.size and not design.medium.is_shared
    return combiner.kind == "native" and is_whole and not (is_quantised or design.has_ranges)


def _sound_results(prepared: PreparedTrial) -> Singles:
    """Each combiner's result on each row with no fault or noise, (combiners, rows)."""
    hardware = EffectSelection().of(prepared.hardware)
    simulation = Simulation(hardware, {}, Readout(prepared, hardware))
    batches = simulation.run(0, prepared.truth.rows, prepared.scenario.run.window)
    return np.hstack([batch.trimmed.copy() for batch in batches])


def _word_ends(prepared: PreparedTrial, exposures: Exposures) -> Ends | None:
    """The interval of each live node's word, (classes, nodes, rows); None if that would limit no result."""
    hardware, live = prepared.hardware, prepared.design.live
    moves = exposures.moves[:, live, None]
    if np.isinf(moves).all() or exposures.can_be_lost[live].all() or hardware.medium.is_shared:
        return None
    if hardware.outputs.size > _MOST_WORDS or not all(sender.all_finite for sender in hardware.transmitters()):
        return None
    words = np.array([system.nominal.words[live] for system in hardware.by_class])
    moves = np.minimum(moves, _FAR) * (1 + _ROUNDING) + _ROUNDING * np.abs(words - hardware.centre) * (moves > 0)
    return words - moves, words + moves


def _output_ends(rule: Rule, words: Ends, can_be_lost: Flags) -> Ends | None:
    """The interval of a rule's score or prediction, (classes, rows); None unless the rule is known to be monotone."""
    if isinstance(rule, FixedRule):
        return _in_fixed_point(rule, words, can_be_lost)
    low, high = words
    lossy = can_be_lost[:, None]
    lowest, highest = low.min(axis=1, keepdims=True), high.max(axis=1, keepdims=True)
    if rule.is_vote:
        return _lead_ends(low, high, lossy)
    if form := rule.linear_form:
        # A lost word is replaced by its stand-in, or by a mean of the others.
        if form.stand_ins is not None:
            lowest = highest = form.stand_ins[:, None]
        low = np.where(lossy, np.minimum(low, lowest), low)
        high = np.where(lossy, np.maximum(high, highest), high)
        rising, falling = np.maximum(form.weights, 0), np.minimum(form.weights, 0)
        return form.intercept + rising @ low + falling @ high, form.intercept + rising @ high + falling @ low
    if (trimming := rule.trimming) and trimming.scale > 0:
        # Losing a word moves a median no more than an extreme word would. Any other mean then trims fewer words.
        is_loose = lossy if trimming.share == 0.5 else can_be_lost.any()
        nodes = low.shape[1]
        cuts = int(trimming.cuts(np.array(nodes)))
        ends = np.where(is_loose, lowest, low), np.where(is_loose, highest, high)
        low, high = (np.sort(end, axis=1)[:, cuts : nodes - cuts].mean(axis=1) for end in ends)
        return trimming.offset + trimming.scale * low, trimming.offset + trimming.scale * high
    return None


def _in_fixed_point(rule: FixedRule, words: Ends, can_be_lost: Flags) -> Ends | None:
    """Rounding and saturation are monotone too, so each sample lies between those of its word's ends."""
    ends = _output_ends(rule.unrounded, (rule.grid.rounded(words[0]), rule.grid.rounded(words[1])), can_be_lost)
    if ends is None or rule.decides:
        return ends
    low, high = ends
    error = rule.output_error(float(np.abs(ends).max()), bool(can_be_lost.any())) * (high > low)
    return low - error, high + error


def _lead_ends(low: Floats, high: Floats, lossy: Flags) -> Ends:
    """The interval of a vote's score: the lead of two classes' votes, or each of many classes' votes."""
    if len(low) == 1:
        fewest = np.where(lossy, np.minimum(np.sign(low), 0), np.sign(low))
        most = np.where(lossy, np.maximum(np.sign(high), 0), np.sign(high))
        return fewest.sum(axis=1), most.sum(axis=1)
    may_vote = high >= low.max(axis=0) - _ROUNDING * np.abs(high)
    must_vote = may_vote & (may_vote.sum(axis=0) == 1) & ~lossy
    return must_vote.sum(axis=1).astype(float), may_vote.sum(axis=1).astype(float)


def _losses(prepared: PreparedTrial, results: Singles) -> dict[str, Floats]:
    """Each row's loss, by metric."""
    pieces = [
        prepared.task.losses_of(results[start:stop], prepared.truth, slice(start, stop))
        for start, stop in cut(0, len(results), MAX_WIDTH)
    ]
    return {metric: np.concatenate([piece[metric] for piece in pieces]).astype(float) for metric in pieces[0]}


def _of_decisions(prepared: PreparedTrial, rule: Rule, sound: Singles, scores: Ends | None) -> dict[str, Ceiling]:
    """A classifier's ceilings. A row whose decision can change counts as wrong."""
    can_change = np.ones(len(sound), bool) if scores is None else _can_change(rule, sound, *scores)
    can_change &= ~_refused(prepared)
    losses = _losses(prepared, sound)
    # For each metric: the loss that it averages, and the rows over which it does.
    rows_of = {metric: (metric, np.ones(len(sound), bool)) for metric in ("error", "mismatch")}
    rows_of |= {metric: ("error", rows) for metric, rows in prepared.task.class_metrics(prepared.truth).items()}
    found = {
        metric: Ceiling(sound=losses[loss][rows].mean(), worst=np.maximum(losses[loss], can_change)[rows].mean())
        for metric, (loss, rows) in rows_of.items()
        if rows.any()
    }
    return found | {"silent": Ceiling(sound=0, worst=can_change.mean(), sound_on_any_row=True)}


def _can_change(rule: Rule, sound: Singles, low: Floats, high: Floats) -> Flags:
    """The rows on which scores within these intervals can give another decision than the `sound` one."""
    can_move = (high > low).any(axis=0)
    slack = 0 if rule.is_vote else _ROUNDING * np.abs([low, high]).min(axis=0).mean()
    if len(low) == 1:
        can_be_negative = low[0] < 0 if rule.is_vote else low[0] <= slack
        return np.asarray(can_move & can_be_negative & (high[0] >= -slack))
    rows, decided = np.arange(len(sound)), np.nan_to_num(sound).astype(int)
    rivals = high.copy()
    rivals[decided, rows] = -np.inf
    return np.asarray(can_move & (rivals.max(axis=0) >= low[decided, rows] - slack))


def _of_predictions(prepared: PreparedTrial, rule: Rule, sound: Singles, outputs: Ends | None) -> dict[str, Ceiling]:
    """A regressor's ceilings, of which it has none unless its prediction is limited on every row."""
    if outputs is None:
        return {}
    low, high = (end[0] - prepared.truth.targets for end in outputs)
    losses, refused = _losses(prepared, sound), _refused(prepared)
    errors = np.where(refused, losses["mae"], np.maximum(np.abs([low, high]).max(axis=0), losses["mae"]))
    if errors.max() > _FAR**0.5:  # a move without a limit has reached the prediction
        return {}
    can_change = ~refused & (high > low) & (high - low + _ROUNDING * errors > prepared.scenario.run.tolerance)
    errors += _ROUNDING * (errors + np.abs(prepared.truth.targets - prepared.truth.centres.result))
    return {
        "mse": Ceiling(sound=losses["mse"].mean(), worst=np.square(errors).mean()),
        "mae": Ceiling(sound=losses["mae"].mean(), worst=errors.mean()),
        "silent": Ceiling(sound=0, worst=can_change.mean(), sound_on_any_row=True),
    }
