"""Finding the feature that each of LightGBM's lists of categories belongs to.

LightGBM turns each pandas category into codes, and saves the lists of categories in the order of their columns, without
saying which columns those were. Nor do the features that it splits by category tell: an ordered category is split by
threshold, and `categorical_feature` may name a column of integers, or leave out a category. So a *placement* of the
lists is any choice of as many features. The file rules out some placements, and the table must decide among the rest.

It decides by the columns' types where it has them, and else by the placement under which the fewest columns hold values
that training never saw. A close call that can change a prediction is refused, until `data.categorical` lists just the
columns that were pandas categories.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from noisyvote.datasets.tables.notation import to_number
from noisyvote.wording import Message
from noisyvote_hw.base import Flags, Floats
from noisyvote_hw.errors import InputError

Lists = dict[int, Sequence[Any]]  # of categories, by feature

# How badly a reading of a column fits what the model saw in training. A placement's misfit is the sum of its columns'.
_SOME_NEW, _ALL_NEW, _UNREADABLE = 1.0, 2.0, 1e9
_CLEAR_LEAD = 2.0  # more than one column with some new values makes up
_MOST_CELLS = 2000  # of a column's different cells, that are looked at


class Trained(NamedTuple):
    """What a file records of the numbers that one feature had in training."""

    span: tuple[float, float] | None  # the lowest and the highest; None if the feature was constant
    codes: tuple[int, ...] | None  # those that occurred, if it is split by category
    is_read: bool  # by any split

    def may_have(self, categories: Sequence[Any]) -> bool:
        """Whether its numbers may be codes of these categories."""
        return self.span is None or all(end.is_integer() and 0 <= end < len(categories) for end in self.span)


class Shown(NamedTuple):
    """What a table shows of the model's features."""

    names: Sequence[str]
    cells: Callable[[int], Sequence[str]]  # a feature's different cells, without the missing values
    raw_cells: Callable[[int], Collection[str]]  # with them
    typed: Collection[int]  # the features whose columns have a type of categories
    listed: Collection[int]  # under `data.categorical`

    def of(self, features: Sequence[int]) -> "Shown":
        """What it shows of just these features."""
        return Shown(
            names=[self.names[at] for at in features],
            cells=lambda at: self.cells(features[at]),
            raw_cells=lambda at: self.raw_cells(features[at]),
            typed={at for at, feature in enumerate(features) if feature in self.typed},
            listed={at for at, feature in enumerate(features) if feature in self.listed},
        )


class CategoryLists(NamedTuple):
    """The lists, and what is known of the features that may have one. `places` has their indices in the model."""

    lists: Sequence[Sequence[Any]]
    features: Sequence[Trained]
    places: Sequence[int]

    def among(self, places: Mapping[int, int]) -> "CategoryLists":
        """The lists, if only these features may have one. Each is given with its new index."""
        return CategoryLists(self.lists, [self.features[at] for at in places], list(places.values()))

    def only_placement(self) -> Lists | None:
        """Each feature's list, if the file leaves no choice."""
        owners = np.flatnonzero(self._possible()[:, :-1].any(axis=1)).tolist()
        return self._placed(owners) if len(owners) == len(self.lists) else None

    def lists_for(self, table: Shown) -> tuple[Lists, list[Message]]:
        """Each feature's list, and a caution if another placement is conceivable."""
        placed, is_in_doubt = self._placement(table.of(self.places))
        caution = Message.of("model.placed_categories", columns=[repr(table.names[at]) for at in placed])
        return placed, [caution] if is_in_doubt else []

    def _placement(self, table: Shown) -> tuple[Lists, bool]:
        """Each feature's list, and whether the user should be told that another placement is conceivable.

        Column types decide, as they do in LightGBM's `predict`. Failing that, the best placement is the one under which
        the fewest columns hold values that training never saw. Only its rivals count, which are the placements that
        give some split other numbers. One column with unseen values could mislead, so a close rival is ruled out only
        by the user's listing, or by LightGBM's default of a list for each feature that is split by category.
        """
        misfits = np.where(self._possible(), 0, np.inf)
        if self._misfit(misfits, table.typed) == 0:
            return self._placed(table.typed), False
        readings: dict[int, dict[int, Floats]] = {}
        for at in np.flatnonzero((misfits[:, :-1] == 0).any(axis=1)).tolist():
            cells = [_with_point(cell) for cell in table.cells(at)[:_MOST_CELLS]]
            readings[at] = {}
            for option in np.flatnonzero(misfits[at] == 0).tolist():
                readings[at][option], misfits[at, option] = self._reading(at, option, cells)
        totals = _least_totals(misfits)
        least = totals.min()

        with_text = {at for at in readings if misfits[at, -1] >= _UNREADABLE}
        stated = {*table.typed, *table.listed, *with_text}
        default = {at for at, feature in enumerate(self.features) if feature.codes is not None}
        is_stated = self._misfit(misfits, stated) - least < _CLEAR_LEAD
        if is_stated:
            owners = stated
        elif self._misfit(misfits, default) == least:
            owners = default
        else:
            owners = set(_first_placement(totals == least))

        leads = self._leads(owners, readings, totals - self._misfit(misfits, owners))
        needed = _SOME_NEW if owners == default else _CLEAR_LEAD
        if not is_stated and (doubtful := [table.names[at] for at, lead in leads.items() if lead < needed]):
            raise _left_open(doubtful, len(self.lists))
        beyond_doubt = _CLEAR_LEAD if owners == default else _UNREADABLE / 2
        return self._placed(owners), min(leads.values(), default=np.inf) < beyond_doubt

    def _leads(
        self, owners: Collection[int], readings: dict[int, dict[int, Floats]], excess: Floats
    ) -> dict[int, float]:
        """For each feature that is read, the least `excess` of the options that give it other numbers than these do."""
        options = {at: option for option, at in enumerate(sorted(owners))}
        leads = {}
        for at, own in readings.items():
            chosen = own[options.get(at, len(self.lists))]
            rivals = [option for option in own if not np.array_equal(own[option], chosen, equal_nan=True)]
            if rivals and self.features[at].is_read:
                leads[at] = float(excess[at, rivals].min())
        return leads

    def _placed(self, owners: Collection[int]) -> Lists:
        return {self.places[at]: own for at, own in zip(sorted(owners), self.lists, strict=True)}

    def _possible(self) -> Flags:
        """Which options some placement gives each feature: (features, options). An option is a list, or last, none."""
        fits = np.array([[*map(feature.may_have, self.lists), True] for feature in self.features])
        possible = _least_totals(np.where(fits, 0, np.inf)) == 0
        if not possible.any():
            raise InputError("the model is damaged: its lists of categories do not suit its features; save it again")
        return possible

    def _misfit(self, misfits: Floats, owners: Collection[int]) -> float:
        """The misfit of the placement on these features. It is infinite if there is no such placement."""
        if len(owners) != len(self.lists):
            return np.inf
        options = np.full(len(misfits), -1)
        options[sorted(owners)] = np.arange(len(owners))
        return float(misfits[np.arange(len(misfits)), options].sum())

    def _reading(self, at: int, option: int, cells: Sequence[str]) -> tuple[Floats, float]:
        """The numbers that a feature's splits get for these cells under an option, and their misfit."""
        feature = self.features[at]
        if option < len(self.lists):
            values = codes_of(self.lists[option], cells)
            is_unreadable = len(cells) > 0 and np.isnan(values).all()
        else:
            values = np.array([number_of(cell) for cell in cells], np.float64)
            is_unreadable = np.isnan(values).any()
        low, high = feature.span or (-np.inf, np.inf)
        is_new = ~((low <= values) & (values <= high))
        misfit = _UNREADABLE if is_unreadable else 0 if not is_new.any() else _ALL_NEW if is_new.all() else _SOME_NEW
        if feature.codes is not None:  # a code that never occurred goes where a gap does
            values = np.where(np.isin(np.trunc(values), feature.codes), np.trunc(values), np.nan)
        return values, misfit


