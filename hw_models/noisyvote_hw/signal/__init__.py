"""The elements of the signal path: the clock, nodes, tiles of words, effects, the medium and word distributions."""

from noisyvote_hw.signal.clock import NEVER, TICKS_PER_S, Clock, Window, ticks
from noisyvote_hw.signal.distribution import WordDistribution
from noisyvote_hw.signal.effect import (
    ONLY_LOSES,
    UNKNOWN_REACH,
    Effect,
    EffectSite,
    Exposure,
    HardwareSummary,
    Reach,
    Stage,
    chance_of_any,
)
from noisyvote_hw.signal.node import Node
from noisyvote_hw.signal.tile import MAX_WIDTH, Tile, repeated
