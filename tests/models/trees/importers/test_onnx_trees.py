"""Trees in ONNX files predict as ONNX Runtime does, whoever wrote them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble as sk
from sklearn import preprocessing as pre
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from noisyvote.models.networks.importers.readers import read_network
from noisyvote.models.trees.importers import onnx_trees
from noisyvote.models.trees.importers.readers import read_model
from noisyvote_hw.errors import InputError
from support.imports import answers, imported, near
from support.onnx_trees import converted, run, saved

onnx, xgb, lgb = map(pytest.importorskip, ("onnx", "xgboost", "lightgbm"))
pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")

RNG = np.random.default_rng(0)
X = (RNG.normal(size=(300, 3)) * [1, 30, 0.1] + [0, 100, 0]).astype(np.float32)
GAPPY = np.where(RNG.random(X.shape) < 0.1, np.nan, X)
SIGNAL = pre.scale(X.astype(float)) @ [1, -2, 1] + RNG.normal(size=300)
COUNTS, TWO, THREE = np.exp(SIGNAL / 4), (SIGNAL > 0.5).astype(int), np.digitize(SIGNAL, [-1, 1])
FEW = {"n_estimators": 5, "max_depth": 3, "random_state": 0}
XGB, LGB = FEW | {"n_jobs": 1}, FEW | {"n_jobs": 1, "verbose": -1, "learning_rate": 0.5, "min_data_per_group": 3}


def assert_as_runtime(graph, rows, folder, has_classes, kind=np.float32):
    """The table holds float64s, which the runtime is given in the graph's own type. Memory holds float32s."""
    for in_memory in False, True:
        table = rows.astype(np.float32).astype(float) if in_memory else rows
        expected = run(graph, table.astype(kind))
        scenario = imported(saved(graph, folder), table, expected, "classification" if has_classes else "regression")
        found = answers(scenario, in_memory)
        if has_classes:
            assert found.tolist() == list(map(str, expected))
        else:
            assert found == pytest.approx(expected, rel=1e-5, abs=1e-5)


def at_thresholds(graph, folder, gaps=0.1):
    """Rows on and beside the thresholds that the importer found on the raw columns."""
    scenario = imported(saved(graph, folder), X.astype(float), *target_for(read_model(saved(graph, folder))))
    trees = scenario.ensemble.grow(scenario.data, None, None).trees
    cuts = [
        [cut for tree in trees for cut in tree.threshold[(tree.left >= 0) & (tree.feature == at)]] for at in range(3)
    ]
    return near(cuts, np.random.default_rng(1), 400, gaps)


def target_for(model):
    if model.forest.task.has_classes:
        return np.array(model.classes)[THREE if len(model.classes) > 2 else TWO], "classification"
    return SIGNAL, "regression"


CONVERTED = [
    (sk.RandomForestRegressor(**FEW), X, SIGNAL),
    (sk.RandomForestClassifier(**FEW), X, np.array(["worn", "ok"])[TWO]),
    (sk.RandomForestClassifier(**FEW), X.astype(float), 5 * THREE),
    (sk.ExtraTreesClassifier(**FEW), X, np.array(["b", "c", "a"])[THREE]),
    (DecisionTreeClassifier(max_depth=4), X, TWO),
    (sk.BaggingRegressor(n_estimators=3, random_state=0), X, SIGNAL),
    (sk.BaggingClassifier(n_estimators=3, max_features=2, random_state=0), X, 2 * TWO),
    (sk.BaggingClassifier(DecisionTreeClassifier(max_depth=3), n_estimators=3, random_state=0), X, THREE),
    (sk.GradientBoostingRegressor(**FEW), X, SIGNAL + 50),
    (sk.GradientBoostingClassifier(**FEW), X, TWO),
    (sk.GradientBoostingClassifier(**FEW), X, THREE),
    (sk.HistGradientBoostingClassifier(max_iter=5), GAPPY, TWO),
    (xgb.XGBRegressor(**XGB), GAPPY, SIGNAL),
    (xgb.XGBRegressor(**XGB, objective="count:poisson"), GAPPY, COUNTS),
    (xgb.XGBClassifier(**XGB), GAPPY, TWO),
    (xgb.XGBClassifier(**XGB, objective="binary:hinge"), GAPPY, TWO),
    (xgb.XGBClassifier(**XGB), GAPPY, THREE),
    (lgb.LGBMRegressor(**LGB), GAPPY, SIGNAL),
    (lgb.LGBMRegressor(**LGB, objective="tweedie"), X, COUNTS),
    (lgb.LGBMClassifier(**LGB), GAPPY, np.array(["ok", "worn"])[TWO]),
    (lgb.LGBMClassifier(**LGB), GAPPY, THREE),
    (make_pipeline(SimpleImputer(), pre.StandardScaler(), sk.RandomForestRegressor(**FEW)), GAPPY, SIGNAL),
    (make_pipeline(pre.MinMaxScaler(), pre.RobustScaler(), sk.RandomForestClassifier(**FEW)), X, THREE),
    (make_pipeline(pre.StandardScaler(), sk.RandomForestClassifier(**FEW)), X.astype(float), TWO),
    (
        make_pipeline(
            make_column_transformer((pre.MaxAbsScaler(), [2, 1]), remainder="passthrough"),
            sk.RandomForestRegressor(**FEW),
        ),
        X,
        SIGNAL,
    ),
]


