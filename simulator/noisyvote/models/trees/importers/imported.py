"""An ensemble that was trained elsewhere."""

from functools import cached_property
from pathlib import PurePath
from typing import Any, Self

import numpy as np
from pydantic import Field, field_serializer, field_validator, model_validator

from noisyvote.datasets import Data, Rows
from noisyvote.datasets.features import ModelNeeds
from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.importers.matching import OwnCategories, cautions, check_markers, matched
from noisyvote.models.trees.importers.model import ImportedModel
from noisyvote.models.trees.importers.readers import from_estimator, read_model
from noisyvote.models.trees.importers.traces import has_learnt_from
from noisyvote.models.trees.kind import TreeKind
from noisyvote.wording import Message
from noisyvote_hw.base import InputFile
from noisyvote_hw.errors import InputError, under


class Imported(TreeKind):
    """A trained model from XGBoost, LightGBM or scikit-learn. With no fault, it predicts as that library does."""

    is_trained = False
    kind: str = "imported"
    file: InputFile | None = Field(
        None, description="What XGBoost's or LightGBM's `save_model` or `skops.io.dump` wrote. Or give `model`."
    )
    model: Any = Field(None, description="From Python only: a fitted estimator or a booster. Or give `file`.")

    @field_validator("model")
    @classmethod
    def _copy_the_trees(cls, given: Any) -> ImportedModel | None:
        if isinstance(given, str | PurePath):
            raise InputError("takes a fitted estimator, from Python; the path of a saved model goes under `file`")
        return given if given is None or isinstance(given, ImportedModel) else from_estimator(given)

    @field_serializer("model", when_used="json-unless-none")
    def _described(self, model: ImportedModel) -> str:
        return repr(model)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.file is None) == (self.model is None):
            raise InputError("needs either `file` or, from Python, `model`, and not both")
        return self

    @cached_property
    def _model(self) -> ImportedModel:
        with under("file"):
            return self.model if self.file is None else read_model(self.file)

    def load(self) -> None:
        _ = self._model

    def content(self) -> dict[str, Any]:
        return super().content() | {"file": None, "model": self._model.digest()}

    @property
    def tree_count(self) -> int:
        return self._model.forest.rounds

    @cached_property
    def usual_depth(self) -> int:
        vertices = sum(len(tree.left) for tree in self._model.forest.trees) // len(self._model.forest.trees)
        return max(vertices.bit_length() - 1, 1)

    @cached_property
    def greatest_depth(self) -> int:
        return max(len(tree.levels()) for tree in self._model.forest.trees) - 1

    @property
    def is_random(self) -> bool:
        return False

    @property
    def notes(self) -> list[Message]:
        return [Message.of("model.may_have_seen_rows", model=repr(self._model)), *self._model.notes]

    @property
    def needs(self) -> ModelNeeds:
        rules = self._model.rules
        classes = self._model.classes if len(self._model.classes) > 2 else ()
        return ModelNeeds(rules.takes_gaps, OwnCategories(self._model) if rules.categories else None, classes)

    def cautions(self, data: Data) -> list[Message]:
        return list(cautions(self._model, data))

    def has_learnt_from(self, data: Data) -> bool:
        return has_learnt_from(self._model, data)

    @property
    def assumptions(self) -> list[Message]:
        return [Message.of("assumption.unseen_rows")]

    def check(self, data: Data) -> None:
        super().check(data)
        with under("model" if self.file is None else "file"):
            matched(self._model, data)
            check_markers(self._model, data)

    def grow(self, data: Data, rows: Rows, rng: np.random.Generator) -> Forest:
        return matched(self._model, data)
