"""The linear minimum mean squared error receiver, which weighs each word by its fade.

For each inference, `lmmse` solves (C + N) α = c over the words that arrived, and weighs them by α. C holds the words'
second moments on the training rows, c their moments with the result, and N the links' noise at these gains and fades.
`noisyvote table SCENARIO moments` prints C and c, and `weights.csv` has α for words that all arrive at a fade of 1.
Every other combiner gets each word divided by its fade, and cannot tell which noise that has magnified.

| Task | The result that it estimates | The moments are about |
|---|---|---|
| Regression | The target | The means |
| Classification | The sum of all nodes' words, those switched off included | 0, so that it leans to no class |

On a digital link, N is the variance of the bit errors at that fade. A classifier then adds a tenth to the diagonal of
C, so that it does not rest on the one strongest link. `lmmse` knows the links and not the faults, so it trusts a stuck
word.
"""
