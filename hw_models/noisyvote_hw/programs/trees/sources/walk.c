#include "walk.h"

/* A word is held as two halves: the value, and the other fields. In a word of 64 bits those lie at these positions. */
enum { POINTER_AT = 10, LEAF_AT = 24, HAMMING_AT = 25, PARITY_AT = 31, HAMMING_BITS = 6 };

/* In the code of a category, the bits from here up count set words, and those below name a bit of that word. */
enum { SET_WORD_AT = 5 };

struct word {
    uint32_t value, fields;
};

/* The bits that each Hamming check covers, its own among them. */
static const struct word COVERED[HAMMING_BITS] = {
    {0x56AAAD5B, 0x03555555}, {0x9B33366D, 0x05999999}, {0xE3C3C78E, 0x09E1E1E1},
    {0x03FC07F0, 0x11FE01FE}, {0x03FFF800, 0x21FFFE00}, {0xFC000000, 0x41FFFFFF},
};

/* Where an image's fields lie, packed or not. */
struct layout {
    unsigned word_bits, fields_at, pointer_at, leaf_at;
    uint32_t feature_mask, pointer_mask;
    struct word used;               /* no flip of any other bit has an effect */
    uint32_t covered[HAMMING_BITS]; /* the fields' half of COVERED, under SECDED */
};

/* Moves the bits of a 64-bit word's fields to their places in this image, and drops those that it does not use. */
static uint32_t placed(const struct noisyvote_image *image, const struct layout *layout, uint32_t fields) {
    const unsigned checks_at = image->protection == NOISYVOTE_PARITY ? PARITY_AT : HAMMING_AT;
    const bool has_checks = image->protection == NOISYVOTE_PARITY || image->protection == NOISYVOTE_SECDED;
    return (fields & layout->feature_mask) | (fields >> POINTER_AT & layout->pointer_mask) << layout->pointer_at |
           (fields >> LEAF_AT & 1) << layout->leaf_at |
           (has_checks ? fields >> checks_at << (image->packed_bits ? layout->leaf_at + 1 : checks_at) : 0);
}

static void lay_out(const struct noisyvote_image *image, struct layout *layout) {
    const bool is_packed = image->packed_bits != 0;
    layout->word_bits = is_packed ? image->packed_bits : 64;
    layout->fields_at = is_packed ? image->value_bits : 32;
    layout->pointer_at = is_packed ? image->feature_bits : (unsigned)POINTER_AT;
    layout->leaf_at = is_packed ? image->feature_bits + image->pointer_bits : LEAF_AT;
    layout->feature_mask = ~(UINT32_MAX << image->feature_bits);
    layout->pointer_mask = ~(UINT32_MAX << image->pointer_bits);
    layout->used.value = UINT32_MAX >> (32 - image->value_bits);
    layout->used.fields = placed(image, layout, UINT32_MAX);
    for (unsigned check = 0; check < HAMMING_BITS && image->protection == NOISYVOTE_SECDED; check++)
        layout->covered[check] = placed(image, layout, COVERED[check].fields);
}

static inline bool odd(uint32_t bits) {
    bits ^= bits >> 16;
    bits ^= bits >> 8;
    bits ^= bits >> 4;
    return 0x6996u >> (bits & 15) & 1;
}

static inline bool fails(const struct layout *layout, unsigned check, struct word word) {
    return odd((word.value & COVERED[check].value) ^ (word.fields & layout->covered[check]));
}

/* A single error lies at the one bit that all the failing checks cover, and none of the others. */
static struct word corrected(const struct layout *layout, struct word word) {
    struct word suspect = layout->used;
    for (unsigned check = 0; check < HAMMING_BITS; check++) {
        const uint32_t others = fails(layout, check, word) ? 0 : UINT32_MAX;
        suspect.value &= COVERED[check].value ^ others;
        suspect.fields &= layout->covered[check] ^ others;
    }
    word.value ^= suspect.value;
    word.fields ^= suspect.fields;
    return word;
}

