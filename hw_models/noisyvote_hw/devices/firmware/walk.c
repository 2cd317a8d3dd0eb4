#include "walk.h"

enum { FEATURE_AT = 32, POINTER_AT = 42, LEAF_AT = 56, HAMMING_BITS = 6 };

/* The bits that each Hamming check covers, its own among them. */
static const uint64_t COVERED[HAMMING_BITS] = {
    0x0355555556AAAD5B, 0x059999999B33366D, 0x09E1E1E1E3C3C78E,
    0x11FE01FE03FC07F0, 0x21FFFE0003FFF800, 0x41FFFFFFFC000000,
};

static bool odd(uint64_t word) {
    uint32_t folded = (uint32_t)(word ^ word >> 32);
    for (unsigned shift = 16; shift; shift /= 2) folded ^= folded >> shift;
    return folded & 1;
}

/* A single error lies at the one bit that all the failing checks cover, and none of the others. */
static bool correct(uint64_t *word) {
    uint64_t suspect = UINT64_MAX;
    bool any_failed = false;
    for (unsigned check = 0; check < HAMMING_BITS; check++) {
        bool failed = odd(*word & COVERED[check]);
        suspect &= failed ? COVERED[check] : ~COVERED[check];
        any_failed |= failed;
    }
    if (!odd(*word)) return !any_failed;
    *word ^= suspect;
    return true;
}

/* Reads a vertex. Returns false on an error that is seen but cannot be corrected. */
static bool fetch(const struct format *format, const uint64_t *stored, uint64_t *word) {
    *word = stored[0];
    if (format->protection == PARITY) return !odd(*word);
    if (format->protection == SECDED) return correct(word);
    if (format->protection == TMR) *word = (stored[0] & stored[1]) | (stored[0] & stored[2]) | (stored[1] & stored[2]);
    return true;
}

/* The narrowest mask that lets every index below `count` through. */
static uint32_t index_mask(uint32_t count) { return count > 1 ? UINT32_MAX >> __builtin_clz(count - 1) : 0; }

bool walk(const struct format *format, const struct node *node, const uint8_t *row, int64_t *sum) {
    const uint32_t value_mask = UINT32_MAX >> (32 - format->value_bits), sign = value_mask ^ value_mask >> 1;
    const uint32_t feature_mask = index_mask(format->features), pointer_mask = index_mask(node->vertices);
    uint32_t at = 0, leaves = 0, branches = 0;
    *sum = 0;
    while (leaves < node->trees) {
        uint64_t word;
        if (at >= node->vertices || !fetch(format, node->words + at * copies(format), &word)) return false;
        uint32_t value = (uint32_t)word & value_mask, feature = (uint32_t)(word >> FEATURE_AT) & feature_mask;
        at = (uint32_t)(word >> POINTER_AT) & pointer_mask;
        if (word >> LEAF_AT & 1) {
            *sum += (int64_t)(value ^ sign) - sign;
            leaves++;
            branches = 0;
        } else {
            if (feature >= format->features || branches++ == node->depth) return false;
            at += little_endian(row + feature * code_bytes(format), code_bytes(format)) > value;
        }
    }
    return true;
}
