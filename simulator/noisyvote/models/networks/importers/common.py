"""What the readers of TFLite and ONNX files share: padding and the wording of refusals."""

from noisyvote.models.networks.network import Quantisation
from noisyvote_hw.errors import InputError

# The int8 kernels of these operators assume the quantisation of their output.
FIXED_OUTPUTS = {
    "softmax": Quantisation(1 / 256, -128),
    "logistic": Quantisation(1 / 256, -128),
    "tanh": Quantisation(1 / 128, 0),
}


def refuse_unknown(operators: set[str]) -> None:
    """Refuse a model that uses any of these operators, which no reader knows."""
    if operators:
        names = ", ".join(name[:80] for name in sorted(operators)[:8])
        remedy = "build the model from dense, convolution, add, pooling, reshape and activation layers"
        raise InputError(f"it uses operators that are not supported: {names}; {remedy}")


def check_ends(inputs: int, outputs: int = 1) -> None:
    """Refuse a model that has not exactly one input and one output."""
    for count, what in ((inputs, "input"), (outputs, "output")):
        if count != 1:
            raise InputError(f"it has {count} {what}s; export a model with one {what}")


def output_length(inputs: int, extent: int, stride: int, dilation: int, padding: int) -> int:
    """The positions of a window along one axis. `padding` is that of both ends together."""
    return (inputs + padding - (extent - 1) * dilation - 1) // stride + 1


def same_padding(inputs: int, extent: int, stride: int, dilation: int) -> int:
    """The padding of both ends together that gives an output for every `stride` inputs."""
    return max((inputs - 1) // stride * stride + (extent - 1) * dilation + 1 - inputs, 0)
