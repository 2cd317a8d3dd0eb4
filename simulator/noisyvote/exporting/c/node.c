/* A node: its memory and scrubber, and the words that it makes of its images' sums. */
#include "arithmetic.h"
#include "noisyvote.h"

/* In the cell after the images. RAM that starts as zeros, or a flip in that cell, makes the node load them. */
#define LOADED UINT32_C(0x6E766F74)

static noisyvote_word word_of(const struct noisyvote_member *member, int64_t sum) {
#if NOISYVOTE_FORMAT == NOISYVOTE_FORMAT_SIGN
    (void)member;
    return sum < 0;
#elif NOISYVOTE_FORMAT == NOISYVOTE_FORMAT_FLOAT
    return packed_float(sum, member->shift, NOISYVOTE_EXPONENT_BITS, NOISYVOTE_MANTISSA_BITS, NOISYVOTE_SATURATES);
#elif NOISYVOTE_SATURATES
    const int64_t steps = rescaled(sum, member->shift, NOISYVOTE_ROUNDING, member->word_bits);
    return (noisyvote_word)((uint64_t)steps & low_bits(member->word_bits));
#else
    const int shift = member->shift < 63 ? member->shift : 63;
    const uint64_t steps = shift < 0 ? (uint64_t)rounded(sum, -shift, NOISYVOTE_ROUNDING) : (uint64_t)sum << shift;
    return (noisyvote_word)(steps & low_bits(member->word_bits));
#endif
}

/* Whether the sum is out of the word's range. */
static bool overflows(const struct noisyvote_member *member, int64_t sum) {
#if !NOISYVOTE_MAY_OVERFLOW
    return (void)member, (void)sum, false;
#elif NOISYVOTE_FORMAT == NOISYVOTE_FORMAT_FLOAT
    const uint32_t word = packed_float(sum, member->shift, NOISYVOTE_EXPONENT_BITS, NOISYVOTE_MANTISSA_BITS, 0);
    return !(~word >> NOISYVOTE_MANTISSA_BITS & low_bits(NOISYVOTE_EXPONENT_BITS));
#else
    const int shift = member->shift, bits = member->word_bits;
    const int64_t steps = shift < 0 ? rounded(sum, -shift, NOISYVOTE_ROUNDING) : sum;
    return shift >= bits ? sum != 0 : steps != saturated(steps, shift > 0 ? bits - shift : bits);
#endif
}

uint32_t noisyvote_node_scrub(const struct noisyvote_node *node) {
    const bool was_loaded = node->memory[node->cells] == LOADED;
    uint32_t repaired = 0;
    for (uint32_t at = 0; at < node->cells; at++) {
        if (node->memory[at] == node->intact[at]) continue;
        node->memory[at] = node->intact[at];
        repaired++;
    }
    node->memory[node->cells] = LOADED;
    return was_loaded ? repaired : 0;
}

int noisyvote_node_run(const struct noisyvote_node *node, const uint8_t *codes, noisyvote_word *words) {
    if (node->memory[node->cells] != LOADED) noisyvote_node_scrub(node);
    int status = NOISYVOTE_OK;
    int64_t sums[NOISYVOTE_SUMS];
    for (unsigned word = 0; word < NOISYVOTE_WORDS; word++) {
        const struct noisyvote_member member = node->members[word];
        if (word % NOISYVOTE_SUMS == 0 && !noisyvote_walk(&member.image, codes, sums)) return NOISYVOTE_DETECTED_ERROR;
        const int64_t sum = sums[word % NOISYVOTE_SUMS];
        words[word] = word_of(&member, sum);
        if (overflows(&member, sum)) status = NOISYVOTE_OVERFLOW;
    }
    return status;
}
