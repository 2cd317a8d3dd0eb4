/* The combiner's input: the words that arrive become samples, on one grid for all nodes. */
#include "arithmetic.h"
#include "tables.h"

/* Returns false if the word is not a finite number. */
static bool sample_of(const NOISYVOTE_ROM struct noisyvote_link *link, noisyvote_word word, int32_t *sample) {
#if NOISYVOTE_FORMAT == NOISYVOTE_FORMAT_SIGN
    *sample = link->levels[word & 1];
    return true;
#elif NOISYVOTE_FORMAT == NOISYVOTE_FORMAT_FLOAT
    int exponent;
    const int32_t whole = unpacked_float(word, NOISYVOTE_EXPONENT_BITS, NOISYVOTE_MANTISSA_BITS, &exponent);
    *sample = (int32_t)rescaled(whole, exponent + link->shift, NEAREST_UP, NOISYVOTE_SAMPLE_BITS);
    return ~word >> NOISYVOTE_MANTISSA_BITS & low_bits(NOISYVOTE_EXPONENT_BITS);
#else
    const int64_t sign = (int64_t)1 << (link->word_bits - 1), bits = (int64_t)(word & low_bits(link->word_bits));
    *sample = (int32_t)rescaled((bits ^ sign) - sign, link->shift, NEAREST_UP, NOISYVOTE_SAMPLE_BITS);
    return true;
#endif
}

void noisyvote_clear(struct noisyvote_inbox *inbox) {
    for (unsigned node = 0; node < NOISYVOTE_NODES; node++) inbox->arrived[node] = false;
}

/* A node's words travel together, so one that is no number takes the others with it. */
void noisyvote_receive(struct noisyvote_inbox *inbox, unsigned node, const noisyvote_word *words) {
    bool are_numbers = true;
    if (node >= NOISYVOTE_NODES) return;
    for (unsigned word = 0; word < NOISYVOTE_WORDS; word++)
        are_numbers &= sample_of(&noisyvote_links[node][word], words[word], &inbox->samples[node][word]);
    inbox->arrived[node] = are_numbers;
}

void noisyvote_receive_samples(struct noisyvote_inbox *inbox, unsigned node, const int32_t *samples) {
    if (node >= NOISYVOTE_NODES) return;
    for (unsigned word = 0; word < NOISYVOTE_WORDS; word++)
        inbox->samples[node][word] = (int32_t)saturated(samples[word], NOISYVOTE_SAMPLE_BITS);
    inbox->arrived[node] = true;
}
