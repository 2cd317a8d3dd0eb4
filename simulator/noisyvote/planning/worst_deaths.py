"""Choosing the nodes for `crash: {worst: K}`: those whose loss harms the first combiner most, on the training rows.

Sets of nodes are ranked by a formula where there is one, and otherwise on a short pilot run. Unless the formula is
exact, the leading sets are then tried on a long one. All sets meet the same noise there, which keeps them comparable.
No verdict rests on this choice: `simulation.death_sets` has the sets with which a trial is run for those.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from noisyvote.combiners import Combiner, Evidence, Rule
from noisyvote.combiners.linear_form import LinearForm
from noisyvote.design.model import TrainedModel
from noisyvote.scenario.schema.deaths import crash_on, is_worst_crash
from noisyvote.simulation.engine import record
from noisyvote.simulation.hosting import software_cores
from noisyvote.simulation.receiver import Receiver, decide
from noisyvote.store.records.trial import Deaths
from noisyvote.theory.worst_case import Ranking, Sets, rank_sets
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.faults.crash import Crash
from noisyvote_hw.progress import phase
from noisyvote_hw.system.hardware import HardwareSystem

MOST_SETS = 5000
_SHORT_WORDS = 2**16  # in the pilot run that ranks all sets
_LONG_WORDS = 2**20  # in the pilot run that tries the finalists
_FINALISTS = 8
_LONGEST_PILOT = 2**15  # inferences, unless one pass has more
_FEW_LOSSES = 0.01  # the share of words that a formula may take to arrive, although they are lost
_ENOUGH_FAILURES = 200  # of the worst set in a pilot run, for its count to tell the sets apart


def with_worst_deaths(
    faults: tuple[Fault, ...],
    combiner: Combiner,
    rule: Rule,
    evidence: Evidence,
    model: TrainedModel,
    hardware: HardwareSystem,
) -> tuple[list[Fault], dict[str, Deaths]]:
    """The faults with each worst crash put on its nodes, and what was found for each.

    `hardware` holds the training rows and the other faults. Each crash is chosen with the earlier ones in place.
    """
    placed, found = list(faults), {}
    for at, fault in enumerate(faults):
        if isinstance(fault, Crash) and fault.worst:
            others = replace(hardware, faults=[each for each in placed if not is_worst_crash(each)])
            with phase("Finding the worst deaths"):
                deaths = _search(fault, combiner, rule.floating or rule, evidence, model, others)
            placed[at] = crash_on(fault, deaths.nodes, hardware.size)
            found[fault.path] = deaths
    return placed, found


def _search(
    crash: Crash,
    combiner: Combiner,
    rule: Rule,
    evidence: Evidence,
    model: TrainedModel,
    hardware: HardwareSystem,
) -> Deaths:
    """Find the worst nodes for one crash. Sets hold indices into the live nodes, as one that is off cannot die."""
    places = np.flatnonzero(np.isin(hardware.live, crash.placed(hardware.size)))
    count = crash.worst or 0
    if len(places) <= count:
        return Deaths(nodes=hardware.live[places].tolist(), is_certain=True, sets=1)
    ranking = _ranked_by_formula(combiner, rule, evidence, model, hardware, places, count)
    if ranking and evidence.links and has_exact_formula(hardware, evidence.links):
        sets, _, is_certain = ranking
        return Deaths(nodes=hardware.live[sets[0]].tolist(), is_certain=is_certain, sets=len(sets))
    pilot = _Pilot(combiner, rule, evidence, model, hardware)
    sets, _, is_certain = ranking or rank_sets(partial(pilot.harms, words=_SHORT_WORDS), places, count, MOST_SETS)
    tried = pilot.harms(sets[:_FINALISTS], _LONG_WORDS)
    is_resolved = not evidence.task_type.has_classes or tried.max() >= _ENOUGH_FAILURES
    worst = sets[tried.argmax() if is_resolved or not ranking else 0]
    return Deaths(nodes=hardware.live[worst].tolist(), is_certain=is_certain and is_resolved, sets=len(sets))


def has_exact_formula(hardware: HardwareSystem, links: LinkModel) -> bool:
    """Whether each node sends one word, to which its link adds Gaussian noise of a fixed strength and no more."""
    are_plain = (each.is_inert or (each.kind == "awgn" and not each.is_timed) for each in hardware.channels)
    return all(are_plain) and hardware.words == 1 and not links.losses.any()


def _ranked_by_formula(
    combiner: Combiner,
    rule: Rule,
    evidence: Evidence,
    model: TrainedModel,
    hardware: HardwareSystem,
    places: Ints,
    count: int,
) -> Ranking | None:
    """Deaths by their harm to a weighted sum, from the links' model; None if that does not describe the hardware."""
    links, gains = evidence.links, hardware.gains[hardware.live]
    if not links or model.ensemble.link or any(not fault.is_inert for fault in hardware.faults):
        return None
    if combiner.uses_fades and not links.is_correlated:
        from noisyvote.allocation.surviving import Objectives

        sent = replace(evidence, words=evidence.sent, bias=None, noise=np.zeros_like(evidence.noise))
        return Objectives(sent, links, gains).near(gains, count).worst(gains, count, places)
    form = rule.form_by_pattern
    if form is None or (links.mean(gains).loss > _FEW_LOSSES).any():
        return None

    def harms(sets: Sets) -> Floats:
        return np.array([_linear_loss(form, evidence, dead) for dead in sets])

    return rank_sets(harms, places, count, MOST_SETS)


