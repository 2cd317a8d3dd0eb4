"""A receiver in plain NumPy, for testing combiners and gains without the engine."""

import os
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pytest
from pydantic import PlainValidator, TypeAdapter

from noisyvote.combiners.base import Combiner
from noisyvote.combiners.evidence import Evidence
from noisyvote.datasets.section import Data
from noisyvote.models.trees.bagging import Bagging
from noisyvote.models.trees.real_adaboost import RealAdaBoost
from noisyvote.tasks.base import Centres

_FILES = {"parkinsons": "parkinsons.data", "heart": "processed.cleveland.data", "white_wine": "winequality-white.csv"}
_STUMPS = {"parkinsons": 30, "heart": 45, "breast_cancer": 60}


class Trained(NamedTuple):
    """An ensemble's outputs on both sets of rows. The training targets of a classifier are its own decisions."""

    task: str
    words: np.ndarray
    targets: np.ndarray
    test_words: np.ndarray
    test_targets: np.ndarray

    def noise(self, snr_db):
        """Equal, independent links, by each paper's definition of the SNR."""
        signal = self.targets.var() if self.task == "regression" else np.square(self.words).sum(axis=0).mean()
        return np.eye(len(self.words)) * signal / len(self.words) / 10 ** (snr_db / 10)

    def evidence(self, snr_db):
        return Evidence(self.task, self.words, self.noise(snr_db), self.targets, self.task == "regression")


@cache
def trained(name, seed=0, on_all_rows=False):
    """The papers' ensemble for a named set."""
    if name in _FILES and not Path(os.environ.get("NOISYVOTE_DATA", ""), _FILES[name]).is_file():
        pytest.skip(f"needs {_FILES[name]} in $NOISYVOTE_DATA")
    rng, classifies = np.random.default_rng(seed), name in _STUMPS
    if on_all_rows:
        data = Data(name=name, train_fraction=1, evaluate_on="train")
    else:
        data = Data(name=name, train_fraction=0.8 if classifies else 0.2)
    split = data.split(rng)
    ensemble = (RealAdaBoost(size=_STUMPS[name]) if classifies else Bagging()).train(data, split.training, rng)
    words, test_words = ensemble.outputs(split.training.features), ensemble.outputs(split.evaluation.features)
    targets = ensemble.results(words) if classifies else split.training.targets
    return Trained(data.problem, words, targets, test_words, split.evaluation.targets)


def combiner(given):
    """A combiner, from what a scenario would say."""
    return TypeAdapter(Annotated[Combiner, PlainValidator(Combiner.parse)]).validate_python(given)


def combine(rule, words, centres=Centres()):  # noqa: B008
    """A fresh rule's results for these words, centred on the way in and restored on the way out."""
    centred = np.ascontiguousarray(words - centres.word, np.float32)
    return rule.fresh().combine(centred, 0, centres).astype(float) + centres.result


def _awkward(size=4, rows=30, variances=0.5, change=lambda words: words):
    def evidence(task):
        rng = np.random.default_rng(0)
        signal = rng.normal(size=rows)
        words = change(signal + rng.normal(size=(size, rows)))
        targets = signal if task == "regression" else np.where(words.sum(axis=0) >= 0, 1.0, -1.0)
        return Evidence(task, words, np.diag(np.zeros(size) + variances), targets)

    return evidence


AWKWARD = {
    "one node": _awkward(size=1),
    "one row": _awkward(rows=1),
    "more nodes than rows": _awkward(size=12, rows=5),
    "more noiseless nodes than rows": _awkward(size=12, rows=5, variances=0),
    "identical nodes": _awkward(change=lambda words: words[[0, 0, 0, 0]]),
    "identical noiseless nodes": _awkward(variances=0, change=lambda words: words[[0, 0, 0, 0]]),
    "constant nodes": _awkward(change=lambda words: words * [[1], [1], [0], [0]] + [[0], [0], [0], [2]]),
    "nothing but zeros": _awkward(change=np.zeros_like),
    "nothing but noiseless zeros": _awkward(variances=0, change=np.zeros_like),
    "some noiseless links": _awkward(variances=np.array([0, 0, 1, 2])),
    "-60 dB": _awkward(variances=1e6),
    "+100 dB": _awkward(variances=1e-10),
    "links far apart": _awkward(variances=np.array([1e-12, 1, 1e6, 1e18])),
}
