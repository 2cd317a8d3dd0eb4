"""Summation over the air: all nodes send at once, and the receiver gets the sum."""

from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from noisyvote_hw.base import Floats, Positive
from noisyvote_hw.channels.air.control import Inversion, LeastSquares, PowerControl
from noisyvote_hw.channels.air.medium import AirSum
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.errors import InputError
from noisyvote_hw.random import draws
from noisyvote_hw.signal import EffectSite, Exposure, HardwareSummary, Reach, Stage, Tile, Window, WordDistribution
from noisyvote_hw.signal.medium import TrainingWords

MOST_OPTIMAL_NODES = 64
_LARGEST_COLUMNS = 64
_RIDGE = 1e-8  # on the correlations, so that nodes with equal words share their weight


class OverTheAir(Channel):
    """All nodes send their standardised words at once, and the receiver scales the noisy sum into the result.

    Each node knows its own path loss and fade, and sets its power for each block. A dead node adds nothing. This
    channel takes the place of `awgn` and of `gains`, and its result is that of the combiner `native`.
    """

    injects = "sums with noise"
    independent = adds_noise = reads_fade_errors = True

    kind: str = "over_the_air"
    variance: Positive = Field(description="Of the noise at the receiver, in the unit of `power`.")
    power: Positive = Field(
        description="The most that a node sends for one word in any block, as a mean over the training rows."
    )
    policy: Literal["optimal", "inversion"] = Field(
        "optimal",
        description="`optimal` gives the least squared error in each block. Under `inversion` a node undoes its "
        "path if it can, and else stays silent.",
    )
    threshold: Positive | None = Field(
        None,
        description="Needed by `inversion`, and ignored otherwise: the power at which a node arrives. Where the words' "
        "variances differ, that is the mean, and each node's is in proportion to its variance.",
    )

    @model_validator(mode="after")
    def _is_complete(self) -> "OverTheAir":
        if self.policy == "inversion" and self.threshold is None:
            raise InputError("is needed by inversion; give the power at which a node is to arrive", "threshold")
        if self.is_timed:
            raise InputError("over_the_air carries the words at all times; remove onset_s and end_s")
        return self

    def check(self, setting: HardwareSummary) -> None:
        super().check(setting)
        if self.policy == "optimal" and setting.size > MOST_OPTIMAL_NODES:
            cause = f"optimal is solved for at most {MOST_OPTIMAL_NODES} nodes, and there are {setting.size:,}"
            raise InputError(f"{cause}; use inversion", "policy")

    @property
    def can_be_weighted(self) -> bool:
        return False

    def fit_medium(self, training: TrainingWords) -> AirSum:
        words = training.words
        means = words.mean(axis=1)
        varies = np.ptp(words, axis=1) > 0
        deviations = np.where(varies, words.std(axis=1), 1)
        standardised = (words - means[:, None]) * (varies / deviations)[:, None]
        own_weight = 1 / len(words) if training.averaged else 1.0

        control: PowerControl
        if self.policy == "inversion":
            assert self.threshold is not None
            control = Inversion(own_weight * deviations * varies, self.power, self.threshold)
            level = own_weight * means.sum()
        else:
            level = training.results.mean()
            covariance = standardised @ standardised.T / words.shape[1] + _RIDGE * np.eye(len(words))
            cross = standardised @ (training.results - level) / words.shape[1]
            control = LeastSquares(covariance, cross, self.power * varies, self.variance)

        fades, chances, missed = training.fades
        amplitudes = training.paths[:, None] * fades
        own_variances = _own_variances(missed, fades)
        setting = control.setting(amplitudes, own_variances)
        mean_weights = setting.weights @ chances
        changes = setting.weights - mean_weights[:, None]
        noises = self.variance * np.square(setting.scales)
        errors = mean_weights @ standardised + level - training.results
        sizes = np.abs(setting.weights) * (1 + np.sqrt(own_variances)) / deviations[:, None]
        return AirSum(
            weights=(mean_weights / deviations)[None],
            offsets=np.array([level - mean_weights / deviations @ means]),
            silent_words=means,
            control=control,
            deviations=deviations,
            paths=training.paths,
            missed=missed,
            noise=float(noises @ chances),
            mean_power=float(setting.powers(amplitudes).sum(axis=0) @ chances),
            largest_sum=float(sizes.sum(axis=0)[chances > 0].max()),
            fades=len(chances) > 1,
            spread=(changes * chances) @ changes.T,
            fourth_moment=_fourth_moment(changes, noises, chances, standardised),
            precision=_precision(changes, noises, chances, standardised, errors),
        )

    def noise(self, site: EffectSite) -> Floats:
        return np.array([[_medium_of(site).noise]])

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        """Its reach is that of Gaussian noise. Under fading the weights move too, by an amount that is not known."""
        medium = _medium_of(site)
        return Exposure(0, 1, Reach(None if medium.fades else medium.noise**0.5, is_limit=False))

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        distribution.gaussian += self.noise(site)

    def stage(self, site: EffectSite) -> Stage:
        medium = _medium_of(site)
        keys = site.stream.keys(site.nodes)
        nodes = np.arange(len(medium.paths))
        mean_weights = (medium.weights[0] * medium.deviations)[:, None]

        def receive(tile: Tile, _: Window) -> int:
            sent = tile.sent
            words = (sent.words(nodes) - medium.silent_words[:, None]) / medium.deviations[:, None]
            words[np.isnan(words)] = 0
            fades = np.ones((len(nodes), 1)) if sent.noise_scale is None else 1 / sent.noise_scale.astype(float)
            amplitudes = medium.paths[:, None] * fades
            setting = medium.control.setting(amplitudes, _own_variances(medium.missed, fades))

            weights = setting.weights
            if sent.fade_errors is not None:
                weights = weights * (1 + sent.fade_errors.real / fades)
            noise = setting.scales * self.variance**0.5 * draws.normals(keys, tile.start, tile.stop)[0]
            tile.deviation[0] += sum((weights - mean_weights) * words) + noise
            tile.powers = np.asarray(sum(setting.powers(amplitudes) * np.square(words)))
            return tile.width

        return receive


def _medium_of(site: EffectSite) -> AirSum:
    assert isinstance(site.medium, AirSum)
    return site.medium


def _fourth_moment(changes: Floats, noises: Floats, chances: Floats, words: Floats) -> float:
    """That of what the blocks' changes of weight and their noise add, on the worst of the largest columns of words."""
    largest = words[:, np.argsort(-np.square(words).sum(axis=0))[:_LARGEST_COLUMNS]]
    squares = np.square(largest.T @ changes)
    return float(((squares**2 + 6 * squares * noises + 3 * noises**2) @ chances).max())


def _precision(changes: Floats, noises: Floats, chances: Floats, words: Floats, errors: Floats) -> float:
    """Four standard errors of the mean squared error that the sampled blocks add to `errors`, as a share of it."""
    squares = (changes * (words @ words.T @ changes)).sum(axis=0) / len(errors)
    added = squares + 2 * (words @ errors) @ changes / len(errors) + noises
    mean = added @ chances
    return float(4 * np.linalg.norm(chances * (added - mean)) / mean) if mean else 0.0


def _own_variances(missed: Floats, fades: Floats) -> Floats:
    """The variance of Re e / |ĥ|, by which an error e in the estimate ĥ of a fade changes a word's weight."""
    return missed[:, None] / 2 / np.square(fades)
