"""The metrics: what each means, and when a scenario has it."""

from typing import Literal, NamedTuple

Needs = Literal["", "classification", "regression", "faults", "guard", "delays", "energy", "upsets", "twin"]


class Metric(NamedTuple):
    """What a metric means, what a scenario needs in order to have it, and how it is estimated."""

    meaning: str
    needs: Needs = ""
    is_rate: bool = False
    per_combiner: bool = True
    can_be_required: bool = True
    percentile: float | None = None  # for a percentile, the share of the values that stay within it


def _latency(meaning: str, percentile: float) -> Metric:
    return Metric(meaning, "delays", per_combiner=False, percentile=percentile)


METRICS = {
    "mismatch": Metric(
        "Share of decisions that differ from the exact, fault-free ensemble's", "classification", is_rate=True
    ),
    "error": Metric("Share of decisions that differ from the label", "classification", is_rate=True),
    "balanced_error": Metric("The mean of the classes' error rates", "classification", is_rate=True),
    "false_negative_rate": Metric(
        "Share of the positive class's rows not decided as positive", "classification", is_rate=True
    ),
    "false_positive_rate": Metric(
        "Share of the negative class's rows not decided as negative", "classification", is_rate=True
    ),
    "trivial_error": Metric(
        "The error of always answering the training rows' commonest class",
        "classification",
        is_rate=True,
        per_combiner=False,
        can_be_required=False,
    ),
    "mse": Metric("Mean squared error against the target", "regression"),
    "mae": Metric("Mean absolute error", "regression"),
    "nmse": Metric("MSE / var(y); above 1 is worse than predicting the mean", "regression"),
    "mse_generalisation": Metric("The MSE with no fault, noise or deadline", "regression"),
    "mse_noise": Metric("The rest of the MSE", "regression"),
    "abs_error_p99": Metric("The absolute error that 1 inference in 100 exceeds", "regression", percentile=0.99),
    "abs_error_p999": Metric("The absolute error that 1 inference in 1,000 exceeds", "regression", percentile=0.999),
    "unanswered": Metric("Share of inferences that got no answer", is_rate=True),
    "availability": Metric("Share of inferences that were answered", is_rate=True),
    "silent": Metric("Share of inferences whose result a fault changed, with nothing flagged", "faults", is_rate=True),
    "detected": Metric("Share of inferences in which a node flagged an error", "faults", is_rate=True),
    "masked": Metric("Share of inferences that are neither silent nor detected", "faults", is_rate=True),
    "caught": Metric("Share of the words changed by a fault that the guard dropped", "guard", is_rate=True),
    "false_alarms": Metric("Share of the sound words that the guard dropped", "guard", is_rate=True),
    "detection_delay": Metric("Mean inferences until the guard drops a node, over the faults that it found", "guard"),
    "faults_missed": Metric("Share of the lasting faults that the guard never found", "guard", is_rate=True),
    "latency_p50_s": _latency("Median seconds from an arrival to its decision", 0.5),
    "latency_p99_s": _latency("The latency that 1 decision in 100 exceeds", 0.99),
    "latency_p999_s": _latency("The latency that 1 decision in 1,000 exceeds", 0.999),
    "energy_j": Metric("Joules per inference, over all nodes", "energy", per_combiner=False),
    "power": Metric(
        "The squared amplitudes sent for one inference, over all nodes; a digital link counts as its squared gain",
        per_combiner=False,
        can_be_required=False,
    ),
    "channel_uses": Metric("Symbols sent for one inference, over all links", per_combiner=False, can_be_required=False),
    "fit_silent": Metric("Faults per 10^9 hours that silently change a result, summed over the sites", "upsets"),
    "fit_detected": Metric("Faults per 10^9 hours that are detected, summed over the sites", "upsets"),
    "gain_db": Metric("The non-robust twin's error or MSE over this one's, in dB", "twin", can_be_required=False),
    "snr_saved_db": Metric(
        "The extra SNR at which the twin does as well, at equal power sent; in a sweep", "twin", can_be_required=False
    ),
}

# The bounds on the mismatch, with the numbers of their equations in the classification paper.
BOUNDS = {"bound_lower": "lower bound (22)", "bound_upper": "upper bound (20)", "bound_chernoff": "Chernoff (19)"}
