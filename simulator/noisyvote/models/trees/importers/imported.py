"""Trees that were trained elsewhere."""

from functools import cached_property
from typing import Any

import numpy as np
from pydantic import field_validator

from noisyvote.datasets import Data, Rows
from noisyvote.datasets.features import ModelNeeds
from noisyvote.models.imported import Imported
from noisyvote.models.trees.forest import Forest
from noisyvote.models.trees.importers.matching import OwnCategories, OwnGaps, matched
from noisyvote.models.trees.importers.model import ImportedModel
from noisyvote.models.trees.importers.omissions import check_omissions
from noisyvote.models.trees.importers.readers import from_estimator, read_model
from noisyvote.models.trees.importers.traces import has_learnt_from
from noisyvote.models.trees.kind import TreeKind
from noisyvote.wording import Message
from noisyvote_hw.errors import InputError, under
from noisyvote_hw.programs.coder import InputMap


class ImportedTrees(Imported, TreeKind):
    """Trained trees from XGBoost, LightGBM, CatBoost, scikit-learn or ONNX."""

    @classmethod
    def claim(cls, given: dict[str, Any], source: Any) -> int:
        """It takes what no other family recognises, and says why that cannot be read."""
        return 1

    @classmethod
    def copied(cls, estimator: Any) -> ImportedModel:
        return estimator if isinstance(estimator, ImportedModel) else from_estimator(estimator)

    @field_validator("files", "copies")
    @classmethod
    def _only_for_networks(cls, given: Any) -> Any:
        if given is not None:
            raise InputError("is for networks; give trees as one `file`, and deal them out with `nodes`")
        return given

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
    def notes(self) -> list[Message]:
        return [Message.of("model.may_have_seen_rows", model=repr(self._model)), *self._model.notes]

    @property
    def needs(self) -> ModelNeeds:
        model = self._model
        return ModelNeeds(
            keeps_gaps=any(map(model.takes_gaps, range(model.features))),
            categories=OwnCategories(model) if model.has_categories else None,
            gaps=OwnGaps(model) if model.expected_gaps else None,
            classes=model.classes if len(model.classes) > 2 else (),
            keeps_types=bool(model.preprocessed),
        )

    def cautions(self, data: Data) -> list[Message]:
        return list(matched(self._model, data).cautions)

    def has_learnt_from(self, data: Data) -> bool:
        return has_learnt_from(matched(self._model, data))

    def check(self, data: Data) -> None:
        super().check(data)
        with under(self.source_key):
            check_omissions(matched(self._model, data))

    def inputs(self, data: Data) -> InputMap:
        return matched(self._model, data).forest.inputs

    def grow(self, data: Data, rows: Rows, rng: np.random.Generator) -> Forest:
        return matched(self._model, data).forest
