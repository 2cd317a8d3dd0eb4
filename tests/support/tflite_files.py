"""Writing small TFLite files, and running them in TensorFlow Lite Micro."""

import math

import flatbuffers
import numpy as np
import pytest
import tflite

SAME, VALID = 0, 1
_SPREAD = 40  # the standard deviation of an int8 tensor that the scales aim at, in steps


class ModelWriter:
    """Collects tensors and operations. The first tensor is the input, and the last operation gives the output."""

    def __init__(self):
        self.tensors = []
        self.operations = []

    def tensor(self, shape, kind="float32", scales=(), zero_points=(), axis=0, values=None):
        scales, zero_points = np.array(scales, np.float32, ndmin=1), np.array(zero_points, np.int64, ndmin=1)
        content = b"" if values is None else np.asarray(values).astype(kind).tobytes()
        shape = tuple(map(int, shape))
        self.tensors.append(
            {
                "shape": shape,
                "kind": kind,
                "scales": scales,
                "zero_points": zero_points,
                "axis": axis,
                "content": content,
            }
        )
        return len(self.tensors) - 1

    def constant(self, values, kind="float32", **quantisation):
        return self.tensor(np.shape(values), kind, values=values, **quantisation)

    def operation(self, name, inputs, output, options=None, **fields):
        """Add an operation. `options` names a table of the schema without "Options", and `fields` fill it."""
        self.operations.append((name, inputs, output, options, fields))
        return output

    def content(self, inputs=(0,), outputs=None):
        builder = flatbuffers.Builder(1024)

        def table(kind, /, **fields):
            getattr(tflite, f"{kind}Start")(builder)
            for field, value in fields.items():
                getattr(tflite, f"{kind}Add{field}")(builder, value)
            return getattr(tflite, f"{kind}End")(builder)

        def tables(offsets):
            builder.StartVector(4, len(offsets), 4)
            for offset in reversed(offsets):
                builder.PrependUOffsetTRelative(offset)
            return builder.EndVector()

        def integers(values):
            return builder.CreateNumpyVector(np.array(values, np.int32))

        buffers, tensors, codes, operators = [table("Buffer")], [], [], []
        for own in self.tensors:
            fields = {"Shape": integers(own["shape"]), "Type": getattr(tflite.TensorType, own["kind"].upper())}
            if own["content"]:
                builder.Prep(16, len(own["content"]))
                buffers.append(table("Buffer", Data=builder.CreateByteVector(own["content"])))
                fields["Buffer"] = len(buffers) - 1
            if len(own["scales"]):
                scales, zero_points = map(builder.CreateNumpyVector, (own["scales"], own["zero_points"]))
                fields["Quantization"] = table(
                    "QuantizationParameters", Scale=scales, ZeroPoint=zero_points, QuantizedDimension=own["axis"]
                )
            tensors.append(table("Tensor", **fields))
        for name, operands, output, options, given in self.operations:
            code = getattr(tflite.BuiltinOperator, name, tflite.BuiltinOperator.CUSTOM)
            custom = {"CustomCode": builder.CreateString(name)} if code == tflite.BuiltinOperator.CUSTOM else {}
            codes.append(table("OperatorCode", BuiltinCode=code, DeprecatedBuiltinCode=min(code, 127), **custom))
            fields = {"OpcodeIndex": len(codes) - 1, "Inputs": integers(operands), "Outputs": integers([output])}
            if options:
                fields["BuiltinOptionsType"] = getattr(tflite.BuiltinOptions, f"{options}Options")
                fields["BuiltinOptions"] = table(f"{options}Options", **given)
            operators.append(table("Operator", **fields))
        ends = {"Inputs": integers(inputs), "Outputs": integers(outputs or [self.operations[-1][2]])}
        graph = table("SubGraph", Tensors=tables(tensors), Operators=tables(operators), **ends)
        model = table(
            "Model", Version=3, OperatorCodes=tables(codes), Subgraphs=tables([graph]), Buffers=tables(buffers)
        )
        builder.Finish(model, b"TFL3")
        return bytes(builder.Output())


