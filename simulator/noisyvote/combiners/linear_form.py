"""The coefficients of a linear rule, and its treatment of lost words, shared by the theory and the kernels."""

from dataclasses import dataclass

import numpy as np

from noisyvote_hw.base import Flags, Floats


@dataclass(eq=False)
class LinearForm:
    """The coefficients of the rule intercept + Σ weight × word.

    A lost word is replaced by its node's stand-in. Without stand-ins it is replaced by the mean of the words that
    arrived, weighted by `trust`; for weights of one sign, that is the same as scaling up the remaining weights.
    """

    weights: Floats
    intercept: float = 0.0
    stand_ins: Floats | None = None
    tie: int = 1  # the decision on a sum of exactly 0

    @property
    def trust(self) -> Floats:
        """Each word's weight in the mean that replaces a lost word: |weight|, relative to the largest."""
        sizes = np.abs(self.weights)
        return sizes / (sizes.max() or 1) + 1e-12

    def given(self, arrived: Flags) -> tuple[Floats, Floats]:
        """The effective weights and intercept when only some words arrive.

        `arrived` is (nodes,) or (patterns, nodes).
        """
        kept = np.where(arrived, self.weights, 0)
        lost = np.where(arrived, 0, self.weights)
        if self.stand_ins is not None:
            return kept, self.intercept + lost @ self.stand_ins
        shares = lost.sum(axis=-1) / (arrived @ self.trust)
        return kept + shares[..., None] * arrived * self.trust, np.full(shares.shape, self.intercept)

    def replacements(self, words: Floats) -> Floats:
        """What would replace each of these words, (nodes, inferences), if it were lost; NaN where nothing can."""
        if self.stand_ins is not None:
            return self.stand_ins[:, None]
        trust = (self.trust / self.trust.max())[:, None]
        with np.errstate(invalid="ignore"):
            return np.nansum(trust * words, axis=0) / np.sum(trust * ~np.isnan(words), axis=0)
