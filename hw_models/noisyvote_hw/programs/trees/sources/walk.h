/* The walk through a memory image. The firmware and every exported design share it.
 * noisyvote_hw/programs/trees/walk.py is the reference, and layout.py gives the word. */
#ifndef NOISYVOTE_WALK_H
#define NOISYVOTE_WALK_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum noisyvote_protection { NOISYVOTE_NONE, NOISYVOTE_PARITY, NOISYVOTE_SECDED, NOISYVOTE_TMR, NOISYVOTE_PROTECTIONS };

struct noisyvote_image {
    /* The words, from the lowest bit of the first cell on. They change behind the compiler's back.
     * Packed words must be followed by one more cell that may be read. */
    const volatile uint32_t *cells;
    uint16_t features, category_inputs; /* the last of the features are so many categories, which are looked up in sets */
    uint16_t vertices, trees, depth;    /* set words count as vertices */
    uint8_t value_bits, feature_bits, pointer_bits, protection;
    uint8_t packed_bits; /* the width of a word that has only the bits in use; 0 if each word has 64 */
};

/* The size of each code in a row. Codes are little-endian. */
static inline unsigned noisyvote_code_bytes(unsigned value_bits) { return value_bits <= 16 ? 2 : 4; }

/* Adds up the image's trees on one row of codes. Returns false on a detected error. */
bool noisyvote_walk(const struct noisyvote_image *image, const uint8_t *row, int64_t *sum);

#ifdef __cplusplus
}
#endif

#endif
