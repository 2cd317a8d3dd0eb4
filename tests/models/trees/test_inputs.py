"""Built-in ensembles on gaps and categories, with features of each node's own, and with any estimator as member."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import noisyvote
from noisyvote.planning.preparation import train
from noisyvote.scenario.loading.study import load
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Memory

RNG = np.random.default_rng(0)
SENSORS = pd.DataFrame(RNG.normal(size=(300, 3)), columns=["near", "mid", "far"])
LEVEL = SENSORS @ [3, -2, 1]
MODES = RNG.choice(["idle", "cut", "None", "mill"], 300)
KINDS = ["bagging", "gradient_boosting", "real_adaboost"]


def document(frame, targets, ensemble, **data):
    task = "classification" if targets.dtype == bool else "regression"
    data = {"table": frame.assign(y=targets), "target": "y", "task": task, **data}
    return {"data": data, "ensemble": ensemble, "combiners": ["native"], "run": {"trials": 1, "inferences": 1}}


def trained(*given, **data):
    return train(load(document(*given, **data)).points[0].scenario, 0)


def results(model, memory=None):
    return model.ensemble.results(model.loaded(memory).evaluation.outputs)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("column", ["mode", "load"])
def test_a_class_that_shows_only_in_a_category_or_a_gap_is_learnt(kind, column):
    frame = pd.DataFrame({"mode": MODES, "load": RNG.integers(0, 9, 300)}).mask(RNG.random((300, 2)) < 0.2)
    labels = frame[column].isna() | (frame["mode"].isin(["None", "cut"]) if column == "mode" else frame["load"] > 6)
    model = trained(frame, labels, {"kind": kind, "size": 20}, categorical="mode", gaps="keep")
    for memory in None, Memory(), Memory(inputs="fixed", bits=8):
        assert (results(model, memory) == model.split.evaluation.targets).all()


@pytest.mark.parametrize(
    "ensemble", [*({"kind": kind, "size": 6, "nodes": 2} for kind in KINDS), {"size": 2, "estimator": "GaussianNB"}]
)
def test_a_node_depends_on_its_own_columns_and_no_others(ensemble):
    ensemble = {"kind": "bagging", "features": [["far", "mode"], [0, "mid"]], **ensemble}
    model = trained(SENSORS.assign(mode=MODES), LEVEL + 9 * (MODES == "cut") > 2, ensemble, categorical=["mode"])
    rows = model.split.evaluation.features
    for columns, node in ([2, 3], 0), ([0, 1], 1):
        shuffled = rows.copy()
        shuffled[:, columns] = rows[::-1, columns]
        changed = (model.ensemble.outputs(shuffled) != model.ensemble.outputs(rows)).any(axis=1)
        assert np.flatnonzero(changed).tolist() == [node]


@pytest.mark.parametrize("targets", [LEVEL + 1000, LEVEL > 1])
def test_boosting_with_all_columns_for_each_node_is_scikit_learns(targets):
    plain = {"kind": "gradient_boosting", "size": 8, "max_depth": 2, "nodes": 1}
    own, library = (trained(SENSORS, targets, plain | keys) for keys in ({"features": [[0, 1, 2]]}, {}))
    assert own.exact.training.outputs == pytest.approx(library.exact.training.outputs)


@pytest.mark.parametrize("standardise", [True, False])
def test_bagged_linear_models_recover_a_linear_target(standardise):
    ensemble = {"kind": "bagging", "size": 3, "estimator": "LinearRegression", "standardise": standardise}
    targets = LEVEL + 1000 + 5 * (MODES == "cut")
    model = trained(SENSORS.assign(mode=pd.Categorical(MODES)), targets, ensemble)
    assert model.exact.evaluation.outputs == pytest.approx(np.tile(model.split.evaluation.targets, (3, 1)))


@pytest.mark.parametrize("name", ["LogisticRegression", "LinearSVC", "MLPClassifier"])
def test_classifiers_as_members_differ_and_repeat(name):
    parameters = {"hidden_layer_sizes": [4], "solver": "lbfgs", "max_iter": 30} if name[0] == "M" else None
    given = SENSORS * 1e-9, LEVEL > 0, {"kind": "bagging", "size": 3, "estimator": name, "parameters": parameters}
    model, again = trained(*given), trained(*given)
    assert np.mean(results(model) != model.split.evaluation.targets) < 0.06
    assert (model.exact.training.outputs == again.exact.training.outputs).all()
    assert len(np.unique(model.exact.training.outputs, axis=0)) > 1
    assert np.abs(model.exact.training.outputs).max() <= 1


def test_an_estimator_and_a_frame_run_from_python_and_their_changes_are_noticed(tmp_path):
    def given(frame=SENSORS, alpha=1e-9):
        return document(frame, LEVEL, {"kind": "bagging", "size": 2, "estimator": Ridge(alpha)})

    def fingerprint(scenario):
        return load(scenario).points[0].scenario.fingerprint()

    changed = SENSORS.copy()
    changed.iloc[7, 1] += 1e-12
    assert fingerprint(given()) == fingerprint(given(SENSORS.copy()))
    assert len({fingerprint(given()), fingerprint(given(changed)), fingerprint(given(alpha=2))}) == 3
    noisyvote.run(given(), out=tmp_path / "run", workers=1)
    assert "a data frame of 300 rows and 4 columns" in (tmp_path / "run" / "run.json").read_text()


@pytest.mark.parametrize(
    ("ensemble", "rest", "said"),
    [
        ({"features": [["near"]]}, {}, "1 lists for 10 nodes"),
        ({"size": 1, "features": [["y"]]}, {}, "not a feature"),
        ({"size": 1, "features": [["neer"]]}, {}, "did you mean 'near'"),
        ({"estimator": "MLPRegresor"}, {}, "did you mean 'MLPRegressor'"),
        ({"estimator": "GaussianNB"}, {}, "not for regression"),
        ({"estimator": "Ridge", "parameters": {"alpha": -1}}, {}, "'alpha' parameter"),
        ({"estimator": "Ridge", "parameters": {"alpah": 1}}, {}, "alpah"),
        ({"estimator": "Ridge", "nodes": 2}, {}, "applies to trees"),
        ({"parameters": {"alpha": 1}}, {}, "needs an `estimator`"),
        ({"estimator": "Ridge"}, {"memory": {"bits": 16}}, "hold no trees"),
    ],
)
def test_refusals(ensemble, rest, said):
    with pytest.raises(InputError, match=said):
        load(document(SENSORS, LEVEL, {"kind": "bagging", **ensemble}) | rest)


def test_recorded_outputs_have_no_gaps_or_categories():
    for frame, said in (SENSORS.mask(SENSORS > 2), "has gaps"), (SENSORS.assign(m=pd.Categorical(MODES)), "categories"):
        with pytest.raises(InputError, match=said):
            load(document(frame, LEVEL, "recorded", gaps="keep"))


def test_a_run_on_a_single_feature_with_gaps_can_be_read_back(tmp_path):
    frame = SENSORS[["near"]].mask(SENSORS > 1)
    noisyvote.run(document(frame, LEVEL, "bagging", gaps="keep"), out=tmp_path, workers=1)
    assert "NaN" not in (tmp_path / "run.json").read_text()
    assert (tmp_path / "report.html").exists()
