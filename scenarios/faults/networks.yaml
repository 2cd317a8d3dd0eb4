description: >-
  One protected network, three networks or nine small ones, when bits flip and when nodes die? One under TMR takes about
  the memory of three, or of nine, without protection. The other three designs show what more or less memory does.

seed: 1
data: {name: digits}
ensemble: {kind: network}
memory: {scrub_every_s: 0.1}
combiners: [native, median]
run: {trials: 8, inferences: 1000, paired_inferences: 0}

sweep:
  ensemble:
    one: {kind: network, size: 1, hidden: [35], epochs: 20}
    three: {kind: network, size: 3, hidden: [35], epochs: 20}
    nine: {kind: network, size: 9, hidden: [11], epochs: 20}
  memory.protection: [none, tmr]
  faults:
    none: []
    few flips: [{kind: upset, rate_per_bit_s: 0.02}]
    many flips: [{kind: upset, rate_per_bit_s: 0.2}]
    deaths: [{kind: crash, mean_up_s: 0.09, mean_down_s: 0.01}]
