"""The digital link: a code, a modulation, and the bit errors that follow from each word's gain and fade.

With the gain g and the fade a, each sent bit has γ = g²a² × Eb/N₀ × the code's rate. All of a word's bits meet one
fade, which must be equalised. Bits are scrambled, so errors do not depend on the word. A link sends the same energy for
any word, so `gains.constraint: gain` is what limits its power.

| `modulation` | Bit error rate |
|---|---|
| `bpsk`, `qpsk` | Q(√(2γ)) |
| `qam16` | (3Q(d) + 2Q(3d) - Q(5d)) / 4, with d = √(4γ/5) |

| `code` | Bits sent for 1, 4, 8 and 16 | The receiver |
|---|---|---|
| `none` | 1, 4, 8, 16 | Takes the word as it comes |
| `parity` | 2, 5, 9, 17 | Drops a word with an odd number of errors |
| `hamming` | 3, 7, 12, 21 | Corrects one error. With more it miscorrects, or drops the word if the syndrome names no
  bit |

A fade's `estimation_error` ε turns an SNR γ on a Rayleigh link into (1 - ε)γ / (1 + εγ) for one symbol. The error holds
for the whole block, so a word's bits tend to fail together. It is refused with 16-QAM. Where several bits or classes
share it, there is no closed form and no importance sampling.
"""
