import gc
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

_TESTS = Path(__file__).parent
_STATE = TemporaryDirectory(prefix="noisyvote-tests-")
os.environ["XDG_STATE_HOME"] = _STATE.name  # so that the tests' runs leave no origins in the user's home
# Verilator's runtime library is compiled once. xdist's processes inherit the first one's folder, and so share it.
os.environ.setdefault("OBJCACHE", f'sh "{_TESTS / "support/compile_once.sh"}" "{_STATE.name}"')
gc.set_threshold(10_000)  # as the command does


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The files of slow.txt come first, in its order, so that no core is left with a long one at the end."""
    slow = [_TESTS.parent / line.removeprefix("--ignore=") for line in (_TESTS / "slow.txt").read_text().splitlines()]
    places = {file: place for place, file in enumerate(slow)}
    items.sort(key=lambda item: places.get(item.path, len(slow)))


def pytest_collection_finish():
    """The libraries and the tests stay to the end, so the collector need not search them again and again."""
    gc.collect()
    gc.freeze()
