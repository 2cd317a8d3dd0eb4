import subprocess
import sys

import pytest

from noisyvote_hw.interpreter import with_room_for_frames

resource = pytest.importorskip("resource")


def descend(depth):
    """Make 1,000 calls at each depth of the stack, so that some of them sit at the end of a chunk."""
    for _ in range(1000 if depth else 0):
        descend(0)
    return depth and 1 + descend(depth - 1)


def test_no_call_maps_a_chunk_of_the_stack():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    assert with_room_for_frames(descend)(depth=500) == 500
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 500  # each new chunk is a page fault


def test_garbage_is_collected_outside_imports_and_a_library_is_left_alone():
    script = """
import gc, weakref
from noisyvote_hw.interpreter import collect_less_garbage
collect_less_garbage()
import numpy
assert gc.get_freeze_count() > 10_000

class Ring:
    def __init__(self):
        self.next = self

first = weakref.ref(Ring())
for _ in range(20_000):
    Ring()
assert first() is None
"""
    subprocess.run([sys.executable, "-c", script], check=True)
