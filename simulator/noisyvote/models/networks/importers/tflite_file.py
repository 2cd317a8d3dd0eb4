"""Opening a TFLite flatbuffer as plain tensors and operations."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from noisyvote.datasets.tables.files import import_extra
from noisyvote.models.files import damaged
from noisyvote.models.networks.importers.common import check_ends
from noisyvote.models.networks.network import MAX_LAYERS, Quantisation, check_size
from noisyvote_hw.base import Floats, Ints
from noisyvote_hw.errors import InputError

QUANTISE_FULLY = "convert the model to float32, or to int8 throughout with `TFLITE_BUILTINS_INT8`"

_MAX_OPERATIONS = 8 * MAX_LAYERS  # reshaping takes several operations, and no layer
_MAX_RANK = 8
_MAX_OPERANDS = 8
_STORED_AS = {"float32": "<f4", "int8": "i1", "int32": "<i4"}


@dataclass(frozen=True, eq=False)
class Tensor:
    index: int
    type: str  # such as "int8"
    shape: tuple[int, ...]
    scales: np.ndarray
    zero_points: Ints
    scaled_axis: int  # along which there is a scale for each channel
    content: np.ndarray  # the bytes of a constant

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def quantisation(self) -> Quantisation | None:
        """That of a tensor which is computed, or None if it is in floating point."""
        if self.type == "float32":
            return None
        if self.type != "int8":
            raise InputError(f"it computes in {self.type}; {QUANTISE_FULLY}, its input and output too")
        if len(self.scales) != 1 or len(self.zero_points) != 1:
            raise InputError(f"an int8 tensor has {len(self.scales)} scales, and needs one; {QUANTISE_FULLY}")
        return Quantisation(float(self.scales[0]), int(self.zero_points[0]))

    def values(self, due_type: str) -> Floats:
        """The numbers of a constant, which must be stored as `due_type`."""
        if self.type != due_type:
            cause = f"it has {self.type} constants where {due_type} is needed, as a hybrid or narrower model does"
            raise InputError(f"{cause}; {QUANTISE_FULLY}")
        check_size(weights=self.size)
        stored_as = np.dtype(_STORED_AS[due_type])
        if not len(self.content):
            raise InputError("its weights or axes are computed; export a model in which they are constants")
        if len(self.content) != self.size * stored_as.itemsize:
            raise damaged("a constant does not fit its shape")
        return np.frombuffer(self.content.tobytes(), stored_as).astype(np.float64).reshape(self.shape)


@dataclass(frozen=True, eq=False)
class Operation:
    name: str  # such as "CONV_2D"
    inputs: tuple[int, ...]  # the tensors' indices, with -1 for one that is left out
    outputs: tuple[int, ...]
    options: Any  # of the class in the package tflite that the file names, or None


class TfliteFile:
    """The first graph of a file. A tensor is read when it is asked for, so a false count of them costs nothing."""

    def __init__(self, content: bytes) -> None:
        if content[4:8] != b"TFL3":
            raise InputError("it is not a TFLite file; write it with TensorFlow Lite's or LiteRT's converter")
        self._schema = import_extra("tflite", extra="networks")
        self._content = content
        self._model = self._schema.Model.GetRootAs(content, 0)
        self._graph = self._model.Subgraphs(_within(0, self._model.SubgraphsLength()))
        self._names = {
            kind: {code: name for name, code in vars(getattr(self._schema, kind)).items() if isinstance(code, int)}
            for kind in ("BuiltinOperator", "BuiltinOptions", "TensorType")
        }
        check_ends(self._graph.InputsLength(), self._graph.OutputsLength())
        self.input = self.tensor(self._graph.Inputs(0))
        self.output = self.tensor(self._graph.Outputs(0))
        if (count := self._graph.OperatorsLength()) > _MAX_OPERATIONS:
            raise InputError(
                f"it has {count:,} operations, past the limit of {_MAX_OPERATIONS:,}; use a smaller network"
            )
        self.operations = [self._operation(self._graph.Operators(at)) for at in range(count)]

    def tensor(self, index: int) -> Tensor:
        stored = self._graph.Tensors(_within(index, self._graph.TensorsLength()))
        if stored.Sparsity() is not None:
            raise InputError("it has sparse tensors; convert the model without `EXPERIMENTAL_SPARSITY`")
        shape = _vector(stored.ShapeAsNumpy())
        if len(shape) > _MAX_RANK or np.any(shape < 1):
            raise InputError("a tensor is empty, or has no fixed shape; export the model with an input of fixed shape")
        scaling = stored.Quantization()
        return Tensor(
            index=index,
            type=self._name("TensorType", stored.Type()).lower(),
            shape=tuple(shape.tolist()),
            scales=_vector(scaling and scaling.ScaleAsNumpy()),
            zero_points=_vector(scaling and scaling.ZeroPointAsNumpy()),
            scaled_axis=scaling.QuantizedDimension() if scaling else 0,
            content=self._buffer(stored.Buffer()),
        )

    def _buffer(self, index: int) -> np.ndarray:
        stored = self._model.Buffers(_within(index, self._model.BuffersLength()))
        if stored.Offset() > 1:  # it lies after the flatbuffer
            return np.frombuffer(self._content, np.uint8, stored.Size(), stored.Offset())
        return _vector(stored.DataAsNumpy())

    def _operation(self, stored: Any) -> Operation:
        code = self._model.OperatorCodes(_within(stored.OpcodeIndex(), self._model.OperatorCodesLength()))
        name = self._name("BuiltinOperator", max(code.BuiltinCode(), code.DeprecatedBuiltinCode()))
        if name == "CUSTOM":
            name = f"CUSTOM {(code.CustomCode() or b'')[:60].decode(errors='replace')!r}"
        options, table = None, stored.BuiltinOptions()
        kind = getattr(self._schema, self._name("BuiltinOptions", stored.BuiltinOptionsType()), None)
        if kind is not None and table is not None:
            options = kind()
            options.Init(table.Bytes, table.Pos)
        inputs, outputs = (
            tuple(_vector(found)[:_MAX_OPERANDS].tolist())
            for found in (stored.InputsAsNumpy(), stored.OutputsAsNumpy())
        )
        return Operation(name, inputs, outputs, options)

    def _name(self, kind: str, code: int) -> str:
        return self._names[kind].get(code, f"number {code}")


def _within(index: int, length: int) -> int:
    """Check an index, which the flatbuffer would follow unchecked."""
    if not 0 <= index < length:
        raise damaged("it refers to a part that it does not have")
    return index


def _vector(found: Any) -> np.ndarray:
    """A flatbuffer gives 0 for a vector that is left out."""
    return found if isinstance(found, np.ndarray) else np.zeros(0, np.int64)