@pytest.mark.parametrize(("model", "rows", "targets"), CONVERTED, ids=[type(case[0]).__name__ for case in CONVERTED])
def test_converted_models(model, rows, targets, tmp_path):
    graph = converted(clone(model).fit(rows, targets), rows)
    assert_as_runtime(graph, at_thresholds(graph, tmp_path), tmp_path, is_classifier(model), rows.dtype)
    assert not read_model(saved(graph, tmp_path)).notes


def test_trees_that_are_split_among_several_operators(tmp_path):
    graph = converted(lgb.LGBMRegressor(**LGB).fit(X, SIGNAL), X, split=2)
    assert_as_runtime(graph, at_thresholds(graph, tmp_path), tmp_path, False)


def test_a_tied_vote_goes_to_the_first_class_as_in_scikit_learn(tmp_path):
    model = sk.RandomForestClassifier(10, random_state=0).fit(X, TWO)
    rows = RNG.permuted(np.tile(X, (3, 1)), axis=0)
    assert (model.predict_proba(rows)[:, 1] == 0.5).any()
    path = saved(converted(model, X), tmp_path)
    assert read_model(path).forest.averaged
    expected = model.predict(rows)
    assert (answers(imported(path, rows, expected, "classification")).astype(int) == expected).all()


@pytest.mark.parametrize("steps", [(), (SimpleImputer(),)])
def test_a_forest_that_lost_its_ways_for_gaps_draws_a_warning(steps, tmp_path):
    model = make_pipeline(*steps, sk.RandomForestRegressor(**FEW)).fit(GAPPY, SIGNAL)
    scenario = imported(saved(converted(model, X), tmp_path), GAPPY, SIGNAL, "regression")
    is_exact = answers(scenario) == pytest.approx(model.predict(GAPPY), abs=1e-5)
    warnings = [caution.code for caution in scenario.ensemble.cautions(scenario.data)]
    assert warnings == ([] if is_exact else ["model.lost_gap_ways"])


def test_two_scores_with_base_values_are_decided_as_in_the_library(tmp_path):
    """ONNX Runtime 1.32 gives most of these rows the other label."""
    model = xgb.XGBClassifier(**XGB, objective="multi:softprob", num_class=2).fit(GAPPY, TWO)
    expected = model.predict_proba(GAPPY).argmax(axis=1)
    path = saved(converted(model, X), tmp_path)
    assert (answers(imported(path, GAPPY, expected, "classification")).astype(int) == expected).all()
    assert [note.code for note in read_model(path).notes] == ["model.onnx_runtime_differs"]


def test_encoded_columns_by_name(tmp_path):
    frame = pd.DataFrame({"2nd heat [K]": GAPPY[:, 0], "mode": np.array(["cut", "wash", "dry"], object)[THREE]})
    frame["bay"] = 10 * RNG.integers(1, 4, 300) + TWO
    steps = (SimpleImputer(), ["2nd heat [K]"]), (pre.OneHotEncoder(handle_unknown="ignore"), ["mode"])
    columns = make_column_transformer(*steps, (pre.OrdinalEncoder(), ["bay"]))
    graph = converted(make_pipeline(columns, sk.RandomForestRegressor(**FEW)).fit(frame, SIGNAL), frame)
    rows = frame.assign(mode=RNG.choice(["cut", "wash", "dry", "new"], 300))
    scenario = imported(saved(graph, tmp_path), rows[rows.columns[::-1]], SIGNAL, "regression")
    for in_memory in False, True:
        assert answers(scenario, in_memory) == pytest.approx(run(graph, rows), abs=1e-5)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_chains_of_equalities_are_one_split_each(library, tmp_path):
    rng = np.random.default_rng(2)
    codes = np.where(rng.random((900, 2)) < 0.1, np.nan, rng.integers(0, 30, (900, 2)))
    targets = rng.normal(size=(31, 2))[np.nan_to_num(codes, nan=30).astype(int), [0, 1]].sum(axis=1)
    if library == "lightgbm":
        model = lgb.LGBMRegressor(**LGB | {"max_depth": 5}).fit(codes, targets, categorical_feature=[0, 1])
    else:
        model = xgb.XGBRegressor(**XGB, enable_categorical=True, feature_types=["c", "c"]).fit(codes, targets)
    graph = converted(model, codes)
    trees = read_model(saved(graph, tmp_path)).forest.trees
    assert max(len(codes) for tree in trees for codes in tree.sets.values()) > 5
    assert max(len(tree.left) for tree in trees) < 2**6
    rows = rng.choice([*range(33), -1, 2.5, np.nan, np.nan], (400, 2))
    assert_as_runtime(graph, rows, tmp_path, False)


