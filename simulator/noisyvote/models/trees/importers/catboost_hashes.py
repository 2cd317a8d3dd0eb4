"""Naming the categories of a fitted CatBoost object, which knows them only by their hashes.

CatBoost is asked for the hash of each cell of the table, and a cell names the category that has its hash.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from noisyvote.models.trees.importers.category_lists import Lists, Shown, number_of
from noisyvote.wording import Message
from noisyvote_hw.errors import InputError

HASHES = 2**32  # a split has a category's hash with a sign, and the list of names has it without
SAVE_WITH_NAMES = "`model.save_model('model.json', format='json', pool=catboost.Pool(X, cat_features=...))`"


class HashedCategories(NamedTuple):
    """For each categorical feature, the hashes of the categories that it is split on, in the order of their codes."""

    hashes: Mapping[int, Sequence[int]]

    def lists_for(self, table: Shown) -> tuple[Lists, list[Message]]:
        """Each feature's categories: those that it is split on, and then the table's others."""
        lists: Lists = {}
        cautions = []
        for at, hashes in self.hashes.items():
            cells = table.cells(at)
            spellings = sorted({spelling for cell in table.raw_cells(at) for spelling in _spellings(cell)})
            names = {own: name for name, own in _hashes_of(spellings).items() if own in hashes}
            if hashes and not names:
                cause = f"'{table.names[at]}' holds none of the categories that this CatBoost model splits it on"
                raise InputError(f"{cause}; spell them as in training, or give as `file` what {SAVE_WITH_NAMES} writes")
            if absent := len(hashes) - len(names):
                cautions.append(Message.of("model.absent_categories", column=table.names[at], count=absent))
            named = {name.strip() for name in names.values()}
            others = [cell for cell in cells if named.isdisjoint(_spellings(cell))]
            lists[at] = [names.get(own, f"\0{own}") for own in hashes] + others
        return lists, cautions


def saved_as_json(model: Any, pool: Any = None) -> str:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=pool)
        return path.read_text("utf-8")


def hashes_by_name(features_info: Mapping[str, Any]) -> dict[str, int]:
    """The categories of the pool with which a model was saved."""
    return {each["value"]: each["hash"] % HASHES for each in features_info.get("cat_features_hash") or ()}


def _spellings(cell: str) -> Iterator[str]:
    """The texts that CatBoost may have hashed for a cell, whose spaces and type the table's reader does not keep."""
    yield from (cell, f" {cell}", f"{cell} ")
    number = number_of(cell)
    if number is not None and number.is_integer():
        yield from (str(int(number)), str(number))
    if number in (0, 1):
        yield str(bool(number))


def _hashes_of(names: Sequence[str]) -> dict[str, int]:
    """CatBoost gives out its hashes only in saving a model, so the least of models is saved with these names."""
    import catboost

    model = catboost.CatBoostRegressor(iterations=1, thread_count=1, verbose=False, allow_writing_files=False)
    model.fit([["a"], ["b"]], [0, 1], cat_features=[0])
    pool = catboost.Pool([[name] for name in names], cat_features=[0], thread_count=1)
    return hashes_by_name(json.loads(saved_as_json(model, pool))["features_info"])
