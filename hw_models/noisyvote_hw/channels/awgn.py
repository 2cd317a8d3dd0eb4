"""Additive white Gaussian noise (AWGN), the channel model of the papers."""

import numpy as np
from pydantic import Field, model_validator

from noisyvote_hw.base import Decibels, Floats, NonNegative, Number, PerNode, Singles, kernel, wide_vectors
from noisyvote_hw.channels.base import Channel, add_noise
from noisyvote_hw.errors import InputError
from noisyvote_hw.importance.sampler import Sampler
from noisyvote_hw.random import draws
from noisyvote_hw.signal import EffectSite, Exposure, HardwareSummary, Reach, Stage, Tile, Window, WordDistribution


class Awgn(Channel):
    """Zero-mean Gaussian noise, drawn afresh for every word. Give one of `snr_db`, `variance` and `covariance`."""

    injects = "words with noise"
    independent = True
    adds_noise = True
    kind: str = "awgn"
    snr_db: PerNode[Decibels] | None = Field(
        None,
        description="Signal power over the sum of this channel's variances, on the training rows before gains. The "
        "signal power is var(y) for regression, and the mean of Σh² over all nodes for classification. With one "
        "number per node, each link has the variance that it would have if all had its number.",
    )
    profile: tuple[NonNegative, ...] | None = Field(
        None, description="With `snr_db`: the links' relative variances. Default: equal."
    )
    variance: PerNode[NonNegative] | None = Field(
        None, description="In output units squared: one number, or one per node."
    )
    covariance: tuple[tuple[Number, ...], ...] | None = Field(
        None, description="A matrix in output units squared, for correlated links."
    )

    @model_validator(mode="after")
    def _one_strength(self) -> "Awgn":
        if sum(value is not None for value in (self.snr_db, self.variance, self.covariance)) != 1:
            raise InputError("needs exactly one of snr_db, variance and covariance")
        if self.profile is not None and (self.snr_db is None or not any(self.profile)):
            raise InputError("goes with snr_db, and needs an entry above 0", "profile")
        if self.covariance is not None:
            if not self.covariance or any(len(row) != len(self.covariance) for row in self.covariance):
                raise InputError("must be square: one row and one column for each node", "covariance")
            matrix = np.array(self.covariance)
            slack = 1e-9 * np.abs(matrix).max()
            if np.abs(matrix - matrix.T).max() > slack or np.linalg.eigvalsh(matrix)[0] < -slack:
                raise InputError("must be symmetric and positive semi-definite; check its entries", "covariance")
        return self

    @property
    def is_inert(self) -> bool:
        return self.snr_db is None and not np.any(self.variance or self.covariance or 0)

    def noise(self, site: EffectSite) -> Floats:
        if self.covariance is not None:
            return np.array(self.covariance)[np.ix_(site.places, site.places)]
        if self.snr_db is None:
            return np.diag(site.each(self.variance or 0))
        if site.signal_power == 0:
            raise InputError("the training rows hold no signal to measure an SNR against; give a variance", "snr_db")
        shares = site.each(self.profile or 1) / (sum(self.profile) if self.profile else site.listed)
        return np.diag(shares * site.signal_power / 10 ** (site.each(self.snr_db) / 10))

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        deviation = float(np.max(np.sqrt(np.diag(self.noise(site))) / site.gains))
        return Exposure(0, 1, Reach(deviation, is_limit=False))

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        distribution.gaussian[np.ix_(site.nodes, site.nodes)] += self.noise(site) / np.outer(site.gains, site.gains)

    def weighted_stage(self, site: EffectSite, sampler: Sampler) -> Stage:
        """Declare the noise to the sampler, which draws it later.

        Correlated noise is split into the largest possible independent part, and factors that the links share.
        """
        covariance = self.noise(site) / np.outer(site.gains, site.gains)
        variances = np.diag(covariance)
        shared = None
        if self.covariance is not None:
            deviations = np.sqrt(np.where(variances > 0, variances, 1))
            values, vectors = np.linalg.eigh(covariance / np.outer(deviations, deviations))
            own = max(values[0], 0)
            used = values - own > 1e-12
            variances = own * variances
            shared = deviations[:, None] * vectors[:, used] * np.sqrt(values[used] - own)

        def declare(tile: Tile, _: Window) -> int:
            sampler.declare_noise(self.path, tile, site.nodes, variances[:, None], shared)
            return len(site.nodes) * tile.width

        return declare

    def stage(self, site: EffectSite) -> Stage:
        keys = site.stream.keys(site.nodes)
        covariance = self.noise(site)
        deviations = np.sqrt(np.diag(covariance))
        scales = (deviations / site.gains).astype(np.float32)
        root = None if self.covariance is None else _square_root(covariance)
        noisy = int(np.count_nonzero(deviations))

        def add(tile: Tile, _: Window) -> int:
            if root is not None:
                add_noise(tile, site, _mix(root, draws.normals(keys, tile.start, tile.stop)))
            elif tile.noise_scale is not None:
                add_noise(tile, site, draws.normals(keys, tile.start, tile.stop), deviations)
            else:
                tile.add_normals(keys, site.nodes, scales)
            return noisy * tile.width

        return add


def _square_root(covariance: Floats) -> Singles:
    """The symmetric matrix square root. It exists for a singular matrix too, and varies smoothly in a sweep."""
    values, vectors = np.linalg.eigh(covariance)
    return ((vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T).astype(np.float32)


@kernel
def _mix(root: Singles, normals: Singles) -> Singles:
    """A matrix product whose rounding, unlike BLAS's, does not depend on the tile's width."""
    wide_vectors()
    noise = np.zeros_like(normals)
    for k in range(len(root)):
        for j in range(len(root)):
            out, source, weight = noise[k], normals[j], root[k, j]
            for i in range(len(out)):
                out[i] += weight * source[i]
    return noise
