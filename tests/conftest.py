import gc
import os
from tempfile import TemporaryDirectory

_STATE = TemporaryDirectory(prefix="noisyvote-tests-")
os.environ["XDG_STATE_HOME"] = _STATE.name  # so that the tests' runs leave no origins in the user's home
gc.set_threshold(10_000)  # as the command does


def pytest_collection_finish():
    """The libraries and the tests stay to the end, so the collector need not search them again and again."""
    gc.collect()
    gc.freeze()
