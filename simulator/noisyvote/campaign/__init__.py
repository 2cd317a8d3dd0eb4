"""Running all trials at all points of a sweep, in parallel and resumably.

Work is stored as it finishes, so after Ctrl-C, a kill or a failure the same command resumes. `noisyvote report` shows
what a stopped run has so far. Nothing is deleted from the store, so going back to an earlier scenario simulates
nothing.

| What you change | What runs | The folder's earlier files |
|---|---|---|
| `run.trials`, upwards | The new trials | Are brought up to date |
| `run` to `inject`, or back | What the folder lacks | Are brought up to date, and hold both |
| The sweep's values | The new points | Move to `earlier/N` |
| Requirements, prices, or fewer trials | Nothing, unless a requirement needs more paired runs or an injection | Move to
  `earlier/N` |
| Another key, or a data, model or plug-in file | The points that it affects | Move to `earlier/N` |
| The version of noisyvote, NumPy, SciPy, scikit-learn or Numba | Everything | Move to `earlier/N` |

The same scenario and seed give the same results on one installation, for any number of workers and after any
interruption. Another processor or library version may differ in the last digits or, where that tips a split of a tree,
within the intervals.

`check --time` trains up to three points and times the beginning of a trial. Its estimate leaves out compiling, devices,
injection into the logic and the report. The analysis holds all trials of one point in memory, so beyond 10,000 trials
prefer longer ones. Where neither the installation nor the home folder can be written, set `NUMBA_CACHE_DIR` to a
writable folder to keep the compiled kernels.
"""
