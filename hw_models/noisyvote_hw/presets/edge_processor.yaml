description: A Linux board like the Raspberry Pi 4, which sends float32 words over a local network and sometimes lags.

values:
  memory: {bits: 32, inputs: rank}
  format: {kind: float, exponent_bits: 8, mantissa_bits: 23}
  processor:
    {branch_cycles: 15, leaf_cycles: 5, mac_cycles: 4, parity_cycles: 4, secded_cycles: 25, tmr_cycles: 6,
     words: 134217728}
  timing:
    clock_hz: 1.5e+9
    compute: {kind: lognormal, mean_s: 2.0e-5, sigma: 1}
    link: {kind: lognormal, mean_s: 2.0e-4, sigma: 0.5}
  energy: {compute_j: 2.0e-5, cycle_j: 6.7e-10, link_j_per_bit: 1.0e-8, idle_w: 3.06}

sources:
  memory.bits: "Illustrative: thresholds and leaves in 32-bit integers."
  format.exponent_bits: The exponent of a float32, as `numpy.finfo("float32").nexp` gives it.
  format.mantissa_bits: The mantissa of a float32, as `numpy.finfo("float32").nmant` gives it.
  processor.branch_cycles: "Illustrative: two dependent loads from the cache, and a branch that is hard to predict."
  processor.leaf_cycles: "Illustrative: a load and an addition."
  processor.mac_cycles: "Illustrative: unpacking a weight and multiplying by it, with no vector instructions."
  processor.parity_cycles: "Illustrative: one count of a word's ones."
  processor.secded_cycles: "Illustrative: seven counts of a word's ones."
  processor.tmr_cycles: "Illustrative: two more loads and a vote."
  processor.words: "Illustrative: 1 GiB, at 8 bytes a word."
  timing.clock_hz: "Illustrative: one core at 1.5 GHz."
  timing.compute.mean_s: "Illustrative: the time for the operating system to wake a process."
  timing.compute.sigma: "Illustrative: one inference in a hundred takes over six times the mean."
  timing.link.mean_s: "Illustrative: one datagram through a switch and two network stacks."
  timing.link.sigma: "Illustrative: one datagram in a hundred takes over 2.8 times the mean."
  energy.compute_j: "Illustrative: 1 W above idle for 20 µs."
  energy.cycle_j: "Illustrative: 1 W above idle at 1.5 GHz."
  energy.link_j_per_bit: "Illustrative: 1 W at 100 Mb/s."
  energy.idle_w: >-
    The Raspberry Pi documentation, "Power Supply", gives 0.6 A from a 5.1 V supply for an idle Raspberry Pi 4B with
    Ethernet, a monitor, a keyboard and a mouse.
