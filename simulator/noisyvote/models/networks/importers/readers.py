"""Recognising which format a network's file or object is in, and handing it to that format's importer."""

from functools import lru_cache
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import numpy as np

from noisyvote.models.files import read_model_file
from noisyvote.models.networks.importers.onnx_models import read_onnx
from noisyvote.models.networks.importers.perceptrons import from_scikit, is_perceptron
from noisyvote.models.networks.importers.skops_file import holds_perceptron, read_skops
from noisyvote.models.networks.importers.tflite_layers import read_tflite
from noisyvote.models.networks.network import Network
from noisyvote.models.onnx_file import holds_trees
from noisyvote_hw.errors import InputError

MAX_BYTES = 100_000_000

_READERS = {".tflite": read_tflite, ".onnx": read_onnx}


def is_network(given: object) -> bool:
    """Whether a path or an estimator is for these importers, and not for those of trees. It never raises."""
    if isinstance(given, Path):
        return not _holds_trees(given) if given.suffix.lower() in _READERS else holds_perceptron(given)
    return isinstance(given, Network) or is_perceptron(given)


def from_estimator(estimator: Any) -> Network:
    """Import a fitted perceptron of scikit-learn. A `Network` is returned as it is."""
    return estimator if isinstance(estimator, Network) else from_scikit(estimator)


def read_network(path: Path) -> Network:
    """Import a .tflite or .onnx file, or a perceptron that was saved with skops."""
    return read_model_file(path, _read, "network", MAX_BYTES)


def _holds_trees(path: Path) -> bool:
    try:
        with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
            return holds_trees(content)
    except (OSError, ValueError):  # it is unreadable or empty, which `read_network` says
        return False


@lru_cache(maxsize=16)
def _read(content: bytes, suffix: str) -> Network:
    """Parse a file's content once, however many points of a sweep ask for it."""
    if suffix not in _READERS and not content.startswith(b"PK"):
        raise InputError("it is not a .tflite, .onnx or .skops file; save the network in one of these formats")
    with np.errstate(all="ignore"):  # `Network` refuses the numbers that are not finite
        return _READERS.get(suffix, read_skops)(content)
