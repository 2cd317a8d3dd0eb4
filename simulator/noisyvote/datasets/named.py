"""The data sets that a scenario can name: seven real ones, and three synthetic ones that every trial draws anew.

A published file is looked for in `$NOISYVOTE_DATA`, then in the user's cache, and is checked against a pinned SHA-256.
A missing UCI file is downloaded once, and King County's has to be fetched by hand. The error says from where, and where
to put it. The real addresses were not tried, and they and the licences were taken from third parties' repositories.

`heart` drops 6 rows with gaps, and counts grades 1 to 4 as disease. `parkinsons` takes `group: subject`. Its rows
follow one another by subject, and `white_wine` has copies, so both are split with those rows together. The papers'
scenarios say `independent: true`, and split them singly as the papers do.

The synthetic sets have 1,000 rows. They are trained on labels with noise of variance 0.1, and scored against the
noise-free function.

| `name` | Function |
|---|---|
| `sine` | sin x + sin 6x, with x uniform from 0 to 6 |
| `exponential` | exp(-x²) + 1.5 exp(-(x - 2)²), with x uniform from 0 to 6 |
| `linear` | c·x in 15 dimensions, with x uniform from -4 to 4 and c standard normal |
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from noisyvote.datasets.dataset import ColumnRoles
from noisyvote.datasets.download import PublishedFile
from noisyvote.datasets.tables.notation import spell_value
from noisyvote.datasets.tables.reader import read_table
from noisyvote.datasets.tables.table import ReadOptions, Table, TextColumn
from noisyvote_hw.base import Floats

SYNTHETIC_ROWS = 1000
LABEL_NOISE_VARIANCE = 0.1

_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_HEART = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal num"
_NUCLEUS = "radius,texture,perimeter,area,smoothness,compactness,concavity,concave points,symmetry,fractal dimension"


@dataclass(frozen=True)
class NamedDataset:
    """A real data set that a scenario can name: its column roles, its credit, and where its table comes from."""

    roles: ColumnRoles
    credit: str
    source: PublishedFile | Callable[[], Table]
    prepare: Callable[[Table], Table] = lambda table: table
    header: bool = True

    def table(self) -> Table:
        if isinstance(self.source, PublishedFile):
            return self.prepare(read_table(self.source.locate(), ReadOptions(decimal=".", header=self.header)))
        return self.source()


def _uci(path: str, sha256: str) -> PublishedFile:
    """Describe the file at this path in the UCI Machine Learning Repository."""
    return PublishedFile(path.rpartition("/")[2], sha256, f"{_UCI}/{path}")


def _shipped(name: str) -> Path:
    """Return the path of a data file that ships with scikit-learn, without importing that, which is slow."""
    package = find_spec("sklearn")
    assert package is not None
    return Path(str(package.origin)).parent / "datasets" / "data" / name


def _table(source: str, names: Sequence[str], values: Floats) -> Table:
    """Wrap an array of shape (rows, columns) as a Table, as if it had been read from a file."""
    cells = [[spell_value(value, ".") for value in column] for column in values.T.tolist()]
    columns = tuple(TextColumn(name, at, cells[at]) for at, name in enumerate(names))
    return Table(source, columns, np.arange(len(values)) + 1, ReadOptions(decimal="."))


def _breast_cancer() -> Table:
    names = [form.format(trait) for form in ("mean {}", "{} error", "worst {}") for trait in _NUCLEUS.split(",")]
    values = np.loadtxt(_shipped("breast_cancer.csv"), delimiter=",", skiprows=1)
    return _table("breast_cancer", [*names, "benign"], values)


def _digits() -> Table:
    names = [f"pixel_{row}_{column}" for row in range(8) for column in range(8)]
    return _table("digits", [*names, "digit"], np.loadtxt(_shipped("digits.csv.gz"), delimiter=","))


def _diabetes() -> Table:
    """Load the diabetes set scaled as `load_diabetes` scales it, so that a model trained on that can be imported."""
    raw = np.loadtxt(_shipped("diabetes_data_raw.csv.gz"))
    targets = np.loadtxt(_shipped("diabetes_target.csv.gz"))
    scaled = (raw - raw.mean(axis=0)) / raw.std(axis=0) / len(raw) ** 0.5
    names = ["age", "sex", "bmi", "bp", "s1", "s2", "s3", "s4", "s5", "s6", "progression"]
    return _table("diabetes", names, np.column_stack([scaled, targets]))


def _with_subjects(table: Table) -> Table:
    """Put each Parkinsons recording's subject (phon_R01_S01 for phon_R01_S01_2) in the columns `name` and `subject`."""
    subjects = [cell.rpartition("_")[0] for cell in table.columns[0].cells]
    first = TextColumn("name", 0, subjects)
    last = TextColumn("subject", len(table.columns), subjects)
    return replace(table, columns=(first, *table.columns[1:], last))