def _least_totals(misfits: Floats) -> Floats:
    """For each feature and option, the least misfit of the placements that give the feature that option."""
    lists = misfits.shape[1] - 1

    def so_far(rows: Floats) -> Floats:
        """Entry (i, k) is the least misfit of the first i features, if they have the first k lists."""
        found = np.full((len(rows) + 1, lists + 1), np.inf)
        found[0, 0] = 0
        for at, own in enumerate(rows):
            found[at + 1] = found[at] + own[-1]
            found[at + 1, 1:] = np.minimum(found[at + 1, 1:], found[at, :-1] + own[:-1])
        return found

    before = so_far(misfits)[:-1]
    after = so_far(np.column_stack([misfits[::-1, :-1][:, ::-1], misfits[::-1, -1]]))[::-1, ::-1][1:]
    return misfits + np.column_stack([before[:, :-1] + after[:, 1:], (before + after).min(axis=1)])


def _first_placement(is_best: Flags) -> list[int]:
    """The placement that gives each list to the first feature that has it in any of the best placements.

    Where two placements cross they can be cut and joined, so this is one of the best too.
    """
    return is_best[:, :-1].argmax(axis=0).tolist()


def _left_open(columns: Sequence[str], lists: int) -> InputError:
    cause = (
        "this LightGBM model does not record which columns its lists of categories belong to, and the table's values "
        f"leave that open for {', '.join(map(repr, columns[:10]))}"
    )
    remedy = f"list under `data.categorical` just the {lists} that were pandas categories in training"
    return InputError(f"{cause}; {remedy}, or give the table as a data frame or a Parquet file with those types")


def _with_point(cell: str) -> str:
    """A cell, with a decimal point if it can only be a number with a decimal comma."""
    return cell.replace(",", ".") if to_number(cell, ".") is None and to_number(cell, ",") is not None else cell


def codes_of(own: Sequence[Any], categories: Sequence[Any]) -> Floats:
    """The place of each of a table's categories among a model's own, or NaN."""
    texts = {known.strip(): code for code, known in enumerate(own) if isinstance(known, str)}
    spelt_alike = set(categories) & texts.keys()  # if the model's '2.1' is in the table, the table's '2.10' is another
    by_number = ((code, known) for code, known in enumerate(own) if str(known).strip() not in spelt_alike)
    codes = {number: code for code, known in by_number if (number := number_of(known)) is not None}
    return np.array([texts.get(str(each), codes.get(number_of(each), np.nan)) for each in categories], np.float64)


def number_of(category: Any) -> Any:
    """A category as a float, if it is a number or a truth value; else None."""
    if not isinstance(category, str):
        return float(category) if isinstance(category, int | float) else None
    return {"true": 1.0, "false": 0.0}.get(category.lower(), to_number(category.strip(), "."))
