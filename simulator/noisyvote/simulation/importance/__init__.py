"""Setting up importance sampling for one trial: the rows are ranked, and a pilot run adapts the proposals.

The engine draws the hard rows more often, and each effect at a raised strength. It weights each inference by its true
density over the raised one. Gains and combiners are still fitted to the true noise. That gives every rate and mean, but
no percentile, timeline or `trace`. For rates above about 1e-2, plain sampling is quicker.

A fifth of the draws is spread evenly over the rows, 15% goes to those with the narrowest margins, and the rest to where
a pilot run found failures. Each effect is drawn from a mixture in which its true distribution keeps at least 15%.

| Effect | What is raised |
|---|---|
| `erasure`, `burst`, `crash`, `impulsive`, `bit_flip` | The number of events in an inference |
| `fading` | Deep fades on one link or many, and all links weakened alike |
| `digital` | Wrong and lost words, which with two classes are aimed at the decision |
| `upset` | Up to eight more strikes, or two or three that cover one word |
| `awgn` | The noise toward the decision boundary. A regressor's noise is drawn as it is |

It refuses `guarded`, plug-in faults and channels, `measured`, a drift's random walk, a deadline on random delays or on
a queue, two upset faults on one node, and devices. With more than two classes it takes link noise only under linear
combiners and `lmmse`. On digital links the default run is shorter: one trial of 100,000 to 500,000 inferences, or 20 of
8,000 if each trial has its own model.

A way to fail that the mixture misses gives a low figure with a tidy interval. So a figure is *doubtful*, and its
interval is widened to what plain sampling could show, if:

- its effective sample size, (Σt)² / Σt² over its weighted terms, is below 100. From 20 up, the upper limit is only
  multiplied by 100 over that size;
- one or two trials carry it, where trials differ in their model or their age;
- its combiner is a plug-in, and the even share gave each row fewer than 100 draws.

No test rules such a miss out, above all where a failure needs two rare faults at once. An interval that misses tends to
lie low, so repeat with another seed any figure that is within a third of its limit. The age in a mission is not
weighted: ages that no trial met count at their full harm, so a limit of 1e-9 cannot pass under a drift in a long
mission.
"""
