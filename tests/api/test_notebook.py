"""What `Results` offers in a notebook: its first page, its plots and its predictions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from xgboost import XGBClassifier

import noisyvote
from support.campaigns import noisy
from support.scenarios import figure, stumps, trees

SNR = "channels.awgn.snr_db"


@pytest.fixture(scope="module")
def swept():
    scenario = noisy(description="<b>mine</b>", combiners=["unweighted", "reweighted"])
    return noisyvote.run(scenario | {"sweep": {SNR: [-5, 0], "ensemble.size": [3, 9]}}, workers=1)


def test_a_notebook_gets_the_first_page_with_text_as_text(swept):
    page = swept._repr_html_()
    assert all(words in page for words in ("&lt;b&gt;mine", "Key figures", "SNR (dB)", "<svg"))


def test_the_plot_has_the_values_of_the_table(swept):
    axes = swept.plot("mismatch", Figure().subplots(), combiners=["reweighted"], where={"ensemble.size": 9})
    rows = swept.results.query("metric == 'mismatch' and combiner == 'reweighted' and `ensemble.size` == 9")
    (dots,) = [line for line in axes.lines if line.get_marker() == "o"]
    assert dots.get_xydata().tolist() == rows[[SNR, "value"]].to_numpy().tolist()
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("SNR (dB)", "mismatch rate")


@pytest.mark.parametrize("wrong", [{"metric": "mse"}, {"combiners": ["x"]}, {"where": {SNR: 7}}, {"where": {"x": 0}}])
def test_a_plot_of_what_the_run_lacks_is_refused(swept, wrong):
    with pytest.raises(noisyvote.InputError, match="is not a"):
        swept.plot(ax=Figure().subplots(), **wrong)


def test_the_figures_outlive_the_run_and_a_pickle(swept):
    assert {"error", "mismatch", "budget"} <= pickle.loads(pickle.dumps(swept)).figures().keys()


@pytest.mark.parametrize("make", [stumps, trees])
def test_the_predictions_give_the_losses_of_the_run(make):
    channels = [{"kind": "awgn", "snr_db": 0}]
    results = noisyvote.run(make(5, channels=channels) | {"run": {"trials": 1, "inferences": 1}}, workers=1)
    table = results.predictions()
    if make is stumps:
        assert (table.prediction != table.target).mean() == pytest.approx(figure(results, "error").value)
    else:
        assert np.square(table.prediction - table.target).mean() == pytest.approx(figure(results, "mse").value, 1e-5)


def test_on_sound_hardware_they_are_the_librarys_with_its_labels_and_categories():
    iris = load_iris(as_frame=True)
    rows = iris.data.assign(row=pd.Categorical(np.where(iris.data.iloc[:, 2] > 4, "long", "short")))
    model = XGBClassifier(n_estimators=3, max_depth=2, enable_categorical=True).fit(rows, iris.target)
    data = {"table": rows.assign(y=iris.target), "target": "y", "task": "classification"}
    scenario = {"data": data, "ensemble": {"kind": "imported", "model": model}, "combiners": ["native"]}
    table = noisyvote.run(scenario | {"run": {"trials": 1, "inferences": 1}}, workers=1).predictions()
    assert table.prediction.astype(int).tolist() == model.predict(rows.iloc[table.row]).tolist()
    assert table.row_feature.tolist() == rows.row.iloc[table.row].tolist()
