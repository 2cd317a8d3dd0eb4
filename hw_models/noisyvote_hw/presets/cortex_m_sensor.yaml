description: A battery sensor node, with a 64 MHz Cortex-M, 64 KiB of RAM and a 1 Mb/s radio that loses some packets.

values:
  memory: {inputs: fixed}
  format: {kind: fixed, bits: 16}
  processor:
    {start_cycles: 425, branch_cycles: 115, leaf_cycles: 100, parity_cycles: 15, secded_cycles: 160, tmr_cycles: 100,
     mac_cycles: 75, input_cycles: 195, words: 6000, features: 1024, value_bits: 32}
  timing:
    clock_hz: 6.4e+7
    compute: {kind: constant, mean_s: 0}
    link: {kind: constant, mean_s: 1.5e-4}
  energy: {cycle_j: 1.56e-10, link_j_per_bit: 2.13e-8, idle_w: 6.0e-6}
  channels:
    - {kind: erasure, rate: 0.01}

sources:
  format.bits: "Illustrative: a two-byte payload."
  processor.start_cycles: &counted "Illustrative: the exported C's instructions under QEMU, taken at 1.5 cycles each."
  processor.branch_cycles: *counted
  processor.leaf_cycles: *counted
  processor.parity_cycles: *counted
  processor.secded_cycles: *counted
  processor.tmr_cycles: *counted
  processor.mac_cycles: >-
    Illustrative: the same for dense layers of 64 inputs, with what the codes add beyond their cycles for trees.
    Narrow and depthwise layers take more: nearly twice as many in a perceptron with 4 inputs and 8 units.
  processor.input_cycles: *counted
  processor.words: "Illustrative: 48 kB of the RAM at up to 8 bytes a word, with the intact copy in flash."
  processor.features: &reported What the firmware reports to `noisyvote device check qemu`.
  processor.value_bits: *reported
  timing.clock_hz: "Illustrative: a usual clock for a radio microcontroller."
  timing.compute.mean_s: "Illustrative: the node spends no time beside its walk."
  timing.link.mean_s: "Illustrative: a packet of 150 bits at 1 Mb/s."
  energy.cycle_j: "Illustrative: 10 mW at 64 MHz."
  energy.link_j_per_bit: >-
    Nordic Semiconductor's nRF52832 Product Specification v1.1, "Power and clock management", gives 7.1 mA at 3 V to
    send at 0 dBm and 1 Mb/s; this counts the word's own bits, and no header or radio start-up.
  energy.idle_w: "Illustrative: 2 µA asleep at 3 V."
  channels.erasure.rate: "Illustrative: one packet in a hundred is lost, and none is sent again."
