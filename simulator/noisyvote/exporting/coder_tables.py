"""The input coder's tables, in which every float is a key: an integer that is in the same order."""

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from noisyvote.exporting import c_text
from noisyvote.exporting.design import ExportedDesign, exponent
from noisyvote.exporting.raw_features import single_below
from noisyvote_hw.base import Floats, Ints, Singles
from noisyvote_hw.programs.coder import DerivedInput, FixedCoding, RankCoding

_HIGHEST_KEY = 2**31 - 1
_COLUMN_BYTES = 12


def keys(values: Singles) -> list[int]:
    bits = np.asarray(values, np.float32).view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(bits & _HIGHEST_KEY), bits).tolist()


def blank_keys(design: ExportedDesign) -> list[int]:
    """The lowest and the highest key that the model takes for a gap, or else an empty range."""
    blanks = {derived.blank for derived in design.input_coder.derived.inputs if derived.blank}
    if not blanks:
        return [_HIGHEST_KEY, -_HIGHEST_KEY]
    ((lowest, highest),) = blanks
    return _keys_within(lowest, highest)


def _keys_within(lowest: float, highest: float) -> list[int]:
    return keys(single_below(np.array([-lowest, highest])) * np.array([-1, 1], np.float32))


@dataclass(eq=False)
class CoderTables:
    """The arrays that tables.h declares."""

    keys: list[int]
    sets: list[bool] = field(default_factory=list)
    columns: list[tuple[int, ...]] = field(default_factory=list)
    inputs: list[tuple[int, ...]] = field(default_factory=list)

    @classmethod
    def of(cls, design: ExportedDesign) -> "CoderTables":
        tables, columns = cls(keys(design.raw.markers)), design.raw.columns
        for column in columns:
            tables.columns.append((len(tables.keys), len(column.categories), column.has_gaps, not column.is_text))
            tables.keys += sorted(keys(column.numbers))
        derived = design.input_coder.derived.listed(len(columns))
        # The codes of a gap, and of each category in turn, are taken from the simulator's own coder.
        probes = np.append(np.nan, np.arange(max(len(column.categories) for column in columns)))
        values = np.column_stack([own.values(np.tile(probes[:, None], len(columns))) for own in derived])
        codes = design.input_coder.coding.inputs(np.where(np.isnan(values), 0, values)).astype(np.int64)
        for at, own in enumerate(derived):
            by_category = codes[1:, at][np.argsort(columns[own.column].numbers)]
            entry = tables._set(by_category) if len(by_category) else tables._number(design.input_coder.coding, at, own)
            steps = (
                () if isinstance(design.input_coder.coding, RankCoding) else _steps(design.input_coder.coding, at, own)
            )
            tables.inputs.append((own.column, int(codes[0, at]), *entry, *steps))
        return tables

    def _set(self, codes: Ints) -> tuple[int, ...]:
        assert len(np.unique(codes)) <= 2
        entry = int(codes.min()), int(codes.max()), len(self.sets)
        self.sets += (codes > codes.min()).tolist()
        return entry

    def _number(self, coding: RankCoding | FixedCoding, at: int, derived: DerivedInput) -> tuple[int, ...]:
        if derived.categories is not None:  # it holds the place of a column that the model does not read
            return 0, 0, 0
        if isinstance(coding, FixedCoding):
            return *_code_range(coding, at), 0
        entry = 0, len(coding.cuts[at]), len(self.keys)
        self.keys += keys(single_below(coding.cuts[at]))
        return entry

    @property
    def size_bytes(self) -> int:
        entries = len(self.keys) + sum(map(len, self.inputs))
        return 4 * entries + _COLUMN_BYTES * len(self.columns) + -(-len(self.sets) // 8)

    def source(self) -> str:
        return c_text.source(
            "The input coder's tables.",
            "tables.h",
            c_text.array("const struct noisyvote_column noisyvote_columns[]", map(c_text.braces, self.columns), True),
            c_text.array("const struct noisyvote_input noisyvote_inputs[]", map(c_text.braces, self.inputs), True),
            c_text.array("const int32_t noisyvote_keys[]", self.keys),
            c_text.array("const uint8_t noisyvote_sets[]", np.packbits(np.array(self.sets, bool), bitorder="little")),
        )


def _code_range(coding: FixedCoding, at: int) -> tuple[int, int]:
    reserved = int(np.broadcast_to(coding.reserved, coding.step.shape)[at])
    return reserved, coding.top - reserved


def _steps(coding: FixedCoding, at: int, derived: DerivedInput) -> tuple[int, ...]:
    """The keys of the numbers beyond which the code saturates, the origin and the step's exponent."""
    if derived.categories is not None:
        return _HIGHEST_KEY, _HIGHEST_KEY, 0, 0
    origin = int(Fraction(coding.origin[at]) / Fraction(coding.step[at]))
    low, high = ((origin + code) * Fraction(coding.step[at]) for code in _code_range(coding, at))
    ends: Floats = np.array([_double_below(low), _double_below(-high)])
    return *keys(single_below(ends) * np.array([1, -1], np.float32)), origin % 2**32, exponent(coding.step[at])


def _double_below(value: Fraction) -> float:
    return float(value) if float(value) <= value else float(np.nextafter(float(value), -np.inf))
