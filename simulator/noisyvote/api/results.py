"""What a run gives back to Python: its tables, summary, plots and predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.api.predictions import chosen_point, moments, outputs, predictions
from noisyvote.scenario.loading.study import Study
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.interrupts import interruptible

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Results:
    """The outcome of `run` or `inject`, as pandas tables. Its `repr` is the summary and the warnings.

    A notebook shows the report's first page. `plot` and `figures` draw the plots, and `predictions` gives each row's.

    Each table has the columns of the CSV file of its name: one for each swept path, and then those listed here.
    `low` and `high` bound a 95% confidence interval. A table that does not apply has no rows.

    Attributes
    ----------
    results : pandas.DataFrame
        Every metric of every combiner: combiner, metric, value, low, high, theory (the closed form, if any), and
        effective_samples (under importance sampling).
    weights : pandas.DataFrame
        What to load into real hardware: combiner, trial, node, weight, gain, link, bits, intercept.
    comparisons : pandas.DataFrame
        Paired differences, each a combiner's metric minus a baseline's: combiner, baseline, metric, difference,
        low, high.
    budget : pandas.DataFrame
        The error budget, whose sources add up to `total`: combiner, metric, source, value, low, high.
    requirements : pandas.DataFrame
        The verdict on each requirement: combiner, metric, at_most, at_least, value, low, high, verdict, more_trials,
        reason, over, holds_for_s, and remedy: the arguments of `--set` that decide an undecided one.
    uncertainty : pandas.DataFrame
        Each verdict's sources of uncertainty: combiner, metric, at_most, at_least, over, source, below, above,
        is_statistical, basis.
    theory : pandas.DataFrame
        Each test against a closed form, or why there is none: combiner, metric, verdict, p_value, reason.
    bits : pandas.DataFrame
        From bit injection, the effect of flipping each memory bit: node, word, bit, field, combiner, silent,
        detected. The last two are fractions of the evaluation rows. Networks add layer and stands_for: 1, or more
        for a bit of a sample.
    fit : pandas.DataFrame
        From bit injection with an `upset` fault, the failure rates under each memory protection, in FIT (failures per
        10⁹ hours): protection, bits, combiner, metric, value, low, high.
    fmeda : pandas.DataFrame
        The failure rates of each fault site, in FIT: site, combiner, fit, fit_safe, fit_detected, fit_silent, their
        limits, the diagnostic coverage, fit_corrected, fit_latent and nature. `results` holds their sums.
    fmeda_metrics : pandas.DataFrame
        The metrics of ISO 26262-5, for transient and for permanent faults: nature, combiner, metric, value, low, high.
    logic : pandas.DataFrame
        From the site `rtl`, the outcomes in each module: kind, module, bits, open_bits, injections, combiner, outcome,
        count, share, low, high, guarded.
    protection : pandas.DataFrame
        The same for each node, those best worth protecting first: node, protection, bits, combiner, fit_silent,
        fit_detected, removed_per_bit, in_cheapest_mix.
    upsets : pandas.DataFrame
        From a device with `on_mismatch: record`, each word that changed unasked: device, trial, time_s, utc, node,
        word, address, bits, mask, strikes, outcome, wrong_outputs, flagged_outputs, stuck_bits.
    device_events : pandas.DataFrame
        Its hangs, restarts and unexplained errors: device, trial, time_s, utc, event, inferences, detail.
    device_rates : pandas.DataFrame
        Its rates, cross-sections and shares of strikes by size: device, quantity, count, value, low, high.
    passed : bool
        Whether every requirement is shown to be met at every point. True if there are no requirements.
    summary : list of str
        The main findings, in sentences.
    warnings : list of str
        Caveats on the results.
    report : pathlib.Path or None
        The HTML report, or None if no `out` folder was given.

    Examples
    --------
    >>> import noisyvote
    >>> small = {"ensemble.size": 5, "run.trials": 2, "run.inferences": 500, "sweep": None}
    >>> done = noisyvote.run("quickstart", overrides=small)
    >>> list(done.results.columns)
    ['combiner', 'metric', 'value', 'low', 'high', 'theory', 'effective_samples']
    >>> done.passed, done.report  # five stumps do not meet the scenario's requirement
    (False, None)
    """

    results: pd.DataFrame
    weights: pd.DataFrame
    comparisons: pd.DataFrame
    budget: pd.DataFrame
    requirements: pd.DataFrame
    uncertainty: pd.DataFrame
    theory: pd.DataFrame
    bits: pd.DataFrame
    fit: pd.DataFrame
    fmeda: pd.DataFrame
    fmeda_metrics: pd.DataFrame
    logic: pd.DataFrame
    protection: pd.DataFrame
    upsets: pd.DataFrame
    device_events: pd.DataFrame
    device_rates: pd.DataFrame
    passed: bool
    summary: list[str]
    warnings: list[str]
    report: Path | None
    _stored: StoredRun
    _study: Study

    def __repr__(self) -> str:
        return "\n".join([*self.summary, *(f"Note: {warning}" for warning in self.warnings)])

    def _repr_html_(self) -> str:
        from noisyvote.report.page import notebook_summary  # Matplotlib takes half a second to import

        return notebook_summary(self._stored)

    def plot(
        self,
        metric: str | None = None,
        ax: "Axes | None" = None,
        *,
        x: str | None = None,
        combiners: Sequence[str] | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> "Axes":
        """Draw a metric over the sweep as the report does, with intervals, closed forms and limits.

        Parameters
        ----------
        metric : str, optional
            A name from the column `metric` of `results`. Default: ``"error"`` or ``"mse"``.
        ax : matplotlib.axes.Axes, optional
            Where to draw. Default: new axes from pyplot.
        x : str, optional
            A swept path whose values are numbers, or a metric such as ``"energy_j"``. A metric's intervals are drawn
            too, and a curve joins the designs along the default path. Default: an SNR, or else the path with the
            most values.
        combiners : list of str, optional
            The labels of those to draw. Default: all.
        where : mapping of str to object, optional
            Swept values by path, such as ``{"memory.bits": 8}``. Only the designs that have them are drawn.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from noisyvote.report.plots.on_axes import plot

        return plot(self._stored, metric, ax, combiners, where or {}, x)

    def figures(self, point: int | None = None) -> "dict[str, Figure]":
        """Return the report's plots as Matplotlib figures, by the names of their files.

        `point` is the design to show in detail, counted from 0. The default is the report's own.
        """
        from noisyvote.report.page import figures

        return figures(self._stored, point)

    def predictions(self, point: int = 0, trial: int = 0) -> pd.DataFrame:
        """Return what each combiner predicts for each evaluation row, in one trial's first pass through them.

        That pass is simulated again with the same faults and noise. Software nodes stand in for devices, and
        importance sampling is left off. A run with a recorded device is refused, as its upsets cannot be replayed.

        Parameters
        ----------
        point, trial : int
            The design of the sweep and its trial, both counted from 0.

        Returns
        -------
        pandas.DataFrame
            The columns are row (its place among the usable rows of the data), combiner, target, prediction, and the
            features. Classes are given by their labels. A prediction is missing where no word arrived.
        """
        return self._of_trial(predictions, point, trial)

    def outputs(self, point: int = 0, trial: int = 0) -> pd.DataFrame:
        """Return what each fault-free node computes on each evaluation row, from its memory and before any `format`.

        Parameters
        ----------
        point, trial : int
            The design of the sweep and its trial, both counted from 0.

        Returns
        -------
        pandas.DataFrame
            The columns are row (as in `predictions`), node, word (its class's index, or else 0) and value.
        """
        return self._of_trial(outputs, point, trial)

    def moments(self, point: int = 0, trial: int = 0) -> pd.DataFrame:
        """Return the moments on the training rows from which `lmmse` solves for its weights.

        On analog links the weights are w = (C + N)⁻¹c over the words that arrive, where N is the covariance of their
        noise at their gains and fades. The score is level + Σ w (word - origin).

        Parameters
        ----------
        point, trial : int
            The design of the sweep and its trial, both counted from 0.

        Returns
        -------
        pandas.DataFrame
            A row for each node that is switched on. The columns are node, origin, level, cross (its entry of c), and
            with_0, with_1 and so on (its row of C, by the other node).
        """
        return self._of_trial(moments, point, trial)

    def _of_trial(self, table: Callable[[Scenario, int], pd.DataFrame], point: int, trial: int) -> pd.DataFrame:
        """A table that is worked out anew for one trial of one design."""
        chosen = chosen_point(self._study, point, trial)
        with interruptible(), chosen.source.locating():
            return table(chosen.scenario, trial)
