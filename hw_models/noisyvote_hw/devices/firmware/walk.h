/* The walk through a node's image. noisyvote_hw/memory/image.py is the reference, and layout.py gives the word. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum protection { NONE, PARITY, SECDED, TMR, PROTECTIONS };

/* What all the nodes of a device share. */
struct format {
    uint16_t features;
    uint8_t value_bits, protection;
};

struct node {
    const uint64_t *words;
    uint16_t vertices, trees, depth;
};

static inline unsigned copies(const struct format *format) { return format->protection == TMR ? 3 : 1; }

static inline unsigned code_bytes(const struct format *format) { return format->value_bits <= 16 ? 2 : 4; }

static inline uint32_t little_endian(const uint8_t *at, unsigned bytes) {
    uint32_t value = 0;
    while (bytes--) value = value << 8 | at[bytes];
    return value;
}

/* Adds up the node's trees on one row of codes. Returns false on a detected error. */
bool walk(const struct format *format, const struct node *node, const uint8_t *row, int64_t *sum);
