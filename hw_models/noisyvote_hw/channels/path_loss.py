"""The fixed loss of power between a node and the receiver."""

from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from noisyvote_hw.base import Decibels, Floats, PerNode, Positive
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.errors import InputError
from noisyvote_hw.signal import EffectSite, Exposure, HardwareSummary, Reach, Stage, WordDistribution

_MOST_DB = 200


class PathLoss(Channel):
    """A fixed fade that both ends know. Give `loss_db`, or `distance_m` with `exponent` and `loss_at_1m_db`.

    It weakens the signal before any other channel adds noise or makes bit errors, wherever it is listed. So a
    `variance` is that at the receiver, and an `snr_db` or `ebn0_db` is what a link would have with no loss.
    """

    injects = "words weakened"
    independent = True
    rank = 0

    kind: str = "path_loss"
    loss_db: PerNode[Decibels] | None = Field(None, description="The loss of power: one number, or one per node.")
    distance_m: PerNode[Positive] | None = Field(
        None,
        description="One number, or one per node. The loss in dB is `loss_at_1m_db` + 10 × `exponent` × log₁₀ of it.",
    )
    exponent: Annotated[float, Field(gt=0, le=10)] | None = Field(
        None, description="Needed with `distance_m`: 2 in free space, and about 3 to 4 indoors."
    )
    loss_at_1m_db: Decibels | None = Field(
        None, description="Needed with `distance_m`. In free space at 2.4 GHz it is 40."
    )

    @model_validator(mode="after")
    def _one_description(self) -> "PathLoss":
        if (self.loss_db is None) == (self.distance_m is None):
            raise InputError("needs exactly one of loss_db and distance_m")
        for key in ("exponent", "loss_at_1m_db"):
            if self.distance_m is None and getattr(self, key) is not None:
                raise InputError("goes with distance_m; remove it", key)
            if self.distance_m is not None and getattr(self, key) is None:
                raise InputError("is needed to turn a distance into a loss", key)
        if np.abs(self._losses_db).max(initial=0) > _MOST_DB:
            raise InputError(f"gives a loss or a gain of over {_MOST_DB} dB; check the units")
        if self.is_timed:
            raise InputError("a path loss is fixed, and has no onset or end; remove those keys")
        return self

    @property
    def _losses_db(self) -> Floats:
        if self.distance_m is None:
            return np.asarray(self.loss_db, float)
        return np.asarray((self.loss_at_1m_db or 0) + 10 * (self.exponent or 0) * np.log10(self.distance_m))

    @property
    def is_inert(self) -> bool:
        return not self._losses_db.any()

    def check(self, setting: HardwareSummary) -> None:
        super().check(setting)
        if not setting.has_link_noise:
            raise InputError("a path loss does nothing without noise; add awgn or digital")

    def amplitudes(self, size: int) -> Floats:
        """The factor on the amplitude of each of `size` links; 1 for those that it does not act on."""
        found = np.ones(size)
        found[self.placed(size)] = 10 ** (-self._losses_db / 20)
        return found

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        """It moves no word by itself. The reach of each other channel includes it."""
        return Exposure(0, 0, Reach(0))

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        """The receiver divides the loss out, and the other channels meet it in their sites' gains."""

    def stage(self, site: EffectSite) -> Stage:
        """It only counts the words, for the same reason."""
        return lambda tile, _: len(site.nodes) * tile.width
