"""The input coder's tables, in which every float is a key: an integer that is in the same order."""

from dataclasses import dataclass, field

import numpy as np

from noisyvote.circuit.design import BuiltDesign
from noisyvote.circuit.raw_features import single_below
from noisyvote.circuit.steps import Steps
from noisyvote.exporting import c_text
from noisyvote_hw.base import Ints, Singles
from noisyvote_hw.programs.coder import DerivedInput, FixedCoding, RankCoding

_HIGHEST_KEY = 2**31 - 1
_COLUMN_BYTES = 20


def keys(values: Singles) -> list[int]:
    bits = np.asarray(values, np.float32).view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(bits & _HIGHEST_KEY), bits).tolist()


@dataclass(eq=False)
class CoderTables:
    """The arrays that tables.h declares."""

    keys: list[int]
    sets: list[bool] = field(default_factory=list)
    columns: list[tuple[int, ...]] = field(default_factory=list)
    inputs: list[tuple[int, ...]] = field(default_factory=list)
    _cuts_at: dict[int, int] = field(default_factory=dict)  # where each list of cuts lies; inputs can share one

    @classmethod
    def of(cls, design: BuiltDesign) -> "CoderTables":
        tables, columns = cls(keys(design.raw.markers)), design.raw.columns
        for column in columns:
            lowest, highest = keys(np.array(column.range or (-np.inf, np.inf), np.float32))
            entry = len(tables.keys), len(column.categories), lowest, highest, column.has_gaps, not column.is_text
            tables.columns.append(entry)
            tables.keys += sorted(keys(column.numbers))
        coding = design.input_coder.coding
        for at, own in enumerate(design.derived_inputs):
            # The codes of a gap, and of each category in turn, are taken from the simulator's own coder.
            in_order = np.argsort(columns[own.column].numbers)
            gap, *by_category = design.codes(at, design.input_values(at, np.append(np.nan, in_order))).tolist()
            if own.codes is not None:
                codes = tables._listed(by_category)
            else:
                codes = tables._set(np.array(by_category)) if by_category else tables._number(coding, at, own)
            steps = Steps.of(coding, at, own) if isinstance(coding, FixedCoding) else None
            in_steps = (*keys(steps.ends), steps.origin, steps.exponent) if steps else ()
            blank = _blank(design, at, own) if design.input_coder.derived.has_blanks else ()
            tables.inputs.append((own.column, gap, *codes, *in_steps, *blank))
        return tables

    def _listed(self, codes: list[int]) -> tuple[int, ...]:
        self.keys += codes
        return 0, 0, len(self.keys) - len(codes)

    def _set(self, codes: Ints) -> tuple[int, ...]:
        assert len(np.unique(codes)) <= 2
        entry = int(codes.min()), int(codes.max()), len(self.sets)
        self.sets += (codes > codes.min()).tolist()
        return entry

    def _number(self, coding: RankCoding | FixedCoding, at: int, derived: DerivedInput) -> tuple[int, ...]:
        if derived.categories is not None:  # it holds the place of a column that the model does not read
            return 0, 0, 0
        if isinstance(coding, FixedCoding):
            steps = Steps.of(coding, at, derived)
            return steps.low, steps.high, 0
        cuts = coding.cuts[at]
        if id(cuts) not in self._cuts_at:
            self._cuts_at[id(cuts)] = len(self.keys)
            self.keys += keys(single_below(cuts))
        return 0, len(cuts), self._cuts_at[id(cuts)]

    @property
    def size_bytes(self) -> int:
        entries = len(self.keys) + sum(map(len, self.inputs))
        return 4 * entries + _COLUMN_BYTES * len(self.columns) + -(-len(self.sets) // 8)

    def source(self) -> str:
        return c_text.source(
            "The input coder's tables.",
            "tables.h",
            c_text.array(
                "const NOISYVOTE_ROM struct noisyvote_column noisyvote_columns[]",
                map(c_text.braces, self.columns),
                True,
            ),
            c_text.array(
                "const NOISYVOTE_ROM struct noisyvote_input noisyvote_inputs[]", map(c_text.braces, self.inputs), True
            ),
            c_text.array("const NOISYVOTE_ROM int32_t noisyvote_keys[]", self.keys),
            c_text.array(
                "const NOISYVOTE_ROM uint8_t noisyvote_sets[]",
                np.packbits(np.array(self.sets, bool), bitorder="little"),
            ),
        )


def _blank(design: BuiltDesign, at: int, derived: DerivedInput) -> tuple[int, ...]:
    """The range of keys that an input takes for missing, which may be empty, and their code."""
    if derived.blank is None:
        return _HIGHEST_KEY, -_HIGHEST_KEY, 0
    ends = np.array(derived.blank)
    return *keys(ends.astype(np.float32)), int(design.codes(at, design.input_values(at, ends))[0])
