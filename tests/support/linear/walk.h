/* The C of LinearProgram, in model.py. */
#ifndef NOISYVOTE_WALK_H
#define NOISYVOTE_WALK_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum protection { NONE, PARITY, SECDED, TMR };

struct noisyvote_image {
    const volatile uint32_t *cells;
    unsigned features, value_bits, index_bits, stored_bits;
    enum protection protection;
};

static inline unsigned noisyvote_code_bytes(unsigned value_bits) { return value_bits <= 16 ? 2 : 4; }

bool noisyvote_walk(const struct noisyvote_image *image, const uint8_t *row, int64_t *sum);

#ifdef __cplusplus
}
#endif

#endif
