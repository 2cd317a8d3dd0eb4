#include "walk.h"

enum { INDEX_AT = 40, HAMMING_AT = 57, PARITY_AT = 63 };

/* A packed word, with each bit at its position among 64. */
static uint64_t stored(const struct noisyvote_image *image, unsigned address) {
    uint64_t word = 0;
    for (unsigned bit = 0; bit < image->stored_bits; bit++) {
        const unsigned at = address * image->stored_bits + bit;
        unsigned position = 64 - image->stored_bits + bit; /* the check bits are the highest */
        if (bit < image->value_bits + image->index_bits) position = INDEX_AT + bit - image->value_bits;
        if (bit < image->value_bits) position = bit;
        word |= (uint64_t)(image->cells[at / 32] >> at % 32 & 1) << position;
    }
    return word;
}

/* The syndrome of an error in one bit: for the data, the numbers from 3 up that are no power of two. */
static unsigned syndrome_of(unsigned position) {
    if (position >= HAMMING_AT) return position == PARITY_AT ? 0 : 1u << (position - HAMMING_AT);
    unsigned number = position + 1;
    for (unsigned power = 1; power <= number; power *= 2) number++;
    return number;
}

/* Returns false on an error that is seen but cannot be corrected. */
static bool fetch(const struct noisyvote_image *image, unsigned address, uint64_t *word) {
    if (image->protection == TMR) {
        const unsigned words = image->features + 1; /* each copy is a whole image */
        const uint64_t a = stored(image, address), b = stored(image, words + address);
        *word = (a & b) | (stored(image, 2 * words + address) & (a | b));
        return true;
    }
    *word = stored(image, address);
    unsigned is_odd = 0, syndrome = 0;
    for (unsigned position = 0; position < 64; position++) {
        if (!(*word >> position & 1)) continue;
        is_odd ^= 1;
        syndrome ^= syndrome_of(position);
    }
    if (image->protection != SECDED) return image->protection == NONE || !is_odd;
    for (unsigned position = 0; position < HAMMING_AT; position++)
        if (is_odd && syndrome_of(position) == syndrome) *word ^= (uint64_t)1 << position;
    return is_odd || !syndrome;
}

bool noisyvote_walk(const struct noisyvote_image *image, const uint8_t *row, int64_t *sum) {
    const int64_t sign = (int64_t)1 << (image->value_bits - 1), top = 2 * sign - 1;
    const unsigned code_bytes = noisyvote_code_bytes(image->value_bits);
    *sum = 0;
    for (unsigned address = 0; address <= image->features; address++) {
        uint64_t word;
        if (!fetch(image, address, &word)) return false;
        const unsigned index = word >> INDEX_AT & ((1u << image->index_bits) - 1);
        if (index > image->features) return false;
        int64_t code = index == image->features ? top : 0;
        for (unsigned byte = 0; byte < code_bytes && index < image->features; byte++)
            code |= (int64_t)row[index * code_bytes + byte] << 8 * byte;
        *sum += code * (((int64_t)(word & top) ^ sign) - sign);
    }
    return true;
}
