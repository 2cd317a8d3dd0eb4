"""Combiners in integer arithmetic. This is the reference for the exported C and Verilog, which equal it bit for bit.

With `memory`, a combiner that can be exported runs in this arithmetic for all of its figures. The error budget counts
its rounding under quantisation. `fixed_point: true` also sets it against floating point on the same words.

| Step | Arithmetic |
|---|---|
| Sample | Each word is divided by one power of two for all nodes, rounded with halves up, and saturated to
  `input_bits`. The samples span all that a node can send, and six deviations of the links' noise |
| Weighted sum | Σ weight × sample in 64 bits, which cannot overflow. Weights in small whole ratios stay exact, so ties
  stay ties |
| `majority` | It counts the samples' signs, or each node's largest |
| `median`, `trimmed_mean` | The mean of the samples that are kept, with log₂(nodes) more bits |
| Class | The score's sign, or the first largest score |
| Prediction | An integer multiplication and addition, rounded to float32. The shift that rounded weights would cause is
  taken out of the constant. A link function is a polynomial in integers, within 1e-7 of the true one |

The simulator holds a changed word's deviation in float32, so it rounds a change that is more than 24 bits wide.
"""
