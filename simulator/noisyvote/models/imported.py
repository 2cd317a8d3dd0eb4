"""The kind `imported`, which each family of models extends for the files and estimators that it reads."""

from abc import abstractmethod
from pathlib import Path, PurePath
from typing import Any, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from noisyvote.models.base import ProgramKind
from noisyvote.wording import Message
from noisyvote_hw.base import MAX_NODES, InputFile
from noisyvote_hw.errors import InputError


class Imported(ProgramKind):
    """A trained model: trees from XGBoost, LightGBM, CatBoost, scikit-learn or ONNX, or a network.

    Networks come from TFLite, ONNX or scikit-learn. With no fault, trees predict as their library does, and a quantised
    `.tflite` as TensorFlow Lite Micro does.
    """

    is_trained = False
    kind: str = "imported"
    file: InputFile | None = Field(
        None,
        description="A `.tflite` network, `.onnx` trees or network, CatBoost's JSON, or what XGBoost's or LightGBM's "
        "`save_model` or `skops.io.dump` wrote. Or give `files` or `model`.",
    )
    model: Any = Field(None, description="From Python only: a fitted estimator or a booster. Or give `file`.")
    nodes: int | None = Field(
        None, ge=1, le=MAX_NODES, description="How many nodes the trees are dealt to, in turn. Default: one a tree."
    )
    files: tuple[InputFile, ...] | None = Field(
        None, min_length=1, max_length=256, description="In place of `file`: one network for each node."
    )
    copies: int | None = Field(
        None, ge=1, le=MAX_NODES, description="On how many nodes each network runs. Default: one."
    )

    @classmethod
    def variant(cls, given: dict[str, Any], folder: Path) -> type[Self]:
        """The family that recognises the model. Of several, the one that is surest."""
        source = given.get("model")
        if isinstance(file := given.get("file"), str | PurePath):
            source = folder / Path(file).expanduser()
        return max(cls.__subclasses__(), key=lambda family: family.claim(given, source), default=cls)

    @classmethod
    @abstractmethod
    def claim(cls, given: dict[str, Any], source: Any) -> int:
        """How sure the family is that these keys, with this path or estimator, are its own: 0, 1 or 2."""

    @classmethod
    @abstractmethod
    def copied(cls, estimator: Any) -> Any:
        """The family's own form of a fitted estimator, which later changes to that estimator leave alone."""

    @field_validator("model")
    @classmethod
    def _copy_the_model(cls, given: Any) -> Any:
        if isinstance(given, str | PurePath):
            raise InputError("takes a fitted estimator, from Python; the path of a saved model goes under `file`")
        return None if given is None else cls.copied(given)

    @field_serializer("model", when_used="json-unless-none")
    def _described(self, model: Any) -> str:
        return repr(model)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.file, self.files, self.model)) != 1:
            raise InputError("needs either `file`, `files` or, from Python, `model`, and only one of them")
        return self

    @property
    def source_key(self) -> str:
        """The key that gives the model."""
        return "file" if self.file else "files" if self.files else "model"

    @property
    def is_random(self) -> bool:
        return False

    @property
    def assumptions(self) -> list[Message]:
        return [Message.of("assumption.unseen_rows")]
