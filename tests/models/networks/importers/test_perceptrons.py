"""scikit-learn's perceptrons against their own predictions: as objects, from skops files and through skl2onnx."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from skl2onnx import to_onnx
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from noisyvote.models.networks.importers.onnx_models import read_onnx
from noisyvote.models.networks.importers.readers import from_estimator, is_network, read_network
from noisyvote_hw.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS = np.random.default_rng(0).normal([1, -2, 3], [1, 2, 0.5], (40, 3))
TARGETS = {"real": ROWS[:, 0] ** 2, "two": np.arange(40) % 2 * 5 + 2, "three": np.array(list("cabb") * 10)}


def perceptron(kind="real", **settings):
    return (MLPRegressor if kind == "real" else MLPClassifier)(
        hidden_layer_sizes=(5, 4), max_iter=3, random_state=0, **settings
    )


def assert_predicts_as(network, model, kind, rows=ROWS):
    due = model.predict(rows)[:, None] if kind == "real" else model.predict_proba(rows)[:, kind == "two" :]
    np.testing.assert_allclose(network.real_outputs(ROWS), due, atol=1e-5)
    assert network.classes == {"real": (), "two": ("2", "7"), "three": ("a", "b", "c")}[kind]


@pytest.mark.parametrize("kind", TARGETS)
@pytest.mark.parametrize(
    ("activation", "scalers"),
    [
        ("relu", []),
        ("identity", [StandardScaler()]),
        ("tanh", [MinMaxScaler((-1, 2)), StandardScaler(with_mean=False)]),
        ("logistic", [MaxAbsScaler(), StandardScaler(with_std=False)]),
        ("relu", [RobustScaler()]),
        ("relu", [RobustScaler(with_centering=False)]),
    ],
)
def test_a_perceptron_predicts_as_in_scikit_learn(kind, activation, scalers):
    model = make_pipeline(*scalers, perceptron(kind, activation=activation)).fit(ROWS, TARGETS[kind])
    assert_predicts_as(from_estimator(model), model, kind)
    options = {"zipmap": activation == "relu"} if kind != "real" else None
    exported = to_onnx(model, ROWS[:1].astype(np.float32), options=options and {MLPClassifier: options})
    network = read_onnx(exported.SerializeToString())
    assert_predicts_as(network, model, kind)
    assert network.weight_count == from_estimator(model).weight_count


def test_a_search_is_read_from_skops_with_its_names(tmp_path):
    frame = pd.DataFrame(ROWS, columns=["u", "v", "w"])
    pipeline = make_pipeline(StandardScaler(), "passthrough", perceptron("three"))
    search = GridSearchCV(pipeline, {"mlpclassifier__alpha": [0.1, 1]}, cv=2, scoring="accuracy").fit(
        frame, TARGETS["three"]
    )
    skops.io.dump(search, path := tmp_path / "model.skops")
    assert is_network(search)
    assert is_network(path)
    assert read_network(path).names == ("u", "v", "w")
    assert_predicts_as(read_network(path), search, "three", frame)


def test_a_skops_file_with_a_function_is_not_loaded(tmp_path):
    skops.io.dump(make_pipeline(FunctionTransformer(np.loadtxt), perceptron()), path := tmp_path / "model.skops")
    with pytest.raises(InputError, match=r"loadtxt.* trusted"):
        read_network(path)


def test_other_models_are_left_to_the_importers_of_trees(tmp_path):
    tree = DecisionTreeRegressor().fit(ROWS, TARGETS["real"])
    skops.io.dump(tree, tmp_path / "tree.skops")
    others = (
        tree,
        make_pipeline(StandardScaler(), tree),
        tmp_path / "tree.skops",
        tmp_path / "absent.skops",
        tmp_path,
        None,
    )
    assert not any(map(is_network, others))


@pytest.mark.parametrize(
    ("model", "targets", "message"),
    [
        (make_pipeline(PCA(), perceptron()), TARGETS["real"], "step PCA"),
        (make_pipeline(MinMaxScaler(clip=True), perceptron()), TARGETS["real"], "clip=True"),
        (perceptron(), ROWS[:, :2], "multi-output"),
        (perceptron("two"), ROWS > 1, "multilabel"),
        (perceptron("two"), np.zeros(40), "one class"),
        (perceptron(), None, "not fitted"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(model, targets, message):
    with pytest.raises(InputError, match=message):
        from_estimator(model if targets is None else model.fit(ROWS, targets))


@pytest.mark.skipif("loss" not in MLPRegressor().get_params(), reason="this scikit-learn has only the squared error")
def test_the_poisson_loss_is_refused():
    with pytest.raises(InputError, match="poisson"):
        from_estimator(perceptron(loss="poisson").fit(ROWS, TARGETS["real"]))


def test_a_model_that_predicts_in_another_way_is_refused():
    model = perceptron().fit(ROWS, TARGETS["real"])
    model.predict = lambda rows: MLPRegressor.predict(model, rows) * 1.001
    with pytest.raises(InputError, match="does not give the predictions"):
        from_estimator(model)
