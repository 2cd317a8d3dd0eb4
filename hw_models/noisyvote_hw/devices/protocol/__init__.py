"""The host's side of the node protocol: framing, messages, retries and commands.

This is version 2, which adds the optional commands `DEFINE_NETWORK` and `CATEGORIES` to version 1. The host takes both
versions. The firmware has every command, and the Verilog node all but `DEFINE_NETWORK`.

A host loads memory images into a device over a byte stream, upsets them and asks for inferences. This link is made
reliable, and has nothing to do with a scenario's simulated channels. `noisyvote device check PORT` tests a device
against this description.

The host sends one request and waits for its reply. A device never speaks first, and may lose bytes that arrive while it
works or replies. All numbers are little-endian, and unsigned unless marked `i`.

## Frames

```text
C0   escaped(body, CRC)   C0
```

The CRC is the four-byte CRC-32 of the body, as `zlib.crc32` gives it: reflected polynomial `EDB88320`, start and final
XOR `FFFFFFFF`. In the body and the CRC, `C0` is sent as `DB DC` and `DB` as `DB DD`, as in SLIP.

A receiver takes whatever lies between two `C0` as a frame, so it recovers at the next `C0` with no timer. A device
drops a frame, with no reply and no effect, if:

- its CRC is wrong, or it has a `DB` that is not followed by `DC` or `DD`;
- its body is shorter than 2 bytes or longer than the device's `request_bytes`;
- its command has bit 7 set, which marks a reply.

## Requests and replies

| Body | Byte 0 | Byte 1 | Byte 2 on |
|---|---|---|---|
| Request | sequence | command | arguments |
| Reply | the request's sequence | command + `80` | status, then data if the status is 0 |

| Status | Name | When, tested in this order |
|--:|---|---|
| 1 | `UNKNOWN_COMMAND` | The command is not 1 to 10, or is an optional one that the device lacks |
| 2 | `NOT_RESET` | The command is 3 to 10, with no `RESET` since power-up. So the host notices a restart |
| 3 | `BAD_ARGUMENT` | The arguments have the wrong length, or break a rule below |
| 0 | `OK` | Otherwise. Only then does the request have an effect |

The host counts the sequence up, modulo 256, and passes over any reply whose sequence or command is not the one it
awaits. After a time-out it sends the same request with the same sequence. A device must answer a `FLIP` whose sequence
equals that of the last request it answered, but not apply it. Every other command is safe to repeat as it is.

## Commands

Memory is an array of 64-bit words, and an address counts words. No request may reach past the device's `words`.

| Code | Command | Arguments | Data in the reply |
|--:|---|---|---|
| 1 | `HELLO` | | The limits, 14 bytes |
| 2 | `RESET` | u16 `features`, u8 `value_bits`, u8 `protection` | |
| 3 | `DEFINE` | u32 `address`, u16 `slot`, u16 `vertices`, u16 `trees`, u16 `depth` | |
| 4 | `LOAD` | u32 `address`, then u64 words | |
| 5 | `READ` | u32 `address`, u16 `count` | `count` u64 words |
| 6 | `FLIP` | u32 `address`, then u64 masks | |
| 7 | `INFER` | Rows of input codes | A result for each row and node |
| 8 | `SCRUB` (optional) | u32 `address`, u32 `count`, u32 `period_us` | u32 `repairs`, u8 `has_copy` |
| 9 | `DEFINE_NETWORK` (optional) | u32 `address`, u16 `slot`, 3 u8 `protection`, u32 `description`, u32 `scratch` | |
| 10 | `CATEGORIES` (optional) | u16 `first` | |

A trial is `HELLO`, `RESET`, a `DEFINE` for each node, `LOAD` and `READ`. Then come `INFER`s, with a `FLIP` for each
upset and a `LOAD` for each scrubbed word, each followed by a `READ`.

### HELLO

| Type | Field | Meaning |
|---|---|---|
| u8 | `version` | 1 or 2 |
| u8 | `protections` | Bit *p* is set if the device has protection *p*: 0 none, 1 parity, 2 SECDED, 3 TMR. At least one
  is |
| u8 | `value_bits` | The widest value, up to 32 |
| u8 | `counts_cycles` | 1 if results carry a cycle count, else 0 |
| u16 | `features` | The most features, up to 1,024 |
| u16 | `nodes` | The most nodes |
| u32 | `words` | The size of the memory |
| u16 | `request_bytes` | The longest request body, unescaped and without its CRC. At least 22 |

The host cuts its transfers to `request_bytes`. Replies have no such limit, and can be sent as they are computed.

### RESET

Forgets all nodes, and sets what the next ones share. `features` and `value_bits` run from 1 to the device's limits, and
`protection` is one that it has. The memory need not be cleared.

### CATEGORIES

Says that the inputs from `first` on are categories, which trees look up in sets. `first` is below `features`. After a
`RESET` there are none. The host sends it only for images that hold bitmaps, whose set words count among `vertices`.

### DEFINE

Makes `slot` the last node, with its image at `address`. The image takes `vertices` words, or three times as many under
TMR, and must lie within the memory. The rules are:

- `slot` is at most the present number of nodes, and below the device's `nodes`;
- 1 ≤ `trees` ≤ `vertices` ≤ 16,384;
- `depth` < `vertices`.

### DEFINE_NETWORK

As `DEFINE`, for a network whose banks follow one another from `address` on. The protections are those of its weights,
biases and scales, and `RESET`'s does not apply. `value_bits` is at most 16. The other two addresses lie within the
memory:

- `description`: the layers' shapes and constants, as i32, two to a word with the first in the low half. The host has
  loaded them, and never flips them. `network.c`, from `noisyvote device sources`, defines them, and a device need not
  check them.
- `scratch`: working memory, for which the host leaves room. All networks use the last one given.

To `INFER` a network gives one result for each word that its node sends, each with the whole inference's `detected` and
`cycles`.

### LOAD, READ and FLIP

`LOAD` writes words from `address` on, `FLIP` XORs masks into them, and `READ` returns them. All three work on the raw
words, check bits included, and correct nothing. A device may leave out the bits that no image within its limits uses;
they then read as 0.

### INFER

A row is `features` codes. The device walks every node on the first row, in order of slot, then on the next. Bytes after
the last whole row are ignored. With no node defined, the status is `BAD_ARGUMENT`.

| Field | With `value_bits` ≤ 16 at `RESET` | Above 16 | Meaning |
|---|---|---|---|
| A code in the request | u16 | u32 | One feature of one row |
| `detected` | u8 | u8 | 1 if the walk met a detected error, else 0 |
| `sum` | i32 | i64 | The sum of the leaves, or 0 after a detected error |
| `cycles` | u32 | u32 | The walk's clock cycles, at least 1. Sent only if `counts_cycles` is 1 |

### SCRUB

Scrubs `count` words from `address` on, and replies. Unless `period_us` is 0, the device then scrubs them again at that
period, between requests, until the next `SCRUB` or `RESET`. The scrubber is off after a `RESET`. `repairs` counts from
the last `RESET`, so a repeated request gives the same answer.

| `has_copy` | How the device scrubs | One repair is |
|--:|---|---|
| 1, the firmware | It rewrites each word from an intact copy, which `LOAD` writes and `FLIP` does not | A word |
| 0, the Verilog node | It writes back what SECDED or TMR corrects, for the vertices of defined nodes that start in the
  range | A vertex |

A device without a scrubber answers `UNKNOWN_COMMAND`, and conforms all the same. A run never sends `SCRUB`: its scrubs
follow simulated time, and a device's period follows its own clock. Under Verilator that clock runs only while bytes
flow.

## An example

These are the bytes to (`>`) and from (`<`) the Verilog node, for a stump that gives −64 if its one feature is at most
5, and else 100. −64 is `c0 ff`, which shows the escape.

```text
HELLO: version 2, all protections, 16 bits, counts cycles, 512 features, 256 nodes, 2,048 words, 2,044 bytes
> c0 01 01 28 13 c5 2f c0
< c0 01 81 00 02 0f 10 01 00 02 00 01 00 08 00 00 fc 07 de 36 c8 29 c0

RESET: 1 feature, 16 bits, no protection
> c0 02 02 01 00 10 00 fc 26 b4 74 c0
< c0 02 82 00 b5 f7 70 f5 c0

DEFINE: address 0, slot 0, 3 vertices, 1 tree, depth 1
> c0 03 03 00 00 00 00 00 00 03 00 01 00 01 00 58 14 23 37 c0
< c0 03 83 00 c3 ac a9 ed c0

LOAD at 0: a branch with threshold 5 and pointer 1, then the leaves -64 and 100
> c0 04 04 00 00 00 00 05 00 00 00 00 04 00 00 db dc ff 00 00 00 00 00 01 64 00 00 00 00 00 00 01 ce 5e af fd c0
< c0 04 84 00 81 2c a7 a7 c0

INFER on the rows 5 and 6: the sums -64 and 100, in 5 cycles each
> c0 05 07 05 00 06 00 b4 bb ab 32 c0
< c0 05 87 00 00 db dc ff ff ff 05 00 00 00 00 64 00 00 00 05 00 00 00 61 df a2 f1 c0
```
"""
