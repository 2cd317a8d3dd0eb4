"""Errors that a user recorded on a real link."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field, PrivateAttr

from noisyvote_hw.base import Floats, InputFile, Number, PerNode
from noisyvote_hw.channels.base import Channel, add_noise
from noisyvote_hw.errors import InputError, under
from noisyvote_hw.random import draws
from noisyvote_hw.signal import EffectSite, Exposure, HardwareSummary, Reach, Stage, Tile, Window, WordDistribution

NumberReader = Callable[..., Floats]  # reads (file, separator, decimal mark) into an array, (rows, columns)


class Measured(Channel):
    """Adds recorded errors: received minus sent, one row a word. A missing value is a lost word.

    With one column per node the columns stay in step, so that their correlation is kept. A single column serves all
    nodes, each from a place of its own. With K > 2 classes an inference takes K rows, and a lost one loses all K.
    """

    injects = "errors replayed"
    adds_noise = takes_all_words = True
    kind: str = "measured"
    file: InputFile = Field(description="A table of numbers, with or without a header.")
    order: Literal["replay", "resample"] = Field(
        "replay",
        description="`replay` loops over the rows from a random start, which keeps bursts. `resample` draws rows "
        "independently.",
    )
    scale: PerNode[Number] = Field(
        1,
        description="Multiplies the errors, to change their unit or strength: one number, or one per node.",
    )
    separator: str | None = Field(None, description="A character or `whitespace`. Default: read from the file.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark. Default: read from the file.")

    _read_numbers: NumberReader = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        """The hardware models read no tables themselves: whoever validates the scenario supplies the reader."""
        self._read_numbers = context["read_numbers"]

    @cached_property
    def errors(self) -> Floats:
        """The recorded errors, (columns, rows), with NaN for a lost word."""
        return self._read_numbers(self.file, self.separator, self.decimal).T

    def load(self) -> None:
        with under("file"):
            if (
                np.isnan(self.errors).all(axis=1).any()
                or np.nanmax(np.abs(self.errors)) * np.abs(self.scale).max() > 1e30
            ):
                raise InputError("each column needs at least one number, and none above 1e30")

    def check(self, setting: HardwareSummary) -> None:
        super().check(setting)
        if len(self.errors) not in (1, wanted := len(self.placed(setting.size))):
            raise InputError(f"has {len(self.errors)} columns; give one, or one for each of the {wanted} nodes", "file")

    def persistence(self, setting: HardwareSummary) -> float:
        """Columns that stay in step repeat after one loop. Nodes that share a column keep their offsets for good."""
        if self.order == "resample":
            return 0
        return self.errors.shape[1] if len(self.errors) == len(self.placed(setting.size)) else math.inf

    def is_stationary(self, setting: HardwareSummary) -> bool:
        return not self.is_timed

    def _errors_of(self, site: EffectSite) -> Floats:
        """The recorded errors for each of the site's nodes, before they are scaled, (nodes, rows)."""
        shape = len(site.nodes), self.errors.shape[1]
        return self.errors[site.places] if len(self.errors) > 1 else np.broadcast_to(self.errors, shape)

    def noise(self, site: EffectSite) -> Floats:
        """The errors' second moment about zero, so that fitting penalises a bias as well as the variance."""
        if len(self.errors) == 1:
            return np.diag(site.each(self.scale) ** 2 * np.nanmean(np.square(self.errors)))
        errors = self._errors_of(site) * site.each(self.scale)[:, None]
        weighed = np.nan_to_num(errors) / np.sqrt(np.isfinite(errors).sum(axis=1, keepdims=True))
        return weighed @ weighed.T

    def loss(self, site: EffectSite) -> Floats:
        """With many classes, a lost word takes the node's others with it."""
        return 1 - np.isfinite(self._errors_of(site)).mean(axis=1) ** site.classes

    @property
    def can_be_weighted(self) -> bool:
        return False

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        """A capture is a sample of the link, which may hold larger errors than any in it, and may lose words."""
        largest = float(np.nanmax(np.abs(self.errors)) * np.abs(site.each(self.scale) / site.gains).max())
        rows_per_inference = site.classes * (len(site.nodes) if len(self.errors) == 1 else 1)
        observations = self.errors.shape[1] / rows_per_inference / self._correlation_length
        return Exposure(1, 1, Reach(largest, is_limit=False, loses=True), observations=observations)

    @cached_property
    def _correlation_length(self) -> float:
        """For about how many rows of the capture a loss or a large error lasts, from the variance of batch means."""
        rows = self.errors.shape[1]
        batch = math.isqrt(rows)
        lengths = [1.0]
        for series in (np.isnan(self.errors).mean(axis=0), np.abs(np.nan_to_num(self.errors)).mean(axis=0)):
            if series.var() > 0:
                means = series[: rows // batch * batch].reshape(-1, batch).mean(axis=1)
                lengths.append(batch * float(means.var() / series.var()))
        return max(lengths)

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        if len(self.errors) > 1 or site.classes > 1:
            distribution.mark_values_intractable("recorded errors may depend on each other across links or words")
            if np.isnan(self.errors).any():
                distribution.mark_erasures_intractable("recorded losses may depend on each other across links or words")
            return
        scales = site.each(self.scale) / site.gains
        distribution.mean[site.nodes] += np.nanmean(self.errors) * scales[:, None]
        distribution.variance[site.nodes] += np.nanvar(self.errors) * scales[:, None] ** 2
        fourth_moment = np.nanmean((self.errors - np.nanmean(self.errors)) ** 4)
        distribution.fourth_cumulant[site.nodes] += fourth_moment * scales**4
        distribution.lose_each(site.nodes, float(np.isnan(self.errors).mean()))

    def stage(self, site: EffectSite) -> Stage:
        errors, length = self._errors_of(site), self.errors.shape[1]
        keys = site.stream.keys(site.nodes if len(self.errors) == 1 else [0])
        starts, links = (draws.uniforms(keys, 0, 1) * length).astype(np.int64), np.arange(len(errors))[:, None]
        loses, scales = bool(np.isnan(self.errors).any()), site.each(self.scale)[:, None]

        def replay(tile: Tile, _: Window) -> int:
            span, own = (
                (tile.start * site.classes, tile.stop * site.classes),
                slice(site.class_index, None, site.classes),
            )
            if self.order == "replay":
                rows = (starts + np.arange(*span)[own]) % length
            else:
                rows = (draws.uniforms(keys, *span)[:, own] * length).astype(np.int64)
            drawn = errors[links, rows] * scales
            add_noise(tile, site, drawn)
            tile.lossy |= loses
            return int(np.count_nonzero(drawn))

        return replay
