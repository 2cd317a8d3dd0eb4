"""Where the work runs: in this process, in a pool of processes, or on a Dask cluster.

A run starts in one process, and moves to all cores once that would save time. No more workers start than memory allows.
Workers share out trials and points. They also share one long trial, unless an inference depends on earlier ones, as
with crashes, upsets, bursts, queues, `guarded`, devices and plug-ins; for those, ask for more trials. A worker that
dies is replaced, and three deaths with no work finished in between end the run with status 3.

For `--dask`, install the extra `dask` on every machine, with the same versions of Python, NumPy, SciPy, scikit-learn
and Numba. A Dask cluster runs any code that it is sent, so keep it on a network that you trust.

    dask scheduler --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 &
    dask worker tcp://127.0.0.1:8786 --nworkers 4 --nthreads 1 --host 127.0.0.1 &
    noisyvote run quickstart --dask tcp://127.0.0.1:8786

- Data, models and plug-in files travel with the work. Installed plug-ins, and the emulators' tools, must be on the
  workers. `serial` devices are refused.
- Workers may join and leave. A run that has lost them all waits for more.
- A scheduler that does not answer in 3 s, or has no worker after 60 s, ends the run with status 3.
"""
