"""A device under a beam or at low voltage: recording what happens to it, and emulating that.

Under `on_mismatch: record` the device's own outputs are scored. A read-back repairs the memory as a scrub does, so the
scores are those of the beam's rate and not of the field. A recorded run has no closed form, `trace` or `predictions`.

| What happens | What follows |
|---|---|
| A read-back is due, the trial ends, or the run itself upsets or scrubs a node | The host reads all images, and logs
  and rewrites each word that changed |
| A bit stays wrong after two rewrites | It is logged as stuck, and is no part of the rate |
| Outputs are wrong, and no upset explains them | An `unexplained` event is logged, and the nodes are loaded again |
| The device restarts, or gives no good reply in four tries | A `restart` or a `hang` is logged. Its words count as lost
  and detected until a read-back revives it |

| An upset's outcome | Meaning, at its node's output |
|---|---|
| `silent` | It changed an output, with no flag |
| `detected` | It made the node flag an error, and changed no output silently |
| `corrected` | The code corrects it |
| `masked` | It changed no output before its repair |
| `unused` | It lies in bits that the model does not use, which are no part of the rate |
"""
