"""Redraws the regression paper's Figures 1 and 2 and the classification paper's Figures 3 and 4, and prints the
numbers behind docs/papers.md. Each scenario's own report is written too, and a stopped run resumes.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import noisyvote

SNR, PROFILE, SET = "channels.awgn.snr_db", "channels.awgn.profile", "data.name"
CLASSIFICATION = ("parkinsons", "heart", "breast_cancer")
# For each robust method: the spread of the noise under which it is drawn, and the SNR at which it is tabulated.
GAINS = {"robust_bem": ("unequal", -20), "robust_gem": ("unequal", -20), "robust_lr": ("equal", -30)}
BOUNDS = {"bound_upper": ("upper bound (20)", "-."), "bound_lower": ("lower bound (22)", "--")}


def rows(table: pd.DataFrame, metric: str, combiner: str = "", where: dict[str, object] | None = None) -> pd.DataFrame:
    wanted = {"metric": metric, "combiner": combiner, **(where or {})}
    return table[np.logical_and.reduce([table[column] == value for column, value in wanted.items()])]


def panels(titles: list[str]) -> tuple[Figure, list[Axes]]:
    figure = Figure((max(3.4 * len(titles), 7), 4), layout="constrained")
    grid = list(figure.subplots(1, len(titles), sharey=True, squeeze=False).flat)
    for axes, title in zip(grid, titles, strict=True):
        axes.set(title=title, xlabel="SNR (dB)")
    return figure, grid


def draw(axes: Axes, curve: pd.DataFrame, label: str, **style: object) -> None:
    margins = [curve.value - curve.low, curve.high - curve.value]
    axes.errorbar(curve[SNR], curve.value, np.maximum(margins, 0), label=label, marker=".", **style)


def predictions(results: noisyvote.Results) -> Figure:
    figure, grid = panels(["BEM", "Robust BEM"])
    for point, profile in reversed(list(enumerate(results.results[PROFILE].unique()))):
        table = results.predictions(point)
        feature = table.columns[-1]
        for axes, combiner in zip(grid, ("bem", "robust_bem"), strict=True):
            own = table[table.combiner == combiner].sort_values(feature)
            axes.plot(own[feature], own.prediction, ".", markersize=3, label=profile)
    for axes in grid:
        axes.plot(own[feature], own.target, color="black", label="target")
        axes.set(xlabel="x")
    grid[-1].legend()
    return figure


def gains(table: pd.DataFrame) -> Figure:
    figure, grid = panels([f"{name}, {links} links" for name, (links, _) in GAINS.items()])
    for axes, (combiner, (links, _)) in zip(grid, GAINS.items(), strict=True):
        for name in table[SET].unique():
            draw(axes, rows(table, "gain_db", combiner, {PROFILE: links, SET: name}), name)
    grid[0].set(ylabel="gain over the non-robust twin (dB)")
    grid[0].legend()
    return figure


def errors(runs: dict[str, noisyvote.Results]) -> Figure:
    figure, grid = panels(list(runs))
    for axes, results in zip(grid, runs.values(), strict=True):
        results.plot("error", axes).set(yscale="linear", ylim=(0, 0.5))
    return figure


def bounds(runs: dict[str, noisyvote.Results]) -> Figure:
    figure, grid = panels(list(runs))
    for axes, results in zip(grid, runs.values(), strict=True):
        draw(axes, rows(results.results, "mismatch", "reweighted"), "re-weighted, on the test rows")
        for bound, (name, dashes) in BOUNDS.items():
            curve = rows(results.results, bound)
            axes.plot(curve[SNR], curve.theory.clip(1e-12), dashes, color="grey", label=name)
    grid[0].set(ylabel="mismatch", yscale="log", ylim=(1e-4, 1))
    grid[0].legend()
    return figure


def print_table(title: str, columns: list[str], lines: dict[str, list[pd.DataFrame]], column: str = "value") -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, cells in lines.items():
        values = (cell.iloc[0][column] if pd.notna(cell.iloc[0][column]) else cell.iloc[0].theory for cell in cells)
        print(f"| {name} | {' | '.join(f'{value:.3g}' for value in values)} |")


def print_figures(tables: dict[str, pd.DataFrame]) -> None:
    first, second, rule = tables["regression_figure1"], tables["regression_figure2"], tables["eigenvector_rule"]
    regimes, sets = list(first[PROFILE].unique()), list(second[SET].unique())
    lines = {kind: [rows(first, "mse", kind, {PROFILE: noisy}) for noisy in regimes] for kind in ("bem", "robust_bem")}
    print_table("MSE", regimes, lines)
    for metric in ("gain_db", "nmse"):
        lines = {
            f"{kind}, {links} links, {snr} dB": [
                rows(second, metric, kind, {PROFILE: links, SET: name, SNR: snr}) for name in sets
            ]
            for kind, (links, snr) in GAINS.items()
        }
        print_table(metric, sets, lines)
    lines = {kind: [rows(rule, "nmse", kind, {SNR: snr}) for snr in (-20, 10)] for kind in rule.combiner.unique()}
    print_table("nmse", ["-20 dB", "10 dB"], lines)
    wanted = [
        ("error", "unweighted", 20), ("error", "unweighted", -10), ("error", "reweighted", -10),
        ("snr_saved_db", "reweighted", -20), ("gain_db", "reweighted", 10),
        *((metric, combiner, snr) for snr in (-10, 10)
          for metric, combiner in (("bound_lower", ""), ("mismatch", "reweighted"), ("bound_upper", ""))),
    ]  # fmt: skip
    lines = {
        f"{metric} {combiner}, {snr} dB": [rows(tables[name], metric, combiner, {SNR: snr}) for name in CLASSIFICATION]
        for metric, combiner, snr in wanted
    }
    print_table("Classification", list(CLASSIFICATION), lines)


def main(folder: Path) -> None:
    started, runs = time.monotonic(), {}
    for name in ("regression_figure1", "regression_figure2", "eigenvector_rule", *CLASSIFICATION):
        runs[name] = noisyvote.run(f"papers/{name}", out=folder / name)
        print(f"{name}, at {time.monotonic() - started:.0f} s: {runs[name].summary[-1]}", flush=True)
    tables, classifiers = (
        {name: run.results for name, run in runs.items()},
        {name: runs[name] for name in CLASSIFICATION},
    )
    figures = {
        "regression_figure1": predictions(runs["regression_figure1"]),
        "regression_figure2": gains(tables["regression_figure2"]),
        "classification_figure3": errors(classifiers),
        "classification_figure4": bounds(classifiers),
    }
    for name, figure in figures.items():
        for suffix in ("png", "pdf"):
            figure.savefig(folder / f"{name}.{suffix}", dpi=110)
    print_figures(tables)
    print(f"\nThe figures are in {folder}. It took {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else "results/papers"))
    except (noisyvote.InputError, noisyvote.DeviceError) as error:
        sys.exit(f"error: {error}")
