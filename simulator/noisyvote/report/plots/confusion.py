"""The confusion matrix."""

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from noisyvote_hw.base import Floats

_MOST_NUMBERED = 16  # classes, beyond which the cells have no numbers
_MOST_NAMED = 40  # classes, beyond which the axes have no names
_LONGEST_NAME = 16  # characters


def confusion_matrix(counts: Floats, classes: list[str]) -> Figure:
    """Each true class's share of each decision. `counts` has a last column for no answer."""
    names = [name[:_LONGEST_NAME] for name in classes]
    decisions = [*names, "no answer"] if counts[:, -1].any() else names
    shares = 100 * counts[:, : len(decisions)] / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure = Figure(figsize=(6.4, 5.2), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", norm=PowerNorm(0.5, 0, 100))
    figure.colorbar(image, label="% of the true class's inferences")
    axes.set(xlabel="decision", ylabel="true class")
    axes.grid(False)
    if len(names) <= _MOST_NAMED:
        axes.set_xticks(range(len(decisions)), decisions, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
    if len(names) <= _MOST_NUMBERED:
        for row, column in np.argwhere(shares >= 0.05):
            colour = "white" if shares[row, column] > 35 else "black"
            axes.text(column, row, f"{shares[row, column]:.1f}", ha="center", va="center", fontsize=7, color=colour)
    return figure
