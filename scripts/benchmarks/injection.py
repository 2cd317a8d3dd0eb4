"""The whole of `noisyvote inject`, from start-up to the report: into trees, a network, and the exported logic."""

import re
from tempfile import TemporaryDirectory

from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.neural_network import MLPClassifier

from benchmarks.measuring import Rows, Scenario, Usage, all_rows, performed, rounded, seconds

_ROWS = 1000
_UPSETS = {"faults": [{"kind": "upset", "fit_per_mbit": 1000}], "combiners": ["native"], "run": {"trials": 1}}


def _injected(scenario: Scenario, rounds: int) -> Usage:
    """The quickest of some rounds. The first may have to compile kernels, or to synthesise the logic."""
    return min(performed(scenario, "inject") for _ in range(rounds))


def _bits(usage: Usage) -> int:
    return int(re.findall(r"the\s+([\d,]+)\s+bits\s+of", usage.printed)[0].replace(",", ""))


def trees() -> Rows:
    """The other way is what a script would do for the unprotected bits alone: flip one, and predict all rows again."""
    from xgboost import XGBClassifier

    features, values = make_friedman1(21_000, 18, noise=1, random_state=1)
    features, labels = features.astype("float32"), (values > values.mean()).astype(int)
    model = XGBClassifier(n_estimators=200, max_depth=5, n_jobs=1).fit(features[_ROWS:], labels[_ROWS:])
    with TemporaryDirectory() as folder:
        model.save_model(f"{folder}/model.json")
        scenario = _UPSETS | {
            "data": all_rows(features[:_ROWS], labels[:_ROWS], folder),
            "ensemble": {"kind": "imported", "file": f"{folder}/model.json", "nodes": 1},
            "memory": {"bits": 12, "scrub_every_s": 1},
        }
        usage = _injected(scenario, rounds=4)
    booster = model.get_booster()
    by_prediction_s = _bits(usage) * seconds(lambda: booster.inplace_predict(features[:_ROWS]), rounds=50)
    work = f"Flipping all {_bits(usage):,} bits of 200 depth-5 trees, 1,000 rows, four protections"
    yield work, f"{rounded(usage.cpu_s)} s, {rounded(by_prediction_s / usage.cpu_s)} × XGBoost"


def network() -> Rows:
    import skops.io

    features, labels = load_digits(return_X_y=True)
    model = MLPClassifier([64, 32], max_iter=300, random_state=0).fit(features, labels)
    with TemporaryDirectory() as folder:
        skops.io.dump(model, f"{folder}/model.skops")
        scenario = _UPSETS | {
            "data": {"name": "digits", "train_fraction": 1, "evaluate_on": "train"},
            "ensemble": {"kind": "imported", "file": f"{folder}/model.skops"},
            "memory": {"scrub_every_s": 1},
        }
        usage = _injected(scenario, rounds=3)
    work = f"Flipping all {_bits(usage):,} bits of a 64-64-32-10 perceptron, {len(labels):,} rows"
    yield work, f"{rounded(usage.cpu_s)} s"


def logic() -> Rows:
    features, labels = make_classification(6000, 8, n_informative=5, class_sep=1.5, random_state=0)
    with TemporaryDirectory() as folder:
        scenario = {
            "data": all_rows(features, labels, folder) | {"train_fraction": 0.2, "evaluate_on": "test"},
            "ensemble": {"kind": "gradient_boosting", "size": 16, "max_depth": 3, "nodes": 4},
            "memory": {"bits": 8, "protection": "secded", "scrub_every_s": 3600},
            "format": {"kind": "fixed", "bits": 16},
            "combiners": ["native"],
            "sites": [{"kind": "rtl", "fit_per_mbit": 1000, "injections": 1000}],
        }
        usage = _injected(scenario, rounds=2)
    yield "1,000 upsets in the synthesised Verilog of 16 depth-3 trees", f"{rounded(usage.cpu_s)} s"