def graph_of(nodes, kind=np.float32, version=5, output=None, **constants):
    helper = onnx.helper
    element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    ends = [helper.make_tensor_value_info(*end) for end in (("x", element, [None, 3]), ("y", output or element, None))]
    stored = [onnx.numpy_helper.from_array(np.array(values), name) for name, values in constants.items()]
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", version)]
    graph = helper.make_graph(nodes, "trees", ends[:1], ends[1:], stored)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def random_ensemble(rng, kind, targets=1, output="y", **attributes):
    """A TreeEnsemble of four full trees, whose last feature is tested only for equality."""
    splits, cuts = 4 * 7, [0, 1, 2, 3, -1.5, 0.1]
    place = np.arange(splits) % 7
    feature = rng.integers(3, size=splits)
    mode = np.where(feature == 2, rng.integers(4, 7, splits), rng.integers(7, size=splits))
    choices = [cuts[:4] if at == 2 else cuts for at in feature]
    members = [[*rng.choice(4, 2, replace=False), np.nan] for _ in range(np.sum(mode == 6))]
    first = np.where(place < 3, np.arange(splits) + place + 1, np.arange(splits) // 7 * 8 + 2 * (place - 3))
    tensors = {
        "nodes_modes": mode.astype(np.uint8),
        "nodes_splits": np.array([rng.choice(own) for own in choices], kind),
        "membership_values": np.ravel(members).astype(kind),
        "leaf_weights": rng.normal(size=32).astype(kind),
    }
    return onnx.helper.make_node(
        "TreeEnsemble",
        ["x"],
        [output],
        domain="ai.onnx.ml",
        n_targets=targets,
        tree_roots=range(0, splits, 7),
        nodes_featureids=feature,
        nodes_truenodeids=first,
        nodes_falsenodeids=first + 1,
        nodes_trueleafs=(place >= 3).astype(int),
        nodes_falseleafs=(place >= 3).astype(int),
        nodes_missing_value_tracks_true=np.where(mode == 5, 1, rng.integers(2, size=splits)),
        leaf_targetids=rng.integers(targets, size=32),
        **{name: onnx.numpy_helper.from_array(values) for name, values in tensors.items()},
        **attributes,
    )


def by_specification(node, rows):
    """A TreeEnsemble's sums, by a plain walk."""
    own = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    own = {name: onnx.numpy_helper.to_array(each) if hasattr(each, "dims") else each for name, each in own.items()}
    sets = iter(own["membership_values"].reshape(-1, 3))
    values = [
        next(sets) if mode == 6 else cut for mode, cut in zip(own["nodes_modes"], own["nodes_splits"], strict=True)
    ]
    tests = np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal, np.isin
    sums = np.zeros((len(rows), own["n_targets"]))
    for row, total in zip(rows, sums, strict=True):
        for at in own["tree_roots"]:
            is_leaf = False
            while not is_leaf:
                x = row[own["nodes_featureids"][at]]
                holds = tests[own["nodes_modes"][at]](x, values[at])
                side = "true" if (own["nodes_missing_value_tracks_true"][at] if np.isnan(x) else holds) else "false"
                at, is_leaf = own[f"nodes_{side}nodeids"][at], own[f"nodes_{side}leafs"][at]
            total[own["leaf_targetids"][at]] += own["leaf_weights"][at]
    return sums


@pytest.mark.parametrize("seed", range(8))
def test_every_kind_of_branch(seed, tmp_path):
    rng, kind, is_mean = np.random.default_rng(seed), (np.float32, np.float64)[seed % 2], seed % 4 < 2
    graph = graph_of([node := random_ensemble(rng, kind, aggregate_function=int(not is_mean))], kind)
    rows = near([np.array([1, 2, 3, -1.5, 0.1], kind).astype(float)] * 3, rng, 200)
    rows[rng.random(rows.shape) < 0.1] = 0
    for in_memory in False, True:
        table = rows.astype(np.float32).astype(float) if in_memory else rows
        expected = by_specification(node, table.astype(kind)).ravel() / (4 if is_mean else 1)
        assert run(graph, table.astype(kind)) == pytest.approx(expected, abs=1e-5)
        found = answers(imported(saved(graph, tmp_path), table, expected, "regression"), in_memory)
        assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("classes", [["ok", "worn"], ["c", "a", "b"]])
def test_labels_behind_an_argmax(classes, tmp_path):
    rng, make = np.random.default_rng(3), onnx.helper.make_node
    nodes = [
        random_ensemble(rng, np.float32, len(classes), "scores", post_transform=1),
        make("ArgMax", ["scores"], ["best"], axis=1, keepdims=0),
        make(
            "LabelEncoder",
            ["best"],
            ["y"],
            domain="ai.onnx.ml",
            keys_int64s=range(len(classes)),
            values_strings=classes,
        ),
    ]
    graph = graph_of(nodes, output=onnx.TensorProto.STRING)
    assert_as_runtime(graph, rng.integers(-1, 4, (200, 3)).astype(float), tmp_path, True)


def test_a_logistic_score(tmp_path):
    node = random_ensemble(rng := np.random.default_rng(4), np.float32, post_transform=2)
    rows = rng.integers(-1, 4, (50, 3)).astype(float)
    expected = 1 / (1 + np.exp(-by_specification(node, rows).ravel()))
    assert answers(imported(saved(graph_of([node]), tmp_path), rows, expected, "regression")) == pytest.approx(expected)


def ladder(rungs, if_true=None, mode="BRANCH_LEQ", **attributes):
    """A regressor whose splits each lead to the next on both sides."""
    ids = list(range(rungs + 1))
    node = onnx.helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        nodes_treeids=[0] * len(ids),
        nodes_nodeids=ids,
        nodes_featureids=[0] * len(ids),
        nodes_modes=[mode] * rungs + ["LEAF"],
        nodes_values=[0.5] * len(ids),
        nodes_truenodeids=if_true or [*ids[1:], 0],
        nodes_falsenodeids=[*ids[1:], 0],
        target_treeids=[0],
        target_nodeids=[rungs],
        target_ids=[0],
        target_weights=[1.0],
        **attributes,
    )
    return graph_of([node], version=3)


