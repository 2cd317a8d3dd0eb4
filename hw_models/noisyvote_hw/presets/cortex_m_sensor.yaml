description: A battery sensor node, with a depth-6 tree on a 64 MHz Cortex-M and a 1 Mb/s radio that loses some packets.

values:
  memory: {bits: 16, inputs: fixed}
  format: {kind: fixed, bits: 16}
  timing:
    compute: {kind: constant, mean_s: 1.0e-5}
    link: {kind: constant, mean_s: 1.5e-4}
  energy: {compute_j: 1.0e-7, link_j_per_bit: 2.13e-8, idle_w: 6.0e-6}
  channels:
    - {kind: erasure, rate: 0.01}

sources:
  memory.bits: "Illustrative: a converter's samples, held in half-words."
  format.bits: "Illustrative: a two-byte payload."
  timing.compute.mean_s: >-
    Illustrative: the firmware runs about 420 instructions for a depth-6 tree under QEMU, taken here at 1.5 cycles each
    and 64 MHz.
  timing.link.mean_s: "Illustrative: a packet of 150 bits at 1 Mb/s."
  energy.compute_j: "Illustrative: 10 mW for 10 µs."
  energy.link_j_per_bit: >-
    Nordic Semiconductor's nRF52832 Product Specification v1.1, "Power and clock management", gives 7.1 mA at 3 V to
    send at 0 dBm and 1 Mb/s; this counts the word's own bits, and no header or radio start-up.
  energy.idle_w: "Illustrative: 2 µA asleep at 3 V."
  channels.erasure.rate: "Illustrative: one packet in a hundred is lost, and none is sent again."
