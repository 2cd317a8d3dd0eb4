"""Channels: what happens to a word on its link, between the gain and its inverse."""

from typing import ClassVar

import numpy as np

from noisyvote_hw.arrays import Floats
from noisyvote_hw.effect import Effect, Site
from noisyvote_hw.tile import Tile


class Channel(Effect):
    package: ClassVar[str] = "noisyvote_hw.channels"
    adds_noise: ClassVar[bool] = False
    goes_first: ClassVar[bool] = False  # whether it acts before the other channels, wherever it is listed

    def noise(self, site: Site) -> Floats | None:
        """The covariance that it adds on the links, before the gains are undone. Gains and combiners fit to this."""
        return None

    def noise_factor(self) -> float:
        """By how much it multiplies the variance of the other channels' noise, as far as fitting is concerned."""
        return 1

    def _scale(self, site: Site) -> Floats:
        return site.gains[:, None]


def add_noise(tile: Tile, site: Site, noise: np.ndarray) -> None:
    """Add noise on the site's links, as it is after the receiver has undone the gain and any fade."""
    noise = noise / site.gains[:, None].astype(np.float32)
    tile.deviation[site.nodes] += noise if tile.noise_scale is None else noise * tile.noise_scale[site.nodes]


def received_covariance(site: Site, covariance: Floats) -> Floats:
    return covariance / np.outer(site.gains, site.gains)