/* The 32 bits from this bit of the cells on. It may read the cell after them. */
static inline uint32_t bits_at(const volatile uint32_t *cells, uint32_t first) {
    const volatile uint32_t *cell = cells + first / 32;
    return first % 32 ? cell[0] >> first % 32 | cell[1] << (32 - first % 32) : cell[0];
}

static inline struct word stored(const volatile uint32_t *cells, const struct layout *layout, uint32_t index) {
    const uint32_t first = index * layout->word_bits;
    const struct word word = {
        bits_at(cells, first) & layout->used.value,
        bits_at(cells, first + layout->fields_at) & layout->used.fields,
    };
    return word;
}

static inline uint32_t majority(uint32_t a, uint32_t b, uint32_t c) { return (a & b) | (c & (a | b)); }

/* Reads a vertex. Returns false on an error that is seen but cannot be corrected. */
static bool fetch(const struct noisyvote_image *image, const struct layout *layout, uint32_t at, struct word *word) {
    if (image->protection == NOISYVOTE_TMR) {
        /* Packed copies are whole images, one after another. Words of 64 bits have theirs side by side. */
        const uint32_t first = image->packed_bits ? at : 3 * at, gap = image->packed_bits ? image->vertices : 1;
        const struct word a = stored(image->cells, layout, first), b = stored(image->cells, layout, first + gap);
        const struct word c = stored(image->cells, layout, first + 2 * gap);
        word->value = majority(a.value, b.value, c.value);
        word->fields = majority(a.fields, b.fields, c.fields);
        return true;
    }
    *word = stored(image->cells, layout, at);
    if (image->protection == NOISYVOTE_NONE) return true;
    const bool is_odd = odd(word->value ^ word->fields);
    if (image->protection == NOISYVOTE_PARITY) return !is_odd;
    if (is_odd) *word = corrected(layout, *word);
    for (unsigned check = 0; check < HAMMING_BITS && !is_odd; check++)
        if (fails(layout, check, *word)) return false;
    return true;
}

static inline uint32_t code_at(const uint8_t *row, uint32_t feature, unsigned value_bits) {
    const uint8_t *at = row + feature * noisyvote_code_bytes(value_bits);
    const uint32_t low = (uint32_t)at[0] | (uint32_t)at[1] << 8;
    return noisyvote_code_bytes(value_bits) == 2 ? low : low | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

/* Whether the category with this code is in the set, given the word that holds its bit. */
static inline bool is_member(uint32_t code, struct word word, const struct layout *layout) {
    return (word.value & layout->used.value) >> code % (1u << SET_WORD_AT) & 1;
}

bool noisyvote_walk(const struct noisyvote_image *image, const uint8_t *row, int64_t *sum) {
    struct layout layout;
    lay_out(image, &layout);
    const uint32_t sign = layout.used.value ^ layout.used.value >> 1;
    const uint32_t numbers = (uint32_t)(image->features - image->category_inputs);
    uint32_t at = 0, leaves = 0, branches = 0;
    uint32_t pending = 0; /* while a set word is read, the code of the category */
    *sum = 0;
    while (leaves < image->trees) {
        struct word word;
        if (at >= image->vertices || !fetch(image, &layout, at, &word)) return false;
        if (pending) { /* back from the set word to the left child, and then to the right one for a member */
            at = at - 1 - (pending >> SET_WORD_AT) + is_member(pending, word, &layout);
            pending = 0;
            continue;
        }
        at = word.fields >> layout.pointer_at & layout.pointer_mask;
        if (word.fields >> layout.leaf_at & 1) {
            *sum += (int64_t)(word.value ^ sign) - sign;
            leaves++;
            branches = 0;
            continue;
        }
        const uint32_t feature = word.fields & layout.feature_mask;
        if (feature >= image->features || branches++ == image->depth) return false;
        const uint32_t code = code_at(row, feature, image->value_bits);
        if (feature < numbers) {
            at += code > word.value;
        } else if (code >> SET_WORD_AT) {
            at += 1 + (code >> SET_WORD_AT);
            pending = code;
        } else {
            at += is_member(code, word, &layout);
        }
    }
    return true;
}
