"""The blocks from which the report is built. They hold plain text, which the template escapes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, Self

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.phrases import swept_cells, swept_columns

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 500
Row = Sequence[object]
PointRows = Iterable[tuple[Finding, Row]]


@dataclass(frozen=True)
class Text:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Code:
    """Preformatted text, such as a command or a formula."""

    text: str


@dataclass(frozen=True)
class Bullets:
    """A bulleted list."""

    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    """A table of text cells. `omitted` counts the rows that were cut from its end."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    omitted: int
    open_rows: int  # with more rows than this it is folded until the reader asks for it
    by_design: Mapping[Finding, Sequence[Row]] = field(default_factory=dict)  # the rows without their swept values
    own_header: Sequence[str] = ()  # the header of those

    @classmethod
    def of(cls, caption: str, header: Sequence[str], rows: Iterable[Row], open_rows: int = 16) -> Self:
        """Build a table from the first few hundred rows, leaving out the columns that are empty."""
        rows = iter(rows)
        shown = list(islice(rows, _MOST_ROWS))
        omitted = sum(1 for _ in rows)
        used = [column for column in range(len(header)) if any(row[column] not in ("", "–") for row in shown)]
        cells = [[str(row[column]) for column in used] for row in shown]
        return cls(caption, [header[column] for column in used], cells, omitted, open_rows)

    @classmethod
    def by_point(
        cls, stored: StoredRun, caption: str, header: Sequence[str], rows: PointRows, open_rows: int = 8
    ) -> Self:
        """Build a table from (finding, row) pairs, starting each row with its design's swept values."""
        pairs = list(rows)
        if not stored.swept_paths:
            return cls.of(caption, header, (row for _, row in pairs), max(open_rows, 16))
        by_design = defaultdict(list)
        for finding, row in pairs:
            by_design[finding].append(row)
        cells = {finding: swept_cells(finding) for finding in by_design}
        full_rows = ([*cells[finding], *row] for finding, row in pairs)
        whole = cls.of(caption, [*swept_columns(stored.swept_paths), *header], full_rows, open_rows)
        return replace(whole, by_design=dict(by_design), own_header=header)

    def around(self, finding: Finding, designs: int) -> list["Table"]:
        """The tables that the page shows in place of this one, with `finding` as the design in detail.

        If all `designs` have the same rows, those are shown once. A long table is folded, below that design's rows.
        """
        own = Table.of(self.caption, self.own_header, self.by_design.get(finding, ()))
        if len(self.by_design) == designs and all(rows == self.by_design[finding] for rows in self.by_design.values()):
            return [replace(own, caption=f"{self.caption} It is the same for every design.") if designs > 1 else own]
        if len(self.rows) <= self.open_rows or not own.rows:
            return [self]
        return [
            replace(own, caption=f"In design {finding.plan.number}. {own.caption}"),
            replace(self, caption="This table for all designs"),
        ]


class Cell(NamedTuple):
    """The text of a cell in a `SweepTable`, and the verdict that colours it."""

    text: str
    verdict: str = ""


@dataclass(frozen=True)
class SweepTable:
    """A table with a row for each design of a sweep. `omitted` counts the designs that it leaves out."""

    caption: str
    header: list[str]
    rows: dict[Finding, list[Cell]]
    omitted: int


@dataclass(frozen=True)
class Picture:
    """A figure and its caption."""

    name: str  # of its files
    caption: str
    figure: "Figure"


Block = Text | Code | Bullets | Table | SweepTable | Picture
