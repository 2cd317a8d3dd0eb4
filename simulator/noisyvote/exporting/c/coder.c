/* The input coder: from raw features to the codes that the nodes read. */
#include "arithmetic.h"
#include "tables.h"

#define INFINITY_KEY 0x7F800000

/* How many of these keys lie below this one. */
static uint32_t rank(const NOISYVOTE_ROM int32_t *keys, uint32_t count, int32_t key) {
    uint32_t below = 0;
    while (below < count) {
        const uint32_t middle = (below + count) / 2;
        if (keys[middle] < key) below = middle + 1;
        else count = middle;
    }
    return below;
}

/* The place of this key among these, or `count` if it is not there. */
static uint32_t place(const NOISYVOTE_ROM int32_t *keys, uint32_t count, int32_t key) {
    const uint32_t at = rank(keys, count, key);
    return at < count && keys[at] == key ? at : count;
}

#if NOISYVOTE_CODES_IN_STEPS
/* The nearest whole number of steps from the origin, with halves to the even one. */
static uint32_t number_code(const NOISYVOTE_ROM struct noisyvote_input *input, uint32_t bits, int32_t key) {
    int exponent;
    if (key <= input->lowest) return input->low;
    if (key >= input->highest) return input->high;
    const int32_t whole = unpacked_float(bits, 8, 23, &exponent);
    const int shift = exponent - (int)input->exponent, odd = (int)(input->origin & 1);
    if (shift >= 0) return (shift < 32 ? (uint32_t)whole << shift : 0) - input->origin;
    const int dropped = -shift < 32 ? -shift : 32;
    return (uint32_t)(rounded(whole - ((int64_t)odd << dropped), dropped, NEAREST_EVEN) + odd) - input->origin;
}
#else
static uint32_t number_code(const NOISYVOTE_ROM struct noisyvote_input *input, uint32_t bits, int32_t key) {
    (void)bits;
    return rank(noisyvote_keys + input->first, input->high, key);
}
#endif

/* Returns false if the design has no code for this value. */
static bool code_of(int at, uint32_t bits, uint32_t *code) {
    const NOISYVOTE_ROM struct noisyvote_input *input = &noisyvote_inputs[at];
    const NOISYVOTE_ROM struct noisyvote_column *column = &noisyvote_columns[input->column];
    const int32_t size = (int32_t)(bits & 0x7FFFFFFF), key = bits >> 31 ? -size : size;
    const uint32_t markers = column->has_markers ? NOISYVOTE_MARKERS : 0;
    *code = input->gap;
    if (size > INFINITY_KEY || (markers && place(noisyvote_keys, markers, key) != markers)) return column->has_gaps;
    if (column->categories) {
        const uint32_t category = place(noisyvote_keys + column->first, column->categories, key);
        const uint32_t entry = input->first + category;
        if (category == column->categories) return false;
        if (NOISYVOTE_INPUTS - NOISYVOTE_CATEGORY_INPUTS <= at && at < NOISYVOTE_INPUTS)
            *code = (uint32_t)noisyvote_keys[entry];
        else
            *code = noisyvote_sets[entry / 8] >> entry % 8 & 1 ? input->high : input->low;
    } else {
        *code = number_code(input, bits, key);
#if NOISYVOTE_HAS_BLANKS
        if (input->blank_from <= key && key <= input->blank_to) *code = input->blank;
#endif
    }
    return size != INFINITY_KEY && column->lowest <= key && key <= column->highest;
}

int noisyvote_code(const float *features, uint8_t *codes) {
    for (int at = 0; at < NOISYVOTE_CODER_ENTRIES; at++) {
        union single feature;
        uint32_t code;
        feature.value = features[noisyvote_inputs[at].column];
        if (!code_of(at, feature.bits, &code)) return NOISYVOTE_BAD_INPUT;
        if (at >= NOISYVOTE_INPUTS) continue;
        for (int byte = 0; byte < NOISYVOTE_CODE_BYTES / NOISYVOTE_INPUTS; byte++, code >>= 8) *codes++ = (uint8_t)code;
    }
    return NOISYVOTE_OK;
}
