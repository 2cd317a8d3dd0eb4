"""Building an export's C, and calling it."""

import ctypes
import subprocess

import numpy as np
import pandas as pd

from support.tools import require

STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]


def plant(rows=300, seed=0):
    """A table with gaps, a category of text and one of numbers, and a score that depends on them all."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(rows, 3)).astype(np.float32).astype(float) * [1, 64, 2**-10]
    site, mode = rng.integers(4, size=rows), rng.integers(3, size=rows)
    score = numbers @ [1, 1 / 64, 2**9] + np.array([0, 2, -1, 1])[site] + (mode == 1)
    table = pd.DataFrame(numbers, columns=["flow", "pressure", "strain"])
    table["site"] = pd.Categorical.from_codes(
        np.where(rng.random(rows) < 0.1, -1, site), ["east", "hill", "lab", "top"]
    )
    table["mode"] = pd.Categorical(np.array([2, 10, 30])[mode])
    table.loc[rng.random(rows) < 0.2, "flow"] = np.nan
    return table, score + table.flow.isna().to_numpy()


def many_categories(rows, categories=40, seed=0):
    """A `data` section with a constant, a number, and two columns of categories that are numbers. One has gaps."""
    rng = np.random.default_rng(seed)
    line, tool = rng.integers(categories, size=(2, rows))
    table = pd.DataFrame({"constant": 1.0, "line": 3.0 * line, "flow": rng.integers(50, size=rows), "tool": tool})
    score = rng.normal(size=categories)[line] + rng.normal(size=categories)[tool] + table.flow / 25
    table.loc[rng.random(rows) < 0.1, "line"] = np.nan
    table = table.astype(dict.fromkeys(["line", "tool"], "category")).assign(y=score + table.line.isna())
    return {"table": table, "target": "y", "task": "regression", "gaps": "keep"}


def raw(table):
    """The rows of such a table as the exported code takes them."""
    return table.assign(site=table.site.cat.codes.replace(-1, np.nan), mode=table["mode"].astype(float)).to_numpy("f4")


class Built:
    """The exported C and its vectors as one shared library, in which any undefined behaviour traps."""

    def __init__(self, folder):
        require("cc")
        sources = [*folder.glob("c/*.c"), *(folder / "check" / name for name in ("check.c", "vectors.c", "host.c"))]
        flags = [*STRICT, "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, f"-I{folder / 'c'}", *sources, "-o", folder / "built.so"], check=True)
        self.library = ctypes.CDLL(str(folder / "built.so"))

    @property
    def passes_its_vectors(self):
        return self.library.main() == 0

    def predict(self, rows):
        """Each row's status, and its result."""
        result, found = ctypes.c_float(), []
        for row in np.ascontiguousarray(rows, np.float32):
            found.append(
                (self.library.noisyvote_predict(ctypes.c_void_p(row.ctypes.data), ctypes.byref(result)), result.value)
            )
        return np.array(found).T

    def combine(self, samples, arrived):
        """The result for each column of samples, (classes, nodes, inferences), or NaN for no answer."""
        result, found = ctypes.c_float(), []
        inbox = ctypes.create_string_buffer(8 * samples[..., 0].size)
        for column, nodes in zip(np.ascontiguousarray(samples.T, np.int32), arrived.T, strict=True):
            self.library.noisyvote_clear(inbox)
            for node in np.flatnonzero(nodes).tolist():
                self.library.noisyvote_receive_samples(inbox, node, ctypes.c_void_p(column[node].ctypes.data))
            found.append(np.nan if self.library.noisyvote_combine(inbox, ctypes.byref(result)) else result.value)
        return np.array(found)
