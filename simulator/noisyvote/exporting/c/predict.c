/* The whole design on one chip. */
#include "noisyvote.h"

int noisyvote_predict_flagged(const float *features, float *result, unsigned *flagged) {
    uint8_t codes[NOISYVOTE_CODE_BYTES];
    struct noisyvote_inbox inbox;
    bool is_degraded = false, has_overflowed = false;
    *flagged = 0;
    if (noisyvote_code(features, codes) != NOISYVOTE_OK) {
        *result = noisyvote_fallback;
        return NOISYVOTE_BAD_INPUT;
    }
    noisyvote_clear(&inbox);
    for (unsigned node = 0; node < NOISYVOTE_NODES; node++) {
        noisyvote_word words[NOISYVOTE_WORDS];
        const int status = noisyvote_node_run(noisyvote_nodes[node], codes, words);
        if (status == NOISYVOTE_DETECTED_ERROR) ++*flagged;
        else noisyvote_receive(&inbox, node, words);
        is_degraded |= !inbox.arrived[node];
        has_overflowed |= status == NOISYVOTE_OVERFLOW;
    }
    if (noisyvote_combine(&inbox, result) != NOISYVOTE_OK) return NOISYVOTE_NO_ANSWER;
    return is_degraded ? NOISYVOTE_DEGRADED : has_overflowed ? NOISYVOTE_OVERFLOW : NOISYVOTE_OK;
}

int noisyvote_predict(const float *features, float *result) {
    unsigned flagged;
    return noisyvote_predict_flagged(features, result, &flagged);
}

uint32_t noisyvote_scrub(void) {
    uint32_t repaired = 0;
    for (unsigned node = 0; node < NOISYVOTE_NODES; node++) repaired += noisyvote_node_scrub(noisyvote_nodes[node]);
    return repaired;
}
