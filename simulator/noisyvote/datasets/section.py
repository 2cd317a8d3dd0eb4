"""The scenario's `data` section."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import (
    AfterValidator,
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    StrictInt,
    field_serializer,
    field_validator,
    model_validator,
)

from noisyvote.datasets.dataset import ColumnRoles, Dataset, Rows, Split
from noisyvote.datasets.download import PublishedFile
from noisyvote.datasets.features import Feature, ModelNeeds, likely_marker, outside_ranges
from noisyvote.datasets.hold_out import HoldOut, Shares
from noisyvote.datasets.labels import Positive
from noisyvote.datasets.named import NAMED, SYNTHETIC
from noisyvote.datasets.sources import read_file, read_frame, read_named, synthetic_outline
from noisyvote.datasets.tables.files import ARFF, NPZ, PARQUET, WORKBOOKS
from noisyvote.datasets.tables.frames import Frame
from noisyvote.datasets.tables.notation import marker_values
from noisyvote.datasets.tables.records import WHITESPACE
from noisyvote.datasets.tables.table import ReadOptions, find_column
from noisyvote.tasks import TASKS, Task, TaskName, task_for
from noisyvote.wording import Message
from noisyvote_hw.base import Floats, InputFile, Number, Section, Singles
from noisyvote_hw.errors import InputError, suggest, under

ColumnKey = Annotated[StrictInt | str, Field(union_mode="left_to_right")]
NAMES = (*NAMED, *SYNTHETIC)

_TRAIN_FRACTION = 0.8
_FOR_FILES = ("test_file", "target", "separator", "decimal", "header", "missing", "sheet")
_SPELLED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": WHITESPACE, WHITESPACE: WHITESPACE}


class TableSize(NamedTuple):
    """The size of a data set as it was read."""

    rows: int  # without the dropped ones
    features: int
    dropped_rows: int


class _Ranges(dict[int | str, tuple[float, float]]):
    """The ranges by column. They can be hashed, as every section can."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