def _linear_loss(form: LinearForm, evidence: Evidence, dead: Ints) -> float:
    """The training loss of a linear rule without these dead nodes.

    A trace of noise lets a noiseless classifier's sets be ranked, by their failures and then by their margins.
    """
    weights, intercept = form.given(np.isin(np.arange(evidence.size), dead, invert=True))
    sums = weights @ evidence.words + intercept
    variance = max(weights @ evidence.noise @ weights, 1e-12 * sums.var() + 1e-200)
    return evidence.task_type.training_loss(sums, evidence.targets, float(variance))


class _Pilot:
    """What reaches the receiver on the training rows, with the other faults on, from a random stream of its own."""

    def __init__(
        self, combiner: Combiner, rule: Rule, evidence: Evidence, model: TrainedModel, hardware: HardwareSystem
    ) -> None:
        hardware = replace(hardware.unpaced, stream=hardware.stream.child("worst deaths"), clocked=False)
        self._rule, self._centres, self._task = rule, model.centres, evidence.task_type
        inferences = min(_LONG_WORDS // (len(hardware.live) * hardware.words), _LONGEST_PILOT)
        passes = max(inferences // hardware.rows, 1)
        words, self._fades = record(hardware, passes * hardware.rows, software_cores(hardware), combiner.is_told_faults)
        self._words = words.reshape(hardware.words, len(hardware.live), -1)  # (classes, nodes, inferences)
        self._rows = hardware.rows
        has_classes = self._task.has_classes
        self._targets = evidence.targets if has_classes else model.split.training.targets - model.centres.result

    def harms(self, sets: Sets, words: int) -> Floats:
        """Each set's loss on about so many words: whole passes over the rows, or else evenly spaced rows."""
        count = max(words // (self._words.shape[0] * self._words.shape[1]), 256)
        passes = min(count, self._words.shape[2]) // self._rows
        columns = np.arange(passes * self._rows) if passes else np.arange(count) * self._rows // count
        kept, targets = self._words.take(columns, axis=2), self._targets[columns % self._rows]
        fades = self._fades.of(columns) if self._fades else None
        harms = []
        for dead in sets:
            left, receiver = kept.copy(), Receiver([self._rule], self._centres, classes=len(kept))
            left[:, dead] = np.nan
            found = receiver.scores(0, left, 0, fades) if len(kept) > 1 else receiver.outputs(0, left[0], 0, fades)
            harms.append(self._loss(found, targets))
        return np.array(harms)

    def _loss(self, outputs: np.ndarray, targets: Floats) -> float:
        """The squared error, or the count of mismatches plus a fraction that grows as the margins shrink."""
        if not self._task.has_classes:
            return float(np.square(np.nan_to_num(outputs).astype(float) - targets).mean())
        decisions = np.where(np.isnan(outputs), np.nan, np.where(outputs >= 0, 1, -1))
        if outputs.ndim > 1:
            decisions = np.empty(len(targets), np.float32)
            decide(outputs, decisions)
        margins = self._task.margins(np.nan_to_num(outputs).astype(float).reshape(1, -1), targets)
        closeness = 1 - margins.mean() / (np.sqrt(np.square(margins).mean()) or 1)
        # The closeness lies between 0 and 2, so its term stays below 1 and only breaks ties.
        return np.count_nonzero(decisions != targets) + float(closeness) / 2.5
