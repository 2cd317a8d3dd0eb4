"""How far the rounding and saturation of a combiner in fixed point can move the closed forms of its unrounded rule.

A word that is not random is rounded beforehand, and leaves no doubt. A random one moves by at most half a step, unless
it saturates. So a prediction moves by a known amount, and a decision changes no more often than if the noise had that
much of an adverse mean.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from noisyvote.combiners.fixed_point.rules import FixedRule
from noisyvote.design import PreparedTrial
from noisyvote.simulation.closed_forms.erasures import ErasureModel
from noisyvote.simulation.exposure import exposures
from noisyvote.store.records.trial import ClosedForm
from noisyvote.wording import Message
from noisyvote_hw.base import Flags, Floats
from noisyvote_hw.channels.awgn import Awgn
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.channels.digital.channel import Digital
from noisyvote_hw.faults.bit_flip import BitFlip

MOST_ROUNDING = 0.01  # the share by which a closed form may be off, and yet be given
_NEGLIGIBLE = 1e-15  # a change in a probability that no run can show
_PARTS_OF_MSE = {"mse_generalisation", "mse_noise"}  # which are not tested against their closed forms
_DEVIATIONS = 6  # times its reach: the furthest that noise is taken to go if it is not Gaussian


class RandomWords(NamedTuple):
    """The words that reach the combiner, before they are rounded."""

    sizes: Floats  # (nodes,): the largest magnitude of each before its Gaussian noise; 0 if it is not random
    gaussian: Floats  # the covariance of that noise
    is_random: Flags


def largest_words(prepared: PreparedTrial, means: Floats, has_remainder: Flags) -> Floats:
    """The largest magnitude of each live word before its Gaussian noise, from its means, (nodes, rows)."""
    sizes = np.abs(means).max(axis=1)
    if not has_remainder.any():
        return sizes
    hardware, furthest = prepared.hardware, sizes
    reaches = exposures(prepared).by_effect
    for effect, _ in hardware.effects():
        reach = reaches[effect.path].reach
        if hardware.codec and isinstance(effect, BitFlip | Digital):  # they leave some word of the format
            furthest = np.maximum(furthest, hardware.codec.span / 2)
        elif effect.is_plug_in or (isinstance(effect, Channel) and effect.adds_noise and not isinstance(effect, Awgn)):
            furthest = furthest + (math.inf if reach is None else _DEVIATIONS * reach)
    return np.where(has_remainder, furthest, sizes)


def allowing_for_rounding(
    unrounded: ClosedForm, rule: FixedRule, words: RandomWords, erasures: ErasureModel, prepared: PreparedTrial
) -> ClosedForm:
    """Those closed forms of the unrounded rule that hold in fixed point too, with the share by which they may be off.

    Saturation cuts off an unbounded error, but so far out that a run is as unlikely to meet it, so its warning stays.
    """
    losses = {metric: value for metric, value in unrounded.values.items() if metric != "unanswered"}
    errors: dict[str, float] = {}
    if losses and rule.decides:
        errors = _of_decisions(losses, rule, words, erasures, prepared.task.words)
    elif math.isfinite(losses.get("mse", math.inf)):
        errors = _of_predictions(losses, rule, words, erasures, prepared.truth.targets)
    floor = _NEGLIGIBLE if rule.decides else 0
    kept = {metric for metric, error in errors.items() if error <= max(MOST_ROUNDING * abs(losses[metric]), floor)}
    if "mse" in losses and "mse" not in kept:
        kept = set()
    shares = [errors[metric] / losses[metric] for metric in kept - _PARTS_OF_MSE if losses[metric] > 0]

    found = unrounded.model_copy(update={"rounding": min(max(shares, default=0), MOST_ROUNDING)})
    found.values = {metric: value for metric, value in unrounded.values.items() if metric in {*kept, "unanswered"}}
    if losses.keys() - kept:
        found.missing = found.missing or Message.of("theory.fixed_point")
    if found.unbounded:
        found.unbounded = Message.of("unbounded.but_for_saturation", reason=found.unbounded)
    # The upper bounds are for the best weights, which rounding may have spoilt.
    mismatch = found.values.get("mismatch")
    bounds = {} if mismatch is None and rule.decides else found.bounds
    found.bounds = {name: bound for name, bound in bounds.items() if name == "bound_lower" or bound >= (mismatch or 0)}
    return found


def _saturation(rule: FixedRule, words: RandomWords) -> tuple[Floats, Floats]:
    """By how much each word can pass the samples' range without noise, and the chance that noise takes it out."""
    room = (rule.grid.limit - 0.5) * rule.grid.step - words.sizes
    deviations = np.sqrt(np.diag(words.gaussian))
    chances = 2 * scipy.special.ndtr(-np.maximum(room, 0) / np.where(deviations > 0, deviations, 1)) * (deviations > 0)
    return np.maximum(-room, 0), chances


def _of_predictions(
    losses: dict[str, float], rule: FixedRule, words: RandomWords, erasures: ErasureModel, targets: Floats
) -> dict[str, float]:
    """The most that each loss can change, by Minkowski's inequality, from the RMS by which a prediction can."""
    beyond, chances = _saturation(rule, words)
    moves = words.is_random * rule.grid.step / 2 + beyond + np.sqrt(np.diag(words.gaussian) * chances)
    shift = (rule.unrounded_scores.sensitivity or 0) * float(moves.max())
    size = math.sqrt(losses["mse"]) + math.sqrt(np.square(targets).mean())
    error = rule.output_error(size, not erasures.never, shift)
    errors = {metric: error * (2 * math.sqrt(abs(value)) + error) for metric, value in losses.items()}
    return errors | ({"mae": error} if "mae" in losses else {})


def _of_decisions(
    losses: dict[str, float], rule: FixedRule, words: RandomWords, erasures: ErasureModel, classes: int
) -> dict[str, float]:
    """The most that each probability can change.

    Moving Gaussian noise by z deviations takes a probability p to at most Φ(Φ⁻¹(p) + z), by Neyman and Pearson's lemma.
    That is concave in p, and so holds for a mean over rows and patterns of lost words too.
    """
    beyond, chances = _saturation(rule, words)
    variances = np.diag(words.gaussian)
    moves = np.where(variances > 0, rule.grid.step / 2 + beyond, 0)
    if not moves.any():
        return dict.fromkeys(losses, 0.0)
    form = rule.unrounded.linear_form
    if form and erasures.patterns:
        weights = form.given(erasures.patterns[0])[0]
        shifts = np.abs(weights) @ moves
        deviations = np.sqrt(np.maximum(((weights @ words.gaussian) * weights).sum(axis=1), 0))
        with np.errstate(divide="ignore"):
            z = float(np.max(shifts[shifts > 0] / deviations[shifts > 0], initial=0))
    else:  # a vote, on independent links
        z = math.sqrt(np.sum(np.square(moves[variances > 0]) / variances[variances > 0]))
    z *= min(classes, 2)  # a rival's score can move too
    probabilities = np.clip(list(losses.values()), 0, 1)
    with np.errstate(invalid="ignore"):
        changes = np.abs(
            scipy.special.ndtr(scipy.special.ndtri(probabilities) + np.array([[z], [-z]])) - probabilities
        ).max(axis=0)
    return dict(zip(losses, (np.nan_to_num(changes, nan=1) + classes * chances.sum()).tolist(), strict=True))
