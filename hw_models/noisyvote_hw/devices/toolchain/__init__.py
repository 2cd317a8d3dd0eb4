"""Building the firmware and the RTL with external tools, and caching the builds.

The firmware is freestanding C11, with no library or heap. Polling is enough, as the host sends one request at a time.

| File | What a port changes |
|---|---|
| `board.c` | The UART, timer, sleep and cycle counter that `board.h` describes |
| `node.ld` | The origin and length of `FLASH`, `RAM` and `SPARE`. `SPARE` holds the intact copy for scrubbing; on a
  part with one RAM, give it half. Spare RAM holds images, at 8 bytes a word |
| `node.c`, `frame.h` | For a small part, lower `MAX_NODES` and `REQUEST_BYTES`. The host adapts to both |

For a core other than the Cortex-M3, compile the C files with your own start-up code and linker script, which must
define `memory`, `memory_end`, `intact` and `intact_end`.

The bitstream holds no model, as images are loaded at run time. Its defaults suit Lattice's HX8K breakout board. It has
no PLL, and the baud rate must be within 2% of the clock over a whole number of at least 8. `top.v` is the whole design,
and `node.v` is the node behind a valid/ready byte stream, for another transport or FPGA. A hardened node that detects a
fault spoils the frame that it is sending, and restarts. Its failure rate is not measured, and triplicated it does not
fit an HX8K.
"""