def test_no_gaps_are_taken_where_the_runtime_and_the_specification_differ(tmp_path):
    assert not read_model(saved(ladder(1, mode="BRANCH_NEQ"), tmp_path)).rules.takes_gaps


@pytest.mark.parametrize(
    ("build", "said"),
    [
        (lambda: ladder(40), "share so much"),
        (lambda: ladder(1, [0, 0]), "form a loop"),
        (lambda: ladder(1, [7, 0]), "names a vertex that its tree lacks"),
        (lambda: ladder(1, mode="BRANCH_ODD"), "'BRANCH_ODD'"),
        (lambda: ladder(1, n_targets=2), "2 numbers"),
        (lambda: ladder(1, post_transform="PROBIT"), "through PROBIT"),
        (lambda: graph_of([random_ensemble(RNG, np.float32, aggregate_function=3)]), "takes the MAX"),
        (lambda: converted(make_pipeline(PCA(), DecisionTreeClassifier()).fit(X, TWO), X), r"MatMul.*as \.skops"),
        (lambda: converted(sk.AdaBoostRegressor(n_estimators=2).fit(X, SIGNAL), X), "its operator"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(build, said, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_trees, "MAX_COPIED", 10_000)
    with pytest.raises(InputError, match=said):
        read_model(saved(build(), tmp_path))


def test_trees_are_not_taken_for_a_network(tmp_path):
    with pytest.raises(InputError, match="holds trees, and `files` is for networks"):
        read_network(saved(ladder(1), tmp_path))


def test_a_dropped_category_is_known_and_an_unused_input_need_not_be_in_the_table(tmp_path):
    frame = pd.DataFrame({"mode": np.array(["None", "cut", "wash"], object)[THREE], "load": X[:, 0], "worn": TWO > 0})
    columns = make_column_transformer((pre.OneHotEncoder(drop="first"), ["mode"]), ("passthrough", ["load"]))
    model = make_pipeline(columns, sk.RandomForestRegressor(**FEW)).fit(frame, SIGNAL)
    scenario = imported(saved(converted(model, frame), tmp_path), frame[["load", "mode"]], SIGNAL, "regression")
    assert answers(scenario) == pytest.approx(model.predict(frame), abs=1e-5)


def test_a_vote_of_regressors(tmp_path):
    members = [("forest", sk.RandomForestRegressor(**FEW)), ("boosted", sk.GradientBoostingRegressor(**FEW))]
    graph = converted(sk.VotingRegressor(members, weights=np.array([1, 3])).fit(X, SIGNAL), X)
    assert_as_runtime(graph, X.astype(float), tmp_path, has_classes=False)
