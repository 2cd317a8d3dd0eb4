/* The combiner's output: from the scores to a class, or through any link function to a prediction. */
#include "arithmetic.h"
#include "noisyvote.h"

#if NOISYVOTE_CLASSES == 2

static float result_of(const struct noisyvote_inbox *inbox) {
    const int64_t score = noisyvote_score(inbox, 0);
    const bool is_positive = score > 0 || (score == 0 && NOISYVOTE_TIE > 0);
    return is_positive == NOISYVOTE_POSITIVE_CLASS ? 1.0f : 0.0f;
}

#elif NOISYVOTE_CLASSES

/* The first class with the largest score. */
static float result_of(const struct noisyvote_inbox *inbox) {
    int64_t largest = INT64_MIN;
    unsigned decided = 0;
    for (unsigned word = 0; word < NOISYVOTE_WORDS; word++) {
        const int64_t score = noisyvote_score(inbox, word);
        if (score <= largest) continue;
        largest = score;
        decided = word;
    }
    return to_float(decided, 0);
}

#else

#if NOISYVOTE_LINK == NOISYVOTE_LINK_NONE
static float prediction(int64_t value) { return to_float(value, NOISYVOTE_VALUE_EXPONENT); }
#else
enum { POINT = 30, HIGHEST_POWER = 100, TERMS = 11 };

/* The value is x. A log link gives 2^x, and a logistic one 1/(1 + 2^x). Numbers here have POINT fraction bits. */
static float prediction(int64_t value) {
    static const int32_t POWER_SERIES[TERMS] = {
        1073741824, 744261118, 257941248, 59597083, 10327387, 1431680, 165394, 16377, 1419, 109, 8,
    };
    const int64_t most = (int64_t)HIGHEST_POWER << POINT;
    const int64_t power = limited(floored(value, -NOISYVOTE_VALUE_EXPONENT - POINT), -most, most);
    const int64_t fraction = (int64_t)((uint64_t)power & low_bits(POINT));
    const int whole = (int)floored(power, POINT), above = whole > 0 ? whole : 0, below = above - whole;
    int64_t raised = 0;
    for (int term = TERMS; term--;) raised = (raised * fraction >> POINT) + POWER_SERIES[term];
    if (NOISYVOTE_LINK == NOISYVOTE_LINK_LOG) return to_float(raised, whole - POINT);
    const int64_t denominator = floored(raised, below) + floored((int64_t)1 << POINT, above);
    return to_float(((int64_t)1 << 62) / denominator, POINT - 62 - above);
}
#endif

float noisyvote_prediction(int64_t score) {
    const int64_t kept = floored(score, NOISYVOTE_SHIFT_BEFORE);
    return prediction(floored(kept * NOISYVOTE_FACTOR, NOISYVOTE_SHIFT_AFTER) + NOISYVOTE_ADDEND);
}

static float result_of(const struct noisyvote_inbox *inbox) { return noisyvote_prediction(noisyvote_score(inbox, 0)); }

#endif

int noisyvote_combine(const struct noisyvote_inbox *inbox, float *result) {
    for (unsigned node = 0; node < NOISYVOTE_NODES; node++) {
        if (!inbox->arrived[node]) continue;
        *result = result_of(inbox);
        return NOISYVOTE_OK;
    }
    *result = noisyvote_fallback;
    return NOISYVOTE_NO_ANSWER;
}