def _with_diagnosis(table: Table) -> Table:
    """Name the columns of the heart set, and count grades 1 to 4 as disease."""
    *features, grades = (column.cells for column in table.columns)
    diagnoses = ["0" if grade == "0" else "1" for grade in grades]
    named = zip(_HEART.split(), [*features, diagnoses], strict=True)
    return replace(table, columns=tuple(TextColumn(name, at, cells) for at, (name, cells) in enumerate(named)))


NAMED = {
    "breast_cancer": NamedDataset(
        ColumnRoles("classification", "benign"),
        "Breast Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian, as shipped with scikit-learn",
        _breast_cancer,
    ),
    "diabetes": NamedDataset(
        ColumnRoles("regression", "progression"),
        "Diabetes, from Efron, Hastie, Johnstone and Tibshirani, as shipped with scikit-learn",
        _diabetes,
    ),
    "parkinsons": NamedDataset(
        ColumnRoles("classification", "status", drop=("name", "subject")),
        "Parkinsons, by Little (UCI Machine Learning Repository, CC BY 4.0)",
        _uci("parkinsons/parkinsons.data", "a36116c2deac07895b79ce97a2f99a1b3720ac4892995ff5c3b9ccb397ed2bc5"),
        _with_subjects,
    ),
    "heart": NamedDataset(
        ColumnRoles("classification", "num"),
        "Heart Disease (Cleveland), by Janosi, Steinbrunn, Pfisterer and Detrano "
        "(UCI Machine Learning Repository, CC BY 4.0)",
        _uci(
            "heart-disease/processed.cleveland.data", "a74b7efa387bc9d108d7d0115d831fe9b414b29ae7124f331b622b4efa0427c8"
        ),
        _with_diagnosis,
        header=False,
    ),
    "white_wine": NamedDataset(
        ColumnRoles("regression", "quality"),
        "Wine Quality, by Cortez, Cerdeira, Almeida, Matos and Reis (UCI Machine Learning Repository, CC BY 4.0)",
        _uci("wine-quality/winequality-white.csv", "76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836"),
    ),
    "king_county": NamedDataset(
        ColumnRoles("regression", "price", drop=("id", "date")),
        "House Sales in King County, by harlfoxem (Kaggle, CC0)",
        PublishedFile(
            "kc_house_data.csv",
            "d0875baa0251b21d4bdc9d2ae940a4fe0bb6009824f23dd0e2a5b2bf04557b7e",
            "https://www.kaggle.com/datasets/harlfoxem/housesalesprediction",
            direct=False,
        ),
    ),
    "digits": NamedDataset(
        ColumnRoles("classification", "digit"),
        "Optical Recognition of Handwritten Digits, by Alpaydin and Kaynak, as shipped with scikit-learn",
        _digits,
    ),
}


class Synthetic(NamedTuple):
    """A regression function f of `features` inputs, each uniform on [low, high)."""

    formula: str
    features: int
    low: float
    high: float
    function: Callable[[Floats, np.random.Generator], Floats]

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """Draw the features, (rows, features), and the noise-free and the noisy targets, each (rows,)."""
        features = rng.uniform(self.low, self.high, (SYNTHETIC_ROWS, self.features))
        exact = self.function(features, rng)
        return features, exact, exact + rng.normal(0, np.sqrt(LABEL_NOISE_VARIANCE), SYNTHETIC_ROWS)


def _two_bumps(x: Floats, _: np.random.Generator) -> Floats:
    return np.exp(-(x[:, 0] ** 2)) + 1.5 * np.exp(-((x[:, 0] - 2) ** 2))


SYNTHETIC = {
    "sine": Synthetic("sin(x) + sin(6x)", 1, 0, 6, lambda x, _: np.sin(x[:, 0]) + np.sin(6 * x[:, 0])),
    "linear": Synthetic("c·x with c ~ N(0, I)", 15, -4, 4, lambda x, rng: (x * rng.normal(size=15)).sum(axis=1)),
    "exponential": Synthetic("exp(-x²) + 1.5 exp(-(x - 2)²)", 1, 0, 6, _two_bumps),
}
