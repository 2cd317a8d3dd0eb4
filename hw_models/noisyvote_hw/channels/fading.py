"""Block fading."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import Field

from noisyvote_hw import draws
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.effect import Setting, Site, Stage
from noisyvote_hw.errors import InputError
from noisyvote_hw.law import WordLaw
from noisyvote_hw.tile import Tile
from noisyvote_hw.timing.clock import Window

_DEEPEST_FITTED = 0.01  # equalised Rayleigh noise has no finite variance, so fitting counts no fade as below -20 dB


class Fading(Channel):
    """A word is multiplied by an amplitude a with E[a²] = 1, which holds for a block and is independent per link.

    It acts before the other channels, wherever it is listed.
    """

    injects: ClassVar[str] = "words faded"
    goes_first: ClassVar[bool] = True
    kind: str = "fading"
    k_factor: float = Field(0, ge=0, le=1e6, description="Direct over scattered power, not in dB. 0 is Rayleigh.")
    block: int = Field(1, ge=1, le=10**12, description="Words per fade. 1 is the textbook's fast fading.")
    equalise: bool = Field(
        True, description="Whether the receiver knows a and divides by it, which magnifies the other channels' noise."
    )
    outage_db: float | None = Field(
        None, ge=-200, le=200, description="A word is lost when a² is below this level. Default: never."
    )

    @property
    def _outage_power(self) -> float:
        return 0 if self.outage_db is None else 10 ** (self.outage_db / 10)

    def check(self, setting: Setting) -> None:
        super().check(setting)
        if self.equalise and self.outage_db is None and not setting.has_link_noise:
            raise InputError("an equalised fade does nothing without noise; add an awgn channel, or give outage_db")

    def persistence(self, setting: Setting) -> float:
        return self.block if self.block > 1 else 0

    def noise_factor(self) -> float:
        return self._mean_inverse_power if self.equalise else 1

    @cached_property
    def _mean_inverse_power(self) -> float:
        from scipy.special import chndtrix

        lost = self._chance_below(self._outage_power)
        shares = np.minimum(lost + (1 - lost) * (np.arange(4096) + 0.5) / 4096, 1 - 1e-12)
        powers = chndtrix(shares, 2, 2 * self.k_factor) / (2 * self.k_factor + 2)
        return float(np.mean(1 / np.maximum(powers, _DEEPEST_FITTED)))

    def _chance_below(self, power: float) -> float:
        """2(K + 1)a² is a non-central chi-square with two degrees of freedom."""
        from scipy.special import chndtr

        return float(chndtr((2 * self.k_factor + 2) * power, 2, 2 * self.k_factor))

    def describe(self, law: WordLaw, site: Site) -> None:
        law.forget_values("faded noise is not Gaussian")
        law.lose_each(site.nodes, self._chance_below(self._outage_power))

    def stage(self, site: Site) -> Stage:
        real_keys, imaginary_keys = (site.stream.child(part).keys(site.nodes) for part in ("real", "imaginary"))
        direct, scatter = (self.k_factor / (self.k_factor + 1)) ** 0.5, (2 * self.k_factor + 2) ** -0.5

        def fade(tile: Tile, _: Window) -> int:
            blocks = np.arange(tile.start, tile.stop) // self.block
            span = int(blocks[0]), int(blocks[-1]) + 1
            real, imaginary = draws.normals(real_keys, *span), draws.normals(imaginary_keys, *span)
            power = np.maximum(np.square(direct + scatter * real) + np.square(scatter * imaginary), 1e-20)
            power = power.take(blocks - blocks[0], axis=1)
            if self.equalise:
                tile.noise_scale = np.ones_like(tile.deviation) if tile.noise_scale is None else tile.noise_scale
                tile.noise_scale[site.nodes] /= np.sqrt(power)
            else:
                tile.set_words(site.nodes, tile.words(site.nodes) * np.sqrt(power))
            if self.outage_db is not None:
                tile.lose(site.nodes, power < self._outage_power)
            return power.size

        return fade
