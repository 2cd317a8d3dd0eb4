"""Drawing networks, and their memory, for the audit of the built design."""

from warnings import catch_warnings

from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

_PROTECTIONS = ["none", "parity", "secded", "tmr"]


def with_networks(scenario, rng):
    """The scenario with a perceptron on each node. One from scikit-learn takes only tables of plain numbers."""
    table, nodes = scenario["data"]["table"], scenario["ensemble"]["nodes"]
    features = table.drop(columns="y")
    hidden = rng.integers(2, 7, rng.integers(1, 3)).tolist()
    ensemble = {"kind": "network", "size": nodes, "hidden": hidden, "epochs": 20}
    if "site" not in features and features.notna().all(axis=None) and rng.random() < 0.7:
        library = MLPRegressor if scenario["data"]["task"] == "regression" else MLPClassifier
        perceptron = library(hidden_layer_sizes=hidden, solver="lbfgs", max_iter=20, random_state=0)
        model = make_pipeline(StandardScaler(), perceptron)
        with catch_warnings(action="ignore"):  # that it has not converged
            ensemble = {"kind": "imported", "model": model.fit(features, table.y), "copies": nodes}
    memory = scenario["memory"] | {"bits": int(rng.integers(2, 9))}
    if rng.random() < 0.3:
        memory["bias_bits"] = 32
    if rng.random() < 0.5:
        memory["protection"] = {field: str(rng.choice(_PROTECTIONS)) for field in ("weight", "bias", "scale")}
    return scenario | {"ensemble": ensemble, "memory": memory}
