"""A node that sends wrong words on purpose."""

from typing import Literal

import numpy as np
from pydantic import Field, model_validator

from noisyvote_hw.base import Floats
from noisyvote_hw.errors import InputError
from noisyvote_hw.faults.base import Fault
from noisyvote_hw.signal import EffectSite, Exposure, HardwareSummary, Reach, Stage, WordDistribution
from noisyvote_hw.signal.words import WordFormat


class Lying(Fault):
    """The node sends words that are of the usual size, but wrong. They are rounded to the format, if there is one.

    A node's mean, lowest and highest word are those on the training rows, over all classes.
    """

    injects = "words replaced"
    independent = True

    kind: str = "lying"
    mode: Literal["mirror", "collude", "push"] = Field(
        "mirror",
        description="`mirror` reflects each word about the node's mean. Under `collude` all these nodes send one "
        "word, the mean of their mirrored ones. `push` sends the node's highest word for the class `towards`, and its "
        "lowest for any other.",
    )
    towards: int | None = Field(
        None,
        ge=0,
        description="Needed by `push`, and ignored otherwise: the class's place among the sorted labels, from 0. With "
        "two classes 1 is the positive one. For regression, 1 pushes up and 0 down.",
    )

    @model_validator(mode="after")
    def _has_an_aim(self) -> "Lying":
        if self.mode == "push" and self.towards is None:
            raise InputError("is needed by push; give the class, counted from 0", "towards")
        return self

    def check_classes(self, words: int) -> None:
        """Raise InputError if `towards` names no class, where a node sends so many words for an inference."""
        if self.towards is not None and self.towards >= max(words, 2):
            raise InputError(f"must be between 0 and {max(words, 2) - 1}", "towards")

    def _lies(self, words: Floats, site: EffectSite) -> Floats:
        """What the nodes send in place of these words, (nodes, inferences). A lost word stays lost."""
        assert site.training_levels is not None
        means, lowest, highest = site.training_levels[:, site.nodes, None]
        is_lost = np.isnan(words)
        lies = np.where(is_lost, 0, 2 * means - words)
        if self.mode == "collude":
            lies[:] = sum(lies) / np.maximum(np.sum(~is_lost, axis=0), 1)
        elif self.mode == "push":
            lies[:] = highest if self.towards == (site.class_index if site.classes > 1 else 1) else lowest
        if site.codec is not None:
            word = WordFormat(site.codec, site.nodes)
            lies = word.decode(word.encode(lies))
        return np.where(is_lost, np.nan, lies)

    def stage(self, site: EffectSite) -> Stage:
        return lambda tile, _: tile.set_words(site.nodes, self._lies(tile.words(site.nodes), site))

    def exposure(self, site: EffectSite, setting: HardwareSummary) -> Exposure:
        """A lie stays within the mirror image of the words' range, or within the training words', but for rounding."""
        assert site.training_levels is not None
        means, lowest, highest = site.training_levels[:, site.nodes]
        low, high = site.word_range
        ends = np.array(
            [lowest.min(), highest.max()] if self.mode == "push" else [2 * means.min() - high, 2 * means.max() - low]
        )
        move = float(np.abs(ends[:, None] - site.word_range).max())
        if site.codec is None:
            return Exposure(0, 1, Reach(move))
        return Exposure(0, 1, Reach(max(move, site.codec.span), loses=not site.codec.weighs_bits))

    def describe(self, distribution: WordDistribution, site: EffectSite) -> None:
        nodes = site.nodes
        can_be_missing = bool(distribution.erasures or distribution.erasures_intractable)
        lies = self._lies(distribution.mean[nodes], site)
        if np.isnan(lies).any():
            distribution.mark_intractable("some lies overflow to infinity")
        elif not distribution.is_certain(nodes) or distribution.gaussian[nodes].any():
            distribution.mark_values_intractable("a node lies about a word that is random")
        elif self.mode == "collude" and can_be_missing:
            distribution.mark_values_intractable("the colluders' word depends on which of them are up")
        else:
            distribution.mean[nodes] = lies
