"""Hardware in the loop: running nodes on firmware, RTL or a physical board.

A device holds its nodes' images, takes their upsets and scrubs, and supplies their outputs. The format, the other
faults, the channels and time stay in the simulator. Simulated time stands still while a device works, so without
`clock_hz` a run gives the software nodes' results. No physical board has been tried.

| Kind | Words | Nodes | Features | `memory.bits` | Networks | Counts cycles |
|---|--:|--:|--:|--:|---|---|
| `qemu` | 522,105 | 1,024 | 1,024 | up to 32 | yes | no |
| `verilator` | 2,048 | 256 | 512 | up to 16 | no | yes |
| `serial` | its own | its own | its own | its own | with `DEFINE_NETWORK` | if it says so |

Upsets reach only the images. A device's nodes share one word width, and those that differ in protection take turns,
which needs a `RESET` that leaves the memory as it is. A serial line has 8 data bits, no parity, 1 stop bit and no flow
control.

The host reads back each upset and each scrubbed word, and checks every result against its own copy of the memory.

| What happens | What follows |
|---|---|
| A reply is lost, damaged or late | The request is sent again, four times in all |
| No good reply comes, the board restarts, the port echoes or closes, or a tool is missing | Status 3. The same command
  resumes |
| A word or a result differs from the host's | Status 3, naming the node and the word or inference |
| The nodes do not fit, or the device lacks the protection, the word width or a cycle counter | Status 2, before the
  first inference |
"""
