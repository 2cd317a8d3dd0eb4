"""The base class of channels, which act on a word between the transmit gain and its inverse at the receiver."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from noisyvote_hw.base import Floats, Ints, Singles, kernel, wide_vectors
from noisyvote_hw.channels.model import LinkModel
from noisyvote_hw.errors import InputError
from noisyvote_hw.signal import Effect, EffectSite, Tile
from noisyvote_hw.signal.medium import SEPARATE_LINKS, Medium, TrainingWords


class Channel(Effect):
    """The base class of channels, which alter or erase words on the links from the nodes to the combiner.

    To write a channel, derive from this class, declare its scenario keys as pydantic fields, and define `apply`.
    It is given the words after the transmit gain, which the receiver divides out afterwards.

    Parameters
    ----------
    kind : str
        The name that selects the class. In a scenario file, a plug-in's is `module:Class` or an entry point's name.
    label : str, optional
        The channel's name in paths and results. Default: its kind.
    nodes : sequence of int, optional
        The links that it acts on, counted from 0. Default: all.
    onset_s : float, default=0
        Seconds into the mission, or else each trial, at which it begins.
    end_s : float, optional
        Seconds into the mission, or else each trial, at which it ends. Default: never.

    Attributes
    ----------
    independent : bool
        A class attribute, False by default: the channel may persist, so confidence intervals are taken over trials.
        Set it to True if the channel treats every inference alike and independently of the others.

    See Also
    --------
    Fault : The base class of effects in the nodes.
    Words : The argument of `apply`.

    Examples
    --------
    A link that loses every word above a limit. At this limit no word arrives, so no inference is answered.

    >>> import numpy as np
    >>> import noisyvote
    >>> class Overload(noisyvote.Channel):
    ...     independent = True
    ...     limit: float
    ...     def apply(self, words):
    ...         return np.where(np.abs(words.values) > self.limit, np.nan, words.values)
    >>> scenario = {
    ...     "data": {"name": "diabetes"},
    ...     "ensemble": {"kind": "bagging", "size": 4, "max_depth": 3},
    ...     "combiners": ["bem"],
    ...     "run": {"trials": 1, "inferences": 100},
    ... }
    >>> scenario["channels"] = [Overload(kind="overload", limit=1)]
    >>> table = noisyvote.run(scenario, workers=1).results.set_index("metric")
    >>> float(table.value["unanswered"])
    1.0
    """

    package = "noisyvote_hw.channels"
    adds_noise: ClassVar[bool] = False  # whether it adds noise, which an equalised fade can magnify
    feels_fades: ClassVar[bool] = False  # whether an equalised fade changes what it does, though it adds no noise
    reads_fade_errors: ClassVar[bool] = False  # whether it applies the error in a fade's estimate to all words itself
    rank: ClassVar[int] = 2  # channels act in the order of their ranks, and then as they are listed

    def noise(self, site: EffectSite) -> Floats | None:
        """The covariance, (nodes, nodes), of the noise that it adds before the gains are undone; None if none.

        Gains and combiners are fitted to this covariance.
        """
        return None

    def loss(self, site: EffectSite) -> Floats | float:
        """The probability that it loses each node's word while it is active, whatever the gain."""
        return 0

    def model(self, links: LinkModel, site: EffectSite, words: Floats) -> None:
        """Add this channel's effect, apart from its `loss`, to the model of the links.

        `words` are the nominal words of all nodes on the training rows.
        """
        if (noise := self.noise(site)) is not None:
            links.covariance[np.ix_(site.nodes, site.nodes)] += noise / np.outer(site.paths, site.paths)

    def fit_medium(self, training: TrainingWords) -> Medium:
        """The medium that carries the words. A channel on which the nodes' words add up overrides this method.

        Such a channel acts last, and on the medium's observations: its `site.nodes` are their indices.
        """
        return SEPARATE_LINKS

    @property
    def supplies_medium(self) -> bool:
        """Whether the channel replaces the separate links by a medium of its own."""
        return type(self).fit_medium is not Channel.fit_medium

    @property
    def needs_measuring(self) -> bool:
        """Whether only a pilot run can show what the channel does to a link: a plug-in that defines just `apply`."""
        is_undeclared = type(self).apply is not Channel.apply and type(self).noise is Channel.noise
        return is_undeclared and not self.supplies_medium

    def _scale(self, site: EffectSite) -> Floats:
        return site.gains[:, None]


def medium_channel(channels: Sequence[Channel]) -> Channel | None:
    """The one channel that supplies a medium, or None if the nodes have separate links."""
    suppliers = [channel for channel in channels if channel.supplies_medium]
    if not suppliers:
        return None
    first, *others = suppliers
    if others:
        raise InputError(f"the nodes share the medium of {first.name} already; remove one", "channels", others[0].name)
    if first.nodes is not None:
        raise InputError("all nodes share this channel's medium; remove this key", "channels", first.name, "nodes")
    return first


def require_separate_links(channels: Sequence[Channel], feature: str, *place: str) -> None:
    """Refuse the named feature, which needs one observation for each node, if these channels share a medium."""
    if shared := medium_channel(channels):
        cause = f"{feature} needs each node's word by itself, and the channel {shared.name} adds the words up"
        raise InputError(f"{cause}; use one or the other", *place)


def add_noise(tile: Tile, site: EffectSite, noise: np.ndarray, scales: Floats | float = 1.0) -> None:
    """Add `noise`, (nodes, inferences), times each link's scale, divided by the gain and by any equalised fade."""
    _add(tile.deviation, site.nodes, noise, (scales / site.gains).astype(np.float32), tile.noise_scale)


@kernel
def _add(deviation: Singles, nodes: Ints, noise: np.ndarray, scales: Singles, magnified: Singles | None) -> None:
    wide_vectors()
    for k, node in enumerate(nodes):
        row, added, scale = deviation[node], noise[k], scales[k]
        for i in range(len(row)):
            row[i] += added[i] * (scale if magnified is None else scale * magnified[np.uint64(node), i])
