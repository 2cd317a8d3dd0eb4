/* The test vectors. A float is given by its bits, so that results are compared bit for bit. */
#include "noisyvote.h"

/* Words, and what the combiner makes of those that are not lost. */
struct combination {
    noisyvote_word words[NOISYVOTE_NODES][NOISYVOTE_WORDS];
    bool lost[NOISYVOTE_NODES];
    int64_t scores[NOISYVOTE_WORDS];
    bool answered;
    uint32_t result;
};

struct inference {
    uint32_t features[NOISYVOTE_FEATURES], codes[NOISYVOTE_INPUTS];
    uint8_t statuses[NOISYVOTE_NODES], status; /* the second is that of a call in which no word is lost */
    struct combination combination;
};

/* A bit of a node's memory that is inverted for one inference. They are listed in the order of the inferences. */
struct flip {
    uint32_t inference, node, bit;
};

/* The first `plain` inferences are timed. They have no damage and no loss. */
struct counts {
    unsigned plain, inferences, flips, garbled, refused;
};

extern const struct counts counts;
extern const struct inference inferences[];
extern const struct flip flips[];
extern const struct combination garbled[];           /* words with flipped bits, for the combiner alone */
extern const uint32_t refused[][NOISYVOTE_FEATURES]; /* rows that the input coder must refuse */
