"""Laying a figure out so that no two of its labels overlap."""

from collections.abc import Sequence
from itertools import pairwise

from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter, FixedLocator

_GAP = 1.5  # pixels that must stay clear around a label


def part_labels(figure: Figure) -> None:
    """Fix the figure's layout. Crowded tick labels are turned upright or thinned, and crowded notes are dropped."""
    engine = figure.get_layout_engine()
    for _ in range(3):
        if engine:
            engine.execute(figure)
        if not sum(_relieve(axis) for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            break
    figure.set_layout_engine(None)  # with "none", Matplotlib would still draw the figure twice for each file
    for axes in figure.axes:
        kept: list[Text] = []
        for note in axes.texts:
            if any(overlap(note, other) for other in kept):
                note.set_visible(False)
            else:
                kept.append(note)


def overlap(first: Text, second: Text) -> bool:
    """Whether two texts come too close to each other."""
    return first.get_window_extent().padded(_GAP).overlaps(second.get_window_extent())


def shown_labels(axis: Axis) -> list[Text]:
    """The tick labels that are drawn, which are those within the axis's limits."""
    low, high = sorted(axis.get_view_interval())
    pairs = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=False)
    return [label for place, label in pairs if low <= place <= high and label.get_text()]


def _is_crowded(labels: Sequence[Text]) -> bool:
    return any(overlap(*pair) for pair in pairwise(labels))


def _relieve(axis: Axis) -> bool:
    """Make room between an axis's tick labels, and return whether that was needed."""
    labels = shown_labels(axis)
    if not _is_crowded(labels):
        return False
    are_words = any(label.get_text()[:1].isalpha() for label in labels)
    if axis.axis_name == "x" and are_words and labels[0].get_rotation() != 90:  # type: ignore[attr-defined]
        for label in labels:
            label.set(rotation=90, ha="center")
        return True
    step = next(step for step in range(2, len(labels) + 1) if not _is_crowded(labels[::step]))
    kept = labels[::step]
    along = "xy".index(axis.axis_name)  # type: ignore[attr-defined]
    places = [label.get_position()[along] for label in kept]
    texts = [label.get_text() for label in kept]
    axis.set_major_locator(FixedLocator(places))
    axis.set_major_formatter(FixedFormatter(texts))
    return True
