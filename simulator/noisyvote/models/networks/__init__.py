"""Neural networks: reading or training them, quantising them, and turning them into programs.

| Source | What is read |
|---|---|
| TFLite, int8 or float32 | Dense layers; convolutions in one or two dimensions, depthwise too; the sum of two tensors;
  average and max pooling; softmax, logistic and tanh; reshapes; the ReLU clamps; a first quantise and a last dequantise
  step. In float32, also the mean over height and width |
| ONNX, from opset 7 | The same, with batch normalisation, transposes, scalers and skl2onnx's tails folded in. Quantised
  files may use QDQ pairs, `QLinearConv`, `QLinearMatMul` and `QLinearAdd` |
| scikit-learn | Perceptrons, alone or behind a standard, min-max, max-abs or robust scaler |

All else is refused: other operators, grouped convolutions, other integer types, a partly quantised file, several
regression outputs, and columns with categories or gaps. A file may have 100 MB, and a network 256 layers, 4 million
weights and 200 million multiplications. Networks cannot be written as Verilog, so `verilator`, the site `rtl` and
`processor.chip` refuse them. So does `on_mismatch: record`.

A classifier's largest output gives the class. A single output that can only lie from 0 to 1, as after a logistic, is
the probability of the second class. Any other must be a score: above 0 for that class, and below 0 for the first.

Runtimes differ on the same int8 file, so noisyvote follows one bit for bit: the reference kernels of TensorFlow Lite
Micro. A quantised ONNX file runs in the same arithmetic, and can differ slightly from onnxruntime. A floating-point
network runs as it is, unless the scenario has `memory`. It is then quantised on up to 4,096 training rows.

| What | How it is quantised |
|---|---|
| Inputs | To 8 bits, in steps of a power of two over the training rows and `data.ranges`. Each feature has its own step
  before a dense layer. A value beyond that range saturates |
| Activations | To 8 bits, over each tensor's range on those rows. So a regressor's result has 256 levels |
| Weights | To `memory.bits`, with the scale of least squared error for each channel |
| Biases | To `memory.bias_bits` |
"""
