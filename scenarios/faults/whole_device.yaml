description: >-
  The failure rate of a whole FPGA over ten years: its protected memory, the logic of its exported Verilog, and declared
  figures for the rest. It needs Yosys and g++. All the rates are illustrative; put in your own.

seed: 1
data: {name: breast_cancer}
ensemble: {kind: gradient_boosting, size: 8, max_depth: 3, nodes: 2}
memory: {bits: 16, protection: secded, scrub_every_s: 60}

faults:
  - {kind: upset, fit_per_mbit: 500}

sites:
  - {kind: rtl, label: logic, fit_per_mbit: 500, injections: 1000, hardening: duplicated}
  - {kind: declared, label: routing, fit: 100, dangerous: 0.05, diagnostic_coverage: 0.6, nature: transient, source: Illustrative}
  - {kind: declared, label: clock, fit: 4, dangerous: 0.5, diagnostic_coverage: 0.9, source: Illustrative}
  - {kind: declared, label: supply, fit: 10, diagnostic_coverage: 0.99, source: Illustrative}

combiners: [native]
run: {mission_s: 3.156e8, trials: 20, freeze: 0, inferences: 5000}

requirements:
  - {metric: fit_silent, at_most: 3}
