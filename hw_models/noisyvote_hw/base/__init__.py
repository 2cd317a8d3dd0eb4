"""Foundations shared by all models: scenario sections, kinds, errors, array types and compilation."""

from noisyvote_hw.base.arrays import Bits, Flags, Floats, Ints, Scratch, Singles, page_aligned, slabs, stacked
from noisyvote_hw.base.jit import inlined, kernel, summing_kernel, wide_vectors
from noisyvote_hw.base.kinds import Kind, Labelled, Placed
from noisyvote_hw.base.section import (
    MAX_NODES,
    YAML_LOADER,
    Decibels,
    InputFile,
    NonNegative,
    Number,
    PerNode,
    Positive,
    Probability,
    Seconds,
    Section,
)
