"""Recognising which format a network's file or object is in, and handing it to that format's importer."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from noisyvote.models.networks.importers.onnx_models import read_onnx
from noisyvote.models.networks.importers.perceptrons import from_scikit, is_perceptron
from noisyvote.models.networks.importers.skops_file import holds_perceptron, read_skops
from noisyvote.models.networks.importers.tflite_layers import read_tflite
from noisyvote.models.networks.network import Network
from noisyvote_hw.errors import InputError

MAX_BYTES = 100_000_000

_READERS = {".tflite": read_tflite, ".onnx": read_onnx}


def is_network(given: object) -> bool:
    """Whether a path or an estimator is for these importers, and not for those of trees. It never raises."""
    if isinstance(given, Path):
        return given.suffix.lower() in _READERS or holds_perceptron(given)
    return isinstance(given, Network) or is_perceptron(given)


def from_estimator(estimator: Any) -> Network:
    """Import a fitted perceptron of scikit-learn. A `Network` is returned as it is."""
    return estimator if isinstance(estimator, Network) else from_scikit(estimator)


def read_network(path: Path) -> Network:
    """Import a .tflite or .onnx file, or a perceptron that was saved with skops."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is past the limit of {MAX_BYTES // 10**6} MB; use a smaller network")
        return _read(path.read_bytes(), path.suffix.lower())
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except OSError as error:
        raise InputError(f"{path.name} cannot be read ({error.strerror}); check the path {path}") from None
    except Exception as error:  # three parsers, each with errors of its own
        cause = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:200]}"
        raise InputError(
            f"{path.name} cannot be read as a network ({cause}); it may be damaged, so save it again"
        ) from error


@lru_cache(maxsize=16)
def _read(content: bytes, suffix: str) -> Network:
    """Parse a file's content once, however many points of a sweep ask for it."""
    if suffix not in _READERS and not content.startswith(b"PK"):
        raise InputError("it is not a .tflite, .onnx or .skops file; save the network in one of these formats")
    with np.errstate(all="ignore"):  # `Network` refuses the numbers that are not finite
        return _READERS.get(suffix, read_skops)(content)
