"""Simulating one trial of a design: the SimPy engine, the receiver, the scoring, and the closed forms beside them.

Each trial splits the rows, trains the ensemble, allocates links, bits and gains, fits the combiners, and then
simulates. Inference i runs on evaluation row i mod rows, with fresh noise, along this path:

    memory → model → format → faults → gain → channels → ÷ gain → deadline → combiners

Gains and combiners know the format and the links, but not the faults, unless they `calibrate`. Each random draw is a
function of the seed, the trial, the node, the effect's label and the sample's index. So combiners and points of a sweep
see the same draws, and adding a fault disturbs nothing else. The Gaussian tail ends at 7.54σ, so plain sampling cannot
give a single word a rate below about 1e-13.

Time is in whole nanoseconds. The combiner decides when all words are in, or at the deadline. With no deadline it is
taken to know which words are lost.

A mission is cut into equal slots of at most `run.inferences`, and each trial simulates one, so its cost does not depend
on the mission's length. Crashes, drift and upsets are drawn as they would be at that age. A guard and a plug-in's state
start afresh, and a pilot runs at age 0. All nodes scrub together, at a random phase in each trial.
"""
