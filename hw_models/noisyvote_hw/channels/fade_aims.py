"""Aiming importance sampling's fades at the decisions, from what the digital links behind them do at each fade."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from noisyvote_hw.base import Flags, Floats, Singles
from noisyvote_hw.importance.aimed_fades import MOST_LINKS, FadeAim, LinkErrors, bin_edges, lead_levels
from noisyvote_hw.importance.bit_errors import KINDS, Harm
from noisyvote_hw.importance.fades import log_density
from noisyvote_hw.importance.sampler import Sampler
from noisyvote_hw.signal import Effect, EffectSite, Tile


def aims_of_fades(
    fading: Effect,
    site: EffectSite,
    sampler: Sampler,
    tile: Tile,
    k_factors: Floats,
    received: Callable[[Singles], tuple[Singles, Flags]],
) -> list[FadeAim]:
    """An aim for each deciding sum, made from the words of a first tile; none unless some of the links are digital.

    `received` turns amplitudes into the inverse fades that the receiver applies, and marks the outages.
    """
    digital: list[tuple[Any, EffectSite]] = [
        (effect, replace(other, upstream=((fading, site),)))
        for effect, other in site.downstream
        if getattr(effect, "feels_fades", False) and site.meets(other)
    ]
    if not (digital and sampler.linear_decisions) or len(site.nodes) > MOST_LINKS:
        return []
    size = len(tile.deviation)
    snrs = np.ones(size)
    for effect, other in digital:
        snrs[other.nodes] = effect.mean_snrs(other)
    edges = bin_edges(snrs[site.nodes], k_factors)
    powers = (edges[:, :-1] + edges[:, 1:]) / 2
    densities = np.exp(np.maximum([*map(log_density, powers, k_factors)], -200))
    inverse_fades = np.ones((size, powers.shape[1]), np.float32)
    inverse_fades[site.nodes], outages = received(np.sqrt(powers).astype(np.float32))

    leads = lead_levels(tile.nominal.words)
    chances, moves = np.zeros((2, size, 2, leads.shape[1], powers.shape[1], KINDS))
    chances[..., Harm.NONE] = 1
    for effect, other in digital:
        nodes = other.nodes
        _, chances[nodes], moves[nodes] = effect.link_errors(other, inverse_fades[nodes], leads[nodes])
    errors = LinkErrors(leads[site.nodes], chances[site.nodes], moves[site.nodes])
    if outages is not None:
        links, bins = np.nonzero(outages)
        errors.chances[links, :, :, bins] = np.arange(KINDS) == Harm.DETECTED

    places = np.searchsorted(sampler.live, site.nodes)
    sums = sampler.deciding_sums(tile, site.nodes, inverse_fades[site.nodes])
    words = tile.words(sampler.live)
    return [FadeAim(deciding, places, edges, densities * np.diff(edges), errors, words) for deciding in sums]
