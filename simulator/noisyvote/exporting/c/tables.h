/* The constant tables of the input coder, the combiner and the names. */
#ifndef NOISYVOTE_TABLES_H
#define NOISYVOTE_TABLES_H

#include "noisyvote.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A key is a float's bits as a signed integer that is in the same order as the floats. Lists of keys are sorted. */

struct noisyvote_column {
    uint32_t first, categories; /* its categories' numbers, among noisyvote_keys; none for a column of numbers */
    int32_t lowest, highest;    /* the keys of the ends of its range */
    bool has_gaps;
    bool has_markers; /* whether the numbers that mark a gap do so here; not where numbers stand for text */
};

/* One input of the nodes. That of a column of categories has the code `high` for a set of them, and else `low`,
 * unless the nodes look the category up themselves. Its codes are then listed among noisyvote_keys, from `first` on. */
struct noisyvote_input {
    uint32_t column, gap, low, high;
    uint32_t first; /* its set among the bits of noisyvote_sets, or its `high` thresholds among noisyvote_keys */
#if NOISYVOTE_CODES_IN_STEPS
    int32_t lowest, highest; /* the keys from which on the code is `low`, and `high` */
    uint32_t origin;         /* the number whose code is 0, in steps, modulo 2^32 */
    int32_t exponent;        /* a step is 2^exponent */
#endif
#if NOISYVOTE_HAS_BLANKS
    int32_t blank_from, blank_to; /* the keys of the numbers that the model takes for missing */
    uint32_t blank;               /* their code */
#endif
};

extern const NOISYVOTE_ROM struct noisyvote_column noisyvote_columns[NOISYVOTE_FEATURES];
extern const NOISYVOTE_ROM struct noisyvote_input noisyvote_inputs[NOISYVOTE_CODER_ENTRIES];
extern const NOISYVOTE_ROM int32_t noisyvote_keys[]; /* it starts with the NOISYVOTE_MARKERS numbers that mark a gap */
extern const NOISYVOTE_ROM uint8_t noisyvote_sets[];

/* How a word becomes a sample: times 2^shift, or as one of two levels for a sign. */
struct noisyvote_link {
    uint8_t word_bits;
    int16_t shift;
#if NOISYVOTE_FORMAT == NOISYVOTE_FORMAT_SIGN
    int32_t levels[2];
#endif
};

extern const NOISYVOTE_ROM struct noisyvote_link noisyvote_links[NOISYVOTE_NODES][NOISYVOTE_WORDS];

#if NOISYVOTE_RULE == NOISYVOTE_RULE_LINEAR
extern const NOISYVOTE_ROM int32_t noisyvote_weights[NOISYVOTE_NODES];
extern const NOISYVOTE_ROM int32_t noisyvote_stand_ins[NOISYVOTE_NODES]; /* defined if NOISYVOTE_HAS_STAND_INS */
extern const NOISYVOTE_ROM int32_t noisyvote_trust[NOISYVOTE_NODES];     /* or else */
#elif NOISYVOTE_RULE == NOISYVOTE_RULE_TRIMMED
extern const NOISYVOTE_ROM uint16_t noisyvote_cuts[NOISYVOTE_NODES + 1]; /* from each end, by the number of words that arrived */
#endif

struct noisyvote_named {
    uint32_t feature;
    float number;
    const char *name; /* null at the end of the list */
};

extern const struct noisyvote_named noisyvote_categories[];

#ifdef __cplusplus
}
#endif

#endif
