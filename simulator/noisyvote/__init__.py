"""A hardware-in-the-loop simulator for ensemble inference on unreliable hardware.

The names in `__all__` are the public interface. They are imported on first use, so that `--help` stays quick.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "run": "noisyvote.api.running",
    "inject": "noisyvote.api.running",
    "export": "noisyvote.api.exporting",
    "Results": "noisyvote.api.results",
    "RobustEnsembleClassifier": "noisyvote.api.estimators",
    "RobustEnsembleRegressor": "noisyvote.api.estimators",
    "Fault": "noisyvote_hw.faults.base",
    "Channel": "noisyvote_hw.channels.base",
    "Words": "noisyvote_hw.signal.words",
    "Combiner": "noisyvote.combiners.base",
    "Evidence": "noisyvote.combiners.evidence",
    "InputError": "noisyvote_hw.errors",
    "DeviceError": "noisyvote_hw.errors",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'noisyvote' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