class _RandomModel(ModelWriter):
    """Each method adds one random operation on a tensor, and returns its output."""

    def __init__(self, rng, is_int8):
        super().__init__()
        self.rng, self.is_int8 = rng, is_int8

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def shape(self, tensor):
        return self.tensors[tensor]["shape"]

    def scale(self, tensor):
        return float(self.tensors[tensor]["scales"][0]) if self.is_int8 else 1.0

    def computed(self, shape, scale=None, zero_point=None):
        if not self.is_int8:
            return self.tensor(shape)
        zero_point = self.rng.integers(-50, 30) if zero_point is None else zero_point
        return self.tensor(shape, "int8", scale or self.rng.uniform(0.015, 0.06), zero_point)

    def scaled_like(self, given, shape):
        own = self.tensors[given]
        return self.tensor(shape, own["kind"], own["scales"], own["zero_points"])

    def fused(self):
        return {"FusedActivationFunction": self.pick(0, 0, 0, 0, 1, 1, 2, 3)}

    def parameters(self, given, output, shape, axis, may_lack_biases=False):
        """Weights and biases with which the output fills much of its range."""
        channels = shape[axis]
        taps = math.prod(shape) // channels
        if not self.is_int8:
            weights = self.constant(self.rng.normal(size=shape) / math.sqrt(taps))
            biases = self.constant(self.rng.normal(0, 0.3, channels))
        else:
            count = self.pick(1, channels)
            typical = self.scale(output) / self.scale(given) / (73 * math.sqrt(taps))  # 73 is the weights' spread
            scales, zeros = typical * self.rng.uniform(0.6, 1.4, count), np.zeros(count)
            weights = self.constant(
                self.rng.integers(-127, 128, shape), "int8", scales=scales, zero_points=zeros, axis=axis
            )
            values = self.rng.normal(0.2, 0.3, channels) * _SPREAD * 73 * math.sqrt(taps)
            biases = self.constant(values, "int32", scales=scales * self.scale(given), zero_points=zeros)
        return [given, weights, -1 if may_lack_biases and self.rng.random() < 0.2 else biases]

    def window(self, given, may_dilate):
        """A window's extents, the output's height and width, and the options that say so."""
        padding = self.pick(SAME, SAME, VALID)
        extents, lengths, options = [], [], {"Padding": padding}
        for axis, length in zip("HW", self.shape(given)[1:3], strict=True):
            extent, stride = self.pick(1, 2, 3, 3, 4), self.pick(1, 1, 1, 2, 3)
            dilation = self.pick(1, 1, 2, 3) if may_dilate else 1
            if (extent - 1) * dilation >= length and (padding == VALID or dilation > 1):
                extent, dilation = min(extent, length), 1
            reach = 0 if padding == SAME else (extent - 1) * dilation
            extents.append(extent)
            lengths.append(math.ceil((length - reach) / stride))
            options |= {f"Stride{axis}": stride} | ({f"Dilation{axis}Factor": dilation} if may_dilate else {})
        return extents, lengths, options | self.fused()

    def convolution(self, given):
        extents, lengths, options = self.window(given, may_dilate=True)
        channels = self.pick(1, 2, 3, 5, 8)
        output = self.computed((1, *lengths, channels))
        operands = self.parameters(given, output, (channels, *extents, self.shape(given)[3]), 0)
        return self.operation("CONV_2D", operands, output, "Conv2D", **options)

    def depthwise(self, given):
        extents, lengths, options = self.window(given, may_dilate=True)
        multiplier = self.pick(1, 1, 2, 3)
        channels = multiplier * self.shape(given)[3]
        output = self.computed((1, *lengths, channels))
        operands = self.parameters(given, output, (1, *extents, channels), 3)
        return self.operation(
            "DEPTHWISE_CONV_2D", operands, output, "DepthwiseConv2D", DepthMultiplier=multiplier, **options
        )

    def pool(self, given):
        (height, width), lengths, options = self.window(given, may_dilate=False)
        output = self.scaled_like(given, (1, *lengths, self.shape(given)[3]))
        name = self.pick("AVERAGE_POOL_2D", "MAX_POOL_2D")
        return self.operation(name, [given], output, "Pool2D", FilterHeight=height, FilterWidth=width, **options)

    def skip(self, given):
        """Add a tensor to a layer's output on it."""
        shape = self.shape(given)
        if len(shape) == 2:
            branch = self.dense(given, shape[1])
        else:
            branch = self.computed(shape)
            operands = self.parameters(given, branch, (shape[3], 3, 3, shape[3]), 0)
            self.operation("CONV_2D", operands, branch, "Conv2D", StrideH=1, StrideW=1, **self.fused())
        output = self.computed(shape, math.hypot(self.scale(given), self.scale(branch)) * self.rng.uniform(0.8, 1.2))
        return self.operation("ADD", self.pick([given, branch], [branch, given]), output, "Add", **self.fused())

    def dense(self, given, units=None):
        units = units or self.pick(1, 2, 3, 7, 10, 17)
        output = self.computed((1, units))
        operands = self.parameters(given, output, (units, math.prod(self.shape(given))), 0, may_lack_biases=True)
        return self.operation("FULLY_CONNECTED", operands, output, "FullyConnected", **self.fused())

    def activation(self, given):
        name, shape = self.pick("RELU", "RELU6", "LOGISTIC", "TANH"), self.shape(given)
        if name == "RELU6":
            return self.operation(name, [given], self.scaled_like(given, shape))
        relu = self.scale(given) * self.rng.uniform(0.5, 1.5), self.pick(-128, -60)
        quantisation = {"RELU": relu, "LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0)}[name]
        return self.operation(name, [given], self.computed(shape, *quantisation))

    def flatten(self, given):
        shape = 1, math.prod(self.shape(given))
        return self.operation("RESHAPE", [given, self.constant(shape, "int32")], self.scaled_like(given, shape))

    def mean(self, given):
        output = self.computed((1, self.shape(given)[3]))
        return self.operation("MEAN", [given, self.constant([1, 2], "int32")], output, "Reducer")

    def softmax(self, given):
        output = self.computed(self.shape(given), 1 / 256, -128)
        return self.operation("SOFTMAX", [given], output, "Softmax", Beta=self.pick(1.0, 1.0, 0.5, 1.7))

    def build(self):
        if self.rng.random() < 0.25:
            last = self.computed((1, self.rng.integers(1, 40)))
        else:
            last = self.computed((1, self.pick(1, 5, 6, 9), self.rng.integers(4, 11), self.pick(1, 2, 3)))
            last = self.pick(self.convolution, self.depthwise)(last)
            for _ in range(self.rng.integers(4)):
                last = self.pick(self.convolution, self.depthwise, self.pool, self.pool, self.skip, self.activation)(
                    last
                )
            if self.rng.random() < 0.25:
                return self.content()
            last = self.pick(self.flatten, self.flatten if self.is_int8 else self.mean)(last)
        last = self.dense(last)
        for _ in range(self.rng.integers(3)):
            last = self.pick(self.dense, self.skip, self.activation)(last)
        if self.shape(last)[1] > 1 and self.rng.random() < 0.4:
            self.softmax(last)
        return self.content()


def random_int8_model(rng):
    """The bytes of a small random model whose input and output are int8."""
    return _RandomModel(rng, is_int8=True).build()


def random_float_model(rng):
    """The bytes of a small random model in float32."""
    return _RandomModel(rng, is_int8=False).build()


def micro_outputs(content, rows):
    """TensorFlow Lite Micro's outputs, (rows, outputs), for rows in the type of the model's input."""
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    interpreter = runtime.Interpreter.from_bytes(content, arena_size=2**21)
    details = interpreter.get_input_details(0)
    outputs = []
    for row in rows:
        interpreter.set_input(np.asarray(row).astype(details["dtype"]).reshape(details["shape"]), 0)
        interpreter.invoke()
        outputs.append(interpreter.get_output(0).ravel().copy())
    return np.array(outputs)
