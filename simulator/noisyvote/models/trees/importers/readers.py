"""Recognising which library a model's file or object is from, and handing it to that library's importer."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from noisyvote.datasets.tables.files import decode_text
from noisyvote.models.files import read_model_file
from noisyvote.models.onnx_file import holds_trees
from noisyvote.models.scikit_objects import steps_of
from noisyvote.models.trees.importers.catboost_models import SAVE_AS_JSON, from_catboost, read_catboost
from noisyvote.models.trees.importers.lightgbm_models import from_lightgbm, read_lightgbm
from noisyvote.models.trees.importers.model import ImportedModel
from noisyvote.models.trees.importers.onnx_models import read_onnx
from noisyvote.models.trees.importers.pipelines import behind_steps
from noisyvote.models.trees.importers.scikit import from_scikit, read_skops
from noisyvote.models.trees.importers.verification import verified
from noisyvote.models.trees.importers.xgboost_models import from_xgboost, read_xgboost
from noisyvote_hw.errors import InputError

MAX_BYTES = 500_000_000

_START_BYTES = 64
_PICKLE_SUFFIXES = {".pkl", ".pickle", ".joblib", ".sav"}
_PICKLE_STARTS = (b"\x80", b"ccopy_reg", b"x\x01", b"x^", b"x\x9c", b"x\xda")  # joblib's `compress` gives zlib
_CATBOOST_KEY = re.compile(r'"features_info"\s*:')
_SAVE = (
    "`skops.io.dump(model, 'model.skops')` for scikit-learn, XGBoost's or LightGBM's `save_model`, or CatBoost's with "
    "`format='json'`"
)


def from_estimator(estimator: Any) -> ImportedModel:
    *steps, last = steps_of(estimator)
    if steps:
        return verified(*behind_steps(estimator, from_estimator(last)))
    estimator = last
    library = type(estimator).__module__.partition(".")[0]
    name = type(estimator).__name__
    if library in ("xgboost", "lightgbm"):
        if not hasattr(estimator, "predict") or name == "CVBooster":
            raise InputError(f"a {name} is not one model; pass a Booster or its scikit-learn wrapper")
        if name != "Booster" and not estimator.__sklearn_is_fitted__():
            raise InputError(f"this {name} is not fitted; call its `fit` first")
        return from_xgboost(estimator) if library == "xgboost" else from_lightgbm(estimator)
    return from_catboost(estimator) if library == "catboost" else from_scikit(estimator)


def read_model(path: Path) -> ImportedModel:
    """Import a saved model, whose format is recognised from its content."""
    return read_model_file(path, _read, "model", MAX_BYTES)


@lru_cache(maxsize=2)
def _read(content: bytes, suffix: str) -> ImportedModel:
    """Parse a file's content once, however many points of a sweep ask for it."""
    if content.startswith(b"PK"):
        return read_skops(content)
    if content.startswith(b"{L"):  # UBJSON
        return read_xgboost(content)
    start = decode_text(content[:_START_BYTES]).lstrip()
    if start.startswith(("{", "[")):
        text = decode_text(content)
        return read_catboost(text) if _CATBOOST_KEY.search(text) else read_xgboost(text.encode())
    if start.split()[:1] == ["tree"]:
        lines = re.split(r"\r\n?|\n", decode_text(content).lstrip())
        return read_lightgbm("\n".join(map(str.rstrip, lines)))
    if content.startswith(_PICKLE_STARTS) or suffix in _PICKLE_SUFFIXES:
        cause = "it is a pickle or joblib file, which can run any code as it loads, so it is not opened"
        raise InputError(f"{cause}; if you trust it, load it yourself and save it with {_SAVE}")
    if content.startswith(b"CBM1"):
        remedy = f"load it with `model = catboost.CatBoost().load_model(path)`, and write it with {SAVE_AS_JSON}"
        raise InputError(f"it is in CatBoost's binary format; {remedy}")
    if holds_trees(content):
        return read_onnx(content)
    if content.startswith(b"binf") or b"\0gbtree" in content[:400]:
        remedy = "load it with an XGBoost before 3.1, and write it with `save_model('model.json')`"
        raise InputError(f"it is in XGBoost's old binary format; {remedy}")
    formats = "XGBoost's JSON or UBJSON, LightGBM's text, CatBoost's JSON, ONNX trees or a skops file"
    raise InputError(f"it is not {formats}; write it with {_SAVE}")
