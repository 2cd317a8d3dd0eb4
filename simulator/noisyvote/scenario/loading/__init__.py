"""Turning a YAML file or a dict into validated scenarios, with presets, overrides and the sweep applied.

### YAML

- `1e-6` and `1_000_000` are numbers, `010` is ten, and `off`, `no` and `yes` are text. Quote a label that looks like a
  number, or `1.50` becomes `1.5`.
- An unknown key, a key given twice and a decimal comma are refused. Anchors and `<<` work, and tags do not.
- A bare name stands for `{kind: name}`. `null` switches a section off, or gives it its defaults.
- A file's path is relative to the scenario's own file.
- A rate or level of a fault or channel is one number, or a list with one for each of its `nodes`, in their order.

### Paths and overrides

A path joins keys with dots, as in `memory.bits`. An item of `faults`, `channels`, `devices`, `sites` or `combiners` is
named by its `label`, which defaults to its kind and must be unique in its list. Any list also takes an index from 0, as
in `requirements.0.at_most`. The value of `--set` is YAML.

| `--set` | Effect |
|---|---|
| `run.trials=5` | As if it were written in the file |
| `channels.awgn.snr_db=3`, where that is swept | Holds it at 3, and drops it from the sweep |
| `'faults=two down'` | Holds a sweep of named values at that one |
| `gains.budget=5`, where all of `gains` is swept | Sets it in each swept value |
| `'sweep.seed=[1, 2, 3]'` | Adds a path to the sweep, or replaces its values |
| `sweep=null` | Removes the sweep |

### Merging with a preset

The scenario's own keys override the preset's. Mappings are merged by key, and list items by label. `null`, an empty
list or another `kind` replaces the preset's value. `sweep` and `--set` can address keys that only the preset has.

### Limits

Every point of a sweep is checked before any work starts. A scenario is also refused if its estimated memory is more
than the machine or its container has, unless it runs on Dask.

| What | At most |
|---|---|
| A scenario's file | 32 MB |
| Values, with aliases expanded | 2,000,000 |
| Nesting | 24 levels |
| Nodes | 4,096 |
| Rows × nodes | 500,000,000 |
| Items in `faults`, `channels`, `devices`, `combiners` or `requirements` | 256 |
| Points of a sweep | 10,000 |
"""
