/* An ensemble, exported by noisyvote. README.md describes the design, and how to integrate it.
 *
 * The code is C99, and also C++17. It uses no heap, no library, and no floating-point arithmetic; a float must be
 * IEEE 754's binary32.
 */
#ifndef NOISYVOTE_H
#define NOISYVOTE_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "design.h"
#include "walk.h"

/* An AVR copies its constants into RAM, unless they are in this address space. It needs -std=gnu99. */
#if defined(__AVR__) && defined(__FLASH) && !defined(__cplusplus)
#define NOISYVOTE_ROM __flash
#else
#define NOISYVOTE_ROM
#endif

enum noisyvote_status {
    NOISYVOTE_OK,
    NOISYVOTE_NO_ANSWER, /* no word reached the combiner */
    NOISYVOTE_BAD_INPUT, /* a feature is infinite, out of its range, an unknown category, or an unexpected gap */
    NOISYVOTE_DEGRADED,  /* an answer was written, but without some nodes */
    NOISYVOTE_OVERFLOW,  /* an answer or a word was written, but a node's sum was out of its word's range */
    NOISYVOTE_DETECTED_ERROR = NOISYVOTE_DEGRADED /* of a node: it met an error that it cannot correct, and sends nothing */
};

/* The whole design on one chip */

/* Takes NOISYVOTE_FEATURES raw features, with NaN for a gap. Writes the prediction, or the class's index.
 * Returns any status; with NOISYVOTE_BAD_INPUT or NOISYVOTE_NO_ANSWER it writes noisyvote_fallback. */
int noisyvote_predict(const float *features, float *result);

/* The same. It also counts the nodes that detected an error, and whose words the result does without. */
int noisyvote_predict_flagged(const float *features, float *result, unsigned *flagged);

/* Scrubs every node. Returns the number of 32-bit cells that it repaired. */
uint32_t noisyvote_scrub(void);

/* A node */

/* One of the NOISYVOTE_WORDS of a node: the image that it comes from, and how its sum becomes a word. */
struct noisyvote_member {
    struct noisyvote_image image;
    uint8_t word_bits;
    int16_t shift; /* a unit of the sum is 2^shift units of the word, or is worth 2^shift for a floating word */
};

struct noisyvote_node {
    const NOISYVOTE_ROM struct noisyvote_member *members;
    volatile uint32_t *memory; /* `cells` for the images, and one that says whether they have been loaded */
    const NOISYVOTE_ROM uint32_t *intact;
    uint32_t cells;
};

/* node_0.c defines noisyvote_node_0, and so on. The list of them all is in nodes.c. */
extern const struct noisyvote_node NOISYVOTE_NODE_NAMES;
extern const struct noisyvote_node *const noisyvote_nodes[NOISYVOTE_NODES];

/* Turns the raw features into the NOISYVOTE_CODE_BYTES that all nodes read. Returns NOISYVOTE_OK or _BAD_INPUT. */
int noisyvote_code(const float *features, uint8_t *codes);

/* Writes the NOISYVOTE_WORDS words that the node sends. Returns NOISYVOTE_OK, _OVERFLOW or _DETECTED_ERROR. */
int noisyvote_node_run(const struct noisyvote_node *node, const uint8_t *codes, noisyvote_word *words);

/* Rewrites the node's memory from its intact copy. Returns the number of 32-bit cells that it repaired. */
uint32_t noisyvote_node_scrub(const struct noisyvote_node *node);

/* The combiner */

/* What has reached the combiner for one inference. A sample is a word in units of 2^NOISYVOTE_SAMPLE_EXPONENT. */
struct noisyvote_inbox {
    int32_t samples[NOISYVOTE_NODES][NOISYVOTE_WORDS];
    bool arrived[NOISYVOTE_NODES];
};

/* The result without an answer: a regressor's mean target on the training rows, or -1 for no class. */
extern const float noisyvote_fallback;

/* Begins an inference, with every word missing. */
void noisyvote_clear(struct noisyvote_inbox *inbox);

/* Takes one node's words, as it sent them. A node that does not exist is ignored. */
void noisyvote_receive(struct noisyvote_inbox *inbox, unsigned node, const noisyvote_word *words);

/* Takes them as samples, from the converter of an analogue link. Samples that are out of range saturate. */
void noisyvote_receive_samples(struct noisyvote_inbox *inbox, unsigned node, const int32_t *samples);

/* The score of one of the NOISYVOTE_WORDS words. At least one node must have arrived. */
int64_t noisyvote_score(const struct noisyvote_inbox *inbox, unsigned word);

#if !NOISYVOTE_CLASSES
/* The prediction for a score, such as one from the Verilog. */
float noisyvote_prediction(int64_t score);
#endif

/* Writes the result from the words that arrived. Returns NOISYVOTE_OK or NOISYVOTE_NO_ANSWER. */
int noisyvote_combine(const struct noisyvote_inbox *inbox, float *result);

/* Names, in UTF-8. Nothing else needs names.c or name_tables.c. */

extern const char *const noisyvote_feature_names[NOISYVOTE_FEATURES];
#if NOISYVOTE_CLASSES
extern const char *const noisyvote_class_names[NOISYVOTE_CLASSES];
#endif

/* Writes the number that stands for this category of a feature. Returns NOISYVOTE_OK or NOISYVOTE_BAD_INPUT. */
int noisyvote_category(unsigned feature, const char *name, float *number);

#ifdef __cplusplus
}
#endif

#endif
