"""Combiners: the rules that turn the received words into one decision or prediction.

A word is missing when its node is down or flags an error, its link loses it, or it misses the deadline. With no word at
all the inference is `unanswered`, and counts as a wrong decision or as a prediction of the training mean.

| Combiner | In place of a missing word |
|---|---|
| Linear, for classification | 0, so the node abstains |
| Linear, on nodes that each estimate a regression's target | The mean of the words that arrived, weighted by the size
  of their weights |
| Linear, on nodes that add up to it, as in boosting | That node's mean on the training rows |
| `median`, `trimmed_mean`, `majority` | Nothing. They use the words that arrived |
| `lmmse`, `guarded`, `oracle` | What the other words predict for it |

With K > 2 classes, a combiner scores each class from that class's words by one rule, and the largest score decides.
Noise, flips, digital links and plug-ins draw for each word. Crashes, erasures, bursts, fades, drift and delays take a
node's K words at once, and a lost word takes the others with it. The false negative and false positive rates are
refused.

| Combiner | With K classes |
|---|---|
| `reweighted`, and `joint` gains | They minimise the union bound on the mismatch |
| `majority` | A node votes for the class of its largest word, or for all that tie |
| `lmmse` | It estimates the leads of one class over another, with one set of weights |
| `guarded` | It judges a node by all its words together |
| A plug-in | `combine` is called for each class, and returns that class's score |
"""

from noisyvote.combiners.base import Combiner, FittedCombiner
from noisyvote.combiners.evidence import Evidence
from noisyvote.combiners.rule import LinearRule, Rule