class Data(Section):
    """The rows that the ensemble is trained and evaluated on: a named set, or a table of your own."""

    name: str | None = Field(None, description=f"A named data set: {', '.join(NAMES)}. Or give `file`.")
    file: InputFile | None = Field(
        None,
        description="A table: text such as CSV or ARFF, which may be packed as .gz; .xlsx; .parquet; or .npz. Or give "
        "`name`.",
    )
    table: Any = Field(None, description="From Python only: a pandas data frame in place of `file`.")
    test_file: InputFile | None = Field(
        None,
        description="The evaluation rows, read as `file` is, with its columns in any order. All of `file` or `table` "
        "then trains.",
    )
    sheet: str | None = Field(
        None, description="The sheet of a workbook. Default: the first visible one that holds the table."
    )
    target: ColumnKey | None = Field(
        None, description="The file's column to predict: its name, or its index from 0 (-1 is the last)."
    )
    task: TaskName | None = Field(None, description="What the file's target is: a class, or a number.")
    drop: tuple[ColumnKey, ...] = Field((), description="Columns that are not features, by name or index.")
    categorical: tuple[ColumnKey, ...] = Field(
        (),
        description="Columns of categories. Those of an imported model, or typed so in a data frame or an ARFF file, "
        "need no listing.",
    )
    gaps: Literal["keep", "drop"] | None = Field(
        None,
        description="What becomes of a row that lacks a feature. Default: `keep` for an imported model whose library "
        "takes missing values, and else `drop`.",
    )
    ranges: Annotated[dict[ColumnKey, tuple[Number, Number]], AfterValidator(_Ranges)] | None = Field(
        None,
        description="`{column: [low, high]}`, ends included. The design refuses a row with a number outside its range, "
        "which leaves that inference unanswered. Default: any number is taken.",
    )
    group: ColumnKey | None = Field(
        None,
        description="A column of subjects, each kept on one side of the split. Default: rows that repeat or follow "
        "one another are found, and kept together.",
    )
    independent: bool = Field(
        False, description="Whether to take every row as an independent draw, even if it repeats or follows another."
    )
    positive: str | bool | None = Field(
        None,
        description="The label of class +1, which is told from all others. Default: the last of two, sorted; more "
        "classes are all told apart.",
    )
    train_fraction: float = Field(
        _TRAIN_FRACTION,
        gt=0,
        le=1,
        description="The share of rows to train on. The default is the classification paper's.",
    )
    evaluate_on: Literal["test", "train"] = Field(
        "test", description="The rows to simulate: those held out, or the training rows, which allows a fraction of 1."
    )
    separator: str | None = Field(
        None, description="The character between cells, or `tab` or `whitespace`. Default: found from the file."
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark; the other one then sets off thousands. Default: found from the file."
    )
    header: bool | None = Field(None, description="Whether a line names the columns. Default: found from the file.")
    missing: tuple[str, ...] = Field(
        (),
        description="Markers of a missing value, beside the usual ones (an empty cell, ?, NA, NaN, null, ...). "
        "`[]` says that there are no others, where an imported XGBoost model leaves that in doubt.",
    )

    _needs: ModelNeeds = PrivateAttr(ModelNeeds())
    _positive_is_number: bool = PrivateAttr(False)

    @model_validator(mode="wrap")
    @classmethod
    def _note_a_numeric_positive(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        """Remember whether `positive` was a number, before validation turns it into text."""
        data = validate(given)
        if isinstance(given, dict):
            data._positive_is_number = type(given.get("positive")) in (int, float)
        return data

    @field_validator("table")
    @classmethod
    def _copy_the_frame(cls, given: Any) -> Frame | None:
        return given if given is None or isinstance(given, Frame) else Frame(given)

    @field_serializer("table", when_used="json-unless-none")
    def _described(self, table: Frame) -> str:
        return repr(table)

    @field_validator("drop", "categorical", "missing", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return (given,) if isinstance(given, str | int | float) else given

    @field_validator("ranges", mode="before")
    @classmethod
    def _pairs_by_column(cls, given: Any) -> Any:
        if not isinstance(given, dict | None):
            raise InputError("must give each column its ends, as in {volts: [0, 5]}")
        for column, ends in (given or {}).items():
            if not isinstance(ends, list | tuple) or len(ends) != 2 or any(isinstance(end, bool) for end in ends):
                raise InputError("must be two numbers, [low, high]", column)
        return given or None

    @field_validator("name")
    @classmethod
    def _known_name(cls, name: str | None) -> str | None:
        if name is not None and name not in NAMES:
            raise InputError(f"unknown data set '{name}' (your own table goes under `file`); {suggest(name, NAMES)}")
        return name

    @field_validator("separator")
    @classmethod
    def _one_character(cls, given: str | None) -> str | None:
        if given is None or given.lower() in _SPELLED:
            return given and _SPELLED[given.lower()]
        if len(given) != 1 or given.isalnum() or given in '"\r\n\0':
            raise InputError('must be one character such as ";", or `tab` or `whitespace`')
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(source is not None for source in (self.name, self.file, self.table)) != 1:
            raise InputError(
                f"needs either `file` or `name`, or from Python `table`, and only one; the names are {', '.join(NAMES)}"
            )
        if not self.name and self.target is None:
            raise InputError("a file needs `target`: the name or index of the column to predict", "target")
        if not self.name and self.task is None:
            raise InputError("a file needs `task`: classification or regression", "task")
        unused: tuple[str, ...] = _FOR_FILES if self.name else ()
        if self.is_synthetic:
            unused += ("drop", "group", "categorical")
        for key in unused:
            if getattr(self, key) not in (None, ()):
                raise InputError(f"does not apply to the data set {self.name}; remove it", key)
        ending = self.file.suffix.lower() if self.file else ""
        test_ending = self.test_file.suffix.lower() if self.test_file else ""
        if self.sheet is not None and ending not in WORKBOOKS and test_ending not in WORKBOOKS:
            raise InputError("only a workbook (.xlsx) has sheets; remove this key", "sheet")
        if self.header is False and (self.table is not None or ending in (*PARQUET, NPZ, ARFF)):
            raise InputError("this table's columns come with their names; remove this key", "header")
        if self.task not in (None, self.problem):
            raise InputError(f"{self.name} is a {self.problem} set; remove this key", "task")
        if self.positive is not None and not TASKS[self.problem].has_classes:
            raise InputError("regression has no classes; remove this key", "positive")
        if self.independent and self.group is not None:
            raise InputError("`group` says that the rows of a subject depend on each other; remove one", "independent")
        if self.test_file and self.evaluate_on == "train":
            raise InputError("the rows of `test_file` are evaluated; remove one of the two keys", "evaluate_on")
        if self.test_file and self.train_fraction not in (1, _TRAIN_FRACTION):
            raise InputError("with `test_file`, all the other rows train; remove this key", "train_fraction")
        if self.train_fraction == 1 and self.evaluate_on == "test" and not self.test_file:
            raise InputError("leaves no rows to test on; lower it, or say `evaluate_on: train`", "train_fraction")
        return self

    @property
    def problem(self) -> TaskName:
        """The name of the task, whether it was given or comes with the named set."""
        if self.name is None:
            return self.task or "regression"
        return NAMED[self.name].roles.task if self.name in NAMED else "regression"

    @property
    def task_type(self) -> Task:
        """The task: regression, two classes or many. The table is read if its classes must be counted."""
        if self.positive is not None or not TASKS[self.problem].has_classes:
            return TASKS[self.problem]
        classes = len(self.labels or ())
        return task_for(self.problem, classes if classes > 2 else 1)

    def read_for(self, needs: ModelNeeds) -> Self:
        """Return this section with its table read as an ensemble needs it, such as with the gaps kept."""
        if needs == self._needs:
            return self
        data = self.model_copy()
        data._needs = needs
        for name in ("_dataset", "features", "column_with_false_gaps"):
            vars(data).pop(name, None)
        return data

    @cached_property
    def _dataset(self) -> Dataset:
        """The rows, read once."""
        target = NAMED[self.name].roles.target if self.name in NAMED else self.target
        if target is None:
            return synthetic_outline(str(self.name))
        positive = None if self.positive is None else Positive(str(self.positive), self._positive_is_number)
        needs = replace(self._needs, keeps_gaps=self.gaps == "keep") if self.gaps else self._needs
        roles = ColumnRoles(self.problem, target, self.drop, self.group, positive, self.categorical, needs)
        if self.name:
            return read_named(self.name, roles)
        options = ReadOptions(self.separator, self.decimal, self.header, self.missing, target, self.sheet)
        if self.file:
            return read_file(self.file, self.test_file, options, roles)
        return read_frame(self.table, self.test_file, options, roles)

    def load(self) -> None:
        """Read the rows, and refuse ranges that do not fit them and a split that leaves either side empty."""
        hold_out = self.hold_out
        if self.rows_outside_ranges(in_float32=True) == len(hold_out.judged_targets):
            raise InputError("every row is outside them, so none would be answered; check their units", "ranges")
        units = hold_out.units
        if not hold_out.is_drawn:
            return
        if hold_out.training_rows == 0 or self.evaluation_rows == 0:
            side = "train" if hold_out.training_rows == 0 else "test"
            remedy = "change it, or say `train_fraction: 1` and `evaluate_on: train`"
            cause = f"{self.train_fraction:g} of {self.facts.rows} rows leaves none to {side} on"
            raise InputError(f"{cause}; {remedy}", "train_fraction")
        if units and units.parts.max() == 0:
            if self.group is None:
                raise InputError("all rows are copies of one, which cannot be on both sides; give other rows")
            raise InputError("all rows are of one subject, who cannot be on both sides; name another column", "group")

    def content(self) -> dict[str, Any]:
        if self.table is not None:
            return super().content() | {"table": self.digest()}
        source = NAMED[self.name].source if self.name in NAMED else None
        return super().content() | ({"sha256": source.sha256} if isinstance(source, PublishedFile) else {})

    def digest(self) -> str:
        """A SHA-256 of the usable rows, as they were read."""
        return self._dataset.digest()

    @property
    def facts(self) -> TableSize:
        """The numbers of usable rows, of features and of dropped rows."""
        rows, features = self._dataset.features.shape
        return TableSize(rows, features, self._dataset.dropped_rows)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The features' names, with x0, x1, ... where the table gives none."""
        return tuple(feature.name or f"x{at}" for at, feature in enumerate(self._dataset.columns))

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """Each feature's name, whether it has gaps, and its categories or its range."""
        features = list(self._dataset.columns)
        for column, (low, high) in (self.ranges or {}).items():
            with under("ranges", column):
                at = self.feature_index(self._name_or_index(column))
                if features[at].categories is not None:
                    raise InputError("this column holds categories, which have no range; remove it")
                if features[at].range:
                    raise InputError("this column has a range already, under another name; remove one")
                if low > high:
                    raise InputError(f"its low end, {low:g}, is above its high end, {high:g}; give [low, high]")
            features[at] = features[at]._replace(range=(low, high))
        return tuple(features)

    @property
    def model_categories(self) -> Mapping[int, Sequence[Any] | None]:
        """An imported model's own categories, by the index of the feature that was read for them."""
        return self._dataset.model_categories

    def _name_or_index(self, key: int | str) -> int | str:
        """The column that a mapping's key means. JSON and `--set` write an index as text."""
        is_index = isinstance(key, str) and key.removeprefix("-").isdecimal() and key not in self._dataset.header
        return int(key) if is_index else key

    def rows_outside_ranges(self, in_float32: bool) -> int:
        """How many of the rows that may be evaluated have a number outside its range; 0 for rows not drawn yet."""
        outside = outside_ranges(self.features, self.judged_features, in_float32)
        return 0 if self.is_synthetic else int(np.count_nonzero(outside))

    @property
    def gap_markers(self) -> Singles:
        """The markers under `missing` that are numbers, sorted and in float32, as an exported input coder sees them."""
        with np.errstate(over="ignore"):
            return np.unique(np.array(list(marker_values(self.missing, self.decimal or ".")), np.float32))

    @cached_property
    def column_with_false_gaps(self) -> str | None:
        """The first feature that holds a number which only float32's rounding turns into one of the `gap_markers`."""
        markers = self.gap_markers
        columns = zip(self.feature_names, self.features, self._dataset.features.T, strict=True)
        for name, feature, values in columns if len(markers) else ():
            if feature.categories is None and np.isin(values.astype(np.float32), markers).any():
                return name
        return None

    @property
    def states_its_markers(self) -> bool:
        """Whether the user has said which numbers mark a missing value, if only by `missing: []`."""
        return self.name is not None or "missing" in self.model_fields_set

    def likely_marker(self, feature: int) -> float | None:
        """A number in this feature, such as -999, that looks more like a marker of a missing value than a reading."""
        if self.features[feature].categories is not None:
            return None
        return likely_marker(self._dataset.features[:, feature])

    @property
    def identity(self) -> object:
        """An object that all sections with the very same rows share, as a key for caches."""
        return self._dataset

    @property
    def has_one_number(self) -> bool:
        """Whether the only feature is a number without gaps, against which predictions can be plotted."""
        is_one_number = len(self.features) == 1 and self.features[0].categories is None
        return is_one_number and not np.isnan(self._dataset.features).any()

    def feature_index(self, column: int | str) -> int:
        """The index among the features of a column that is given by its name, or by its index in the table."""
        places = self._dataset.places or range(self.facts.features)
        place = find_column(self._dataset.header or self.feature_names, column, "the table")
        if place not in places:
            raise InputError(f"column {column!r} is not a feature: it is the target or the group, or was dropped")
        return places.index(place)

    @property
    def judged_features(self) -> Floats:
        """The features of all rows that may be evaluated: those of the test file, or else every row's."""
        return self._dataset.features[self._dataset.test_start :]

    def sample(self, most: int) -> Rows:
        """At most this many of the rows, the same ones on every call."""
        rng = np.random.default_rng(0)
        features, targets = self._dataset.features, self._dataset.targets
        if self.name in SYNTHETIC:
            features, targets, _ = SYNTHETIC[self.name].draw(rng)
        chosen = rng.permutation(len(targets))[:most]
        return Rows(features[chosen], targets[chosen], chosen)

    @property
    def labels(self) -> tuple[str, ...] | None:
        """The table's names for the classes -1 and +1, or if there are more than two, for the classes 0, 1, 2, ..."""
        return self._dataset.labels

    @property
    def notes(self) -> list[str]:
        """What the user should know of how the data were read."""
        return [str(message) for message in self.messages]

    @property
    def messages(self) -> list[Message]:
        """The `notes` as records."""
        return [*self._dataset.description, *self.cautions]

    @property
    def cautions(self) -> tuple[Message, ...]:
        """The notes on what was skipped, dropped or guessed."""
        return (*self._dataset.cautions, *self.hold_out.cautions)

    @property
    def assumptions(self) -> list[Message]:
        """What a verdict on new rows takes on trust."""
        found = []
        if self.independent:
            found.append(Message.of("assumption.independent_rows"))
        if self.ranges:
            found.append(Message.of("assumption.ranges"))
        gaps = len(self._dataset.targets_of_gaps)
        if gaps and not self.dropped_unasked.overall:
            found.append(Message.of("assumption.no_gaps"))
        if self._dataset.dropped_rows > gaps:
            found.append(Message.of("assumption.unlabelled_rows"))
        if any(caution.code != "data.dropped_rows" for caution in self._dataset.cautions):
            found.append(Message.of("assumption.read_rightly"))
        return found

    @property
    def hold_out(self) -> HoldOut:
        """Which rows a trial holds out, and how far they are independent and new."""
        fraction = self.train_fraction if self.test_file is None else 1
        return HoldOut(self._dataset, self.task_type, fraction, self.independent or self.is_synthetic)

    @property
    def dropped_unasked(self) -> Shares:
        """The share of all rows that lack a feature and were dropped by default. A named set is defined without."""
        dataset = self._dataset
        if self.gaps or self.name or not len(dataset.targets_of_gaps):
            return Shares(0, {})
        targets = np.concatenate([dataset.targets, dataset.targets_of_gaps])
        is_dropped = np.arange(len(targets)) >= len(dataset.targets)
        return Shares.among(targets, self.task_type, lambda rows: is_dropped[rows].mean())

    @property
    def dropped_mse(self) -> float:
        """The MSE of predicting the mean, on the rows that were dropped for lack of a feature."""
        errors = self._dataset.targets_of_gaps - self._dataset.targets.mean()
        return float(np.mean(errors**2)) if len(errors) else 0

    @property
    def is_synthetic(self) -> bool:
        """Whether each trial draws rows of its own."""
        return self.name in SYNTHETIC

    @property
    def evaluation_rows(self) -> int:
        """How many rows a trial is evaluated on. It varies from trial to trial where rows are kept together."""
        training = self.hold_out.training_rows
        return training if self.evaluate_on == "train" else self.facts.rows - training

    @property
    def varies(self) -> bool:
        """Whether trials differ in their rows."""
        return self.hold_out.is_drawn or self.is_synthetic

    def split(self, rng: np.random.Generator) -> Split:
        """Draw one trial's training and evaluation rows."""
        features = self._dataset.features
        exact = observed = self._dataset.targets
        if self.name in SYNTHETIC:
            features, exact, observed = SYNTHETIC[self.name].draw(rng)
        training, held_out = self.hold_out.partition(rng)
        evaluation = training if self.evaluate_on == "train" else held_out
        return Split(
            Rows(features[training], observed[training], training),
            Rows(features[evaluation], exact[evaluation], evaluation),
        )
