"""What a page is made of. All text in these is plain text; the template escapes it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from noisyvote.campaign.stored import Stored
from noisyvote.reliability.findings import Finding

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 500


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    omitted: int = 0

    @classmethod
    def of(cls, caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> "Table":
        """Up to as many rows as anyone reads on a page, without the columns that are empty."""
        rows = iter(rows)
        shown = list(islice(rows, _MOST_ROWS))
        used = [at for at in range(len(header)) if any(row[at] not in ("", "–") for row in shown)]
        return cls(
            caption, [header[at] for at in used], [[row[at] for at in used] for row in shown], sum(1 for _ in rows)
        )

    @classmethod
    def by_point(
        cls, stored: Stored, caption: str, header: Sequence[str], rows: Iterable[tuple[Finding, Sequence[object]]]
    ) -> "Table":
        """Each row led by its point's swept values."""
        return cls.of(caption, [*stored.paths, *header], ([*one.plan.values.values(), *row] for one, row in rows))


@dataclass(frozen=True)
class Picture:
    name: str  # of its files
    caption: str
    figure: "Figure"


Block = Text | Code | Bullets | Table | Picture
