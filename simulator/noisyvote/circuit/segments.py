"""The table of the Verilog's input coder. sources/input_coder.v says how it is read.

An input's code is constant between a few special numbers, or else counts steps there. So the table is made by asking
the simulator's own coder on both sides of each such number.
"""

from dataclasses import dataclass, field
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

import numpy as np

from noisyvote.circuit.design import BuiltDesign
from noisyvote.circuit.raw_features import single_below
from noisyvote.circuit.steps import Steps
from noisyvote_hw.base import Ints, Singles
from noisyvote_hw.programs.coder import DerivedInput, RankCoding

_SIGN = 1 << 31
_LAST_KEY = 2**32 - 1


class Kind(IntEnum):
    """What the numbers of a segment become."""

    REFUSED = 0
    CODED = 1  # the payload is their code
    CATEGORY = 2  # the payload is their place in an input's set; a gap comes after the categories
    STEPPED = 3


class Segment(NamedTuple):
    highest_key: int
    kind: int
    payload: int


class InputEntry(NamedTuple):
    """Where one input's segments lie, and what it makes of categories or steps."""

    first_segment: int
    last_segment: int
    first_member: int = 0  # of its set, among the `members`
    low: int = 0  # the code of a category that is not in the set
    high: int = 0
    origin: int = 0  # as in Steps
    exponent: int = 0

    @property
    def probes(self) -> int:
        """The most entries that a binary search reads."""
        return (self.last_segment - self.first_segment).bit_length() + 1


def keys_of(numbers: Singles) -> Ints:
    """The floats' bits as unsigned integers in the same order.

    >>> np.diff(keys_of(np.array([-np.inf, -1, -0.0, 0, 1, np.inf], np.float32))).min().item()
    1
    """
    bits = np.asarray(numbers, np.float32).view(np.uint32).astype(np.int64)
    return np.where(bits >= _SIGN, _LAST_KEY - bits, bits + _SIGN)


def _numbers_of(keys: Ints) -> Singles:
    return np.where(keys >= _SIGN, keys - _SIGN, _LAST_KEY - keys).astype(np.uint32).view(np.float32)


@dataclass(eq=False)
class SegmentTable:
    segments: list[Segment] = field(default_factory=list)
    inputs: list[InputEntry] = field(default_factory=list)
    members: list[bool] = field(default_factory=list)  # the inputs' sets of categories, end to end

    @classmethod
    def of(cls, design: BuiltDesign) -> "SegmentTable":
        table = cls()
        of_categories: dict[int, tuple[int, int]] = {}  # by column, as all its inputs share their segments
        for at, derived in enumerate(design.derived_inputs):
            if derived.codes is not None or not design.raw.columns[derived.column].categories:
                table.inputs.append(table._of_codes(design, at, derived))
                continue
            if derived.column not in of_categories:
                of_categories[derived.column] = table._added(_category_segments(design, derived.column))
            table.inputs.append(table._of_set(design, at, of_categories[derived.column]))
        return table

    @property
    def payload_bits(self) -> int:
        return max(max(segment.payload for segment in self.segments).bit_length(), 1)

    @property
    def width(self) -> int:
        """The bits of an entry."""
        return 34 + self.payload_bits

    def hex(self) -> str:
        """The entries, for `$readmemh`."""
        kind_at, digits = self.width - 2, -(-self.width // 4)
        return "".join(f"{kind << kind_at | payload << 32 | key:0{digits}x}\n" for key, kind, payload in self.segments)

    def _added(self, segments: list[Segment]) -> tuple[int, int]:
        """Append these segments, with equal neighbours joined. Returns the places of the first and the last."""
        first = len(self.segments)
        for _, alike in groupby(segments, lambda segment: (segment.kind, segment.payload)):
            self.segments.append(max(alike))
        return first, len(self.segments) - 1

    def _of_codes(self, design: BuiltDesign, at: int, derived: DerivedInput) -> InputEntry:
        """An input with segments of its own: numbers, or categories that the nodes look up themselves."""
        coding, steps = design.input_coder.coding, None
        if not derived.is_of_numbers:
            turns = design.raw.columns[derived.column].numbers
        elif isinstance(coding, RankCoding):
            turns = single_below(coding.cuts[at])
        else:
            steps = Steps.of(coding, at, derived)
            turns = steps.ends
        keys = _ends_of_segments(design, derived.column, np.append(turns, np.array(derived.blank or (), np.float32)))
        values, is_known = design.raw.read_column(derived.column, _numbers_of(keys))
        inputs = design.input_values(at, values)
        codes = design.codes(at, inputs)

        kinds = np.where(is_known, Kind.CODED, Kind.REFUSED)
        if steps:
            kinds[is_known & (steps.ends[0] < inputs) & (inputs < steps.ends[1])] = Kind.STEPPED
        payloads = np.where(kinds == Kind.CODED, codes, 0)
        entry = InputEntry(*self._added(list(map(Segment, keys.tolist(), kinds.tolist(), payloads.tolist()))))
        return entry._replace(origin=steps.origin, exponent=steps.exponent) if steps else entry

    def _of_set(self, design: BuiltDesign, at: int, segments: tuple[int, int]) -> InputEntry:
        count = len(design.raw.columns[design.derived_inputs[at].column].categories)
        codes = design.codes(at, design.input_values(at, np.append(np.arange(count), np.nan)))
        low, high = int(codes[:count].min()), int(codes[:count].max())
        if low == high:
            low, high = int(codes.min()), int(codes.max())
        entry = InputEntry(*segments, first_member=len(self.members), low=low, high=high)
        self.members += (codes > low).tolist()
        return entry


def _category_segments(design: BuiltDesign, column: int) -> list[Segment]:
    numbers = design.raw.columns[column].numbers
    keys = _ends_of_segments(design, column, numbers)
    indices, is_known = design.raw.read_column(column, _numbers_of(keys))
    kinds = np.where(is_known, Kind.CATEGORY, Kind.REFUSED)
    payloads = np.where(is_known, np.nan_to_num(indices, nan=len(numbers)), 0).astype(int)
    return list(map(Segment, keys.tolist(), kinds.tolist(), payloads.tolist()))


def _ends_of_segments(design: BuiltDesign, column: int, turns: Singles) -> Ints:
    """The keys at which a segment may end: on each side of these numbers, and of those special to the column."""
    special = [turns, design.raw.markers, design.raw.columns[column].range or (), [-np.inf, -0.0, 0.0, np.inf]]
    keys = keys_of(np.concatenate(special).astype(np.float32))
    return np.unique(np.concatenate([keys - 1, keys, [_LAST_KEY]]))
