/* An int8 neural network that runs from a memory image. The firmware and every exported network share it.
 * Its results are those of the reference kernels of TensorFlow Lite Micro. */
#ifndef NOISYVOTE_NETWORK_H
#define NOISYVOTE_NETWORK_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An AVR copies its constants into RAM, unless they are in this address space. */
#if defined(__AVR__) && defined(__FLASH) && !defined(__cplusplus)
#define NOISYVOTE_ROM __flash
#else
#define NOISYVOTE_ROM
#endif

struct noisyvote_network {
    /* The words of the weights, the biases and the scales, in three banks. They change behind the compiler's back. */
    const volatile uint32_t *cells;
    const NOISYVOTE_ROM int32_t *description; /* the layers' shapes and constants */
    int8_t *scratch;                          /* working memory, which one inference has to itself */
    uint8_t weight_protection, bias_protection, scale_protection;
    /* Packed words have only the bits in use, and TMR's copies are whole banks, one after another. They must be
     * followed by one more cell that may be read. Otherwise a word takes 64 bits, with its copies beside it. */
    bool is_packed;
};

/* How many sums the network gives. */
uint32_t noisyvote_network_sums(const struct noisyvote_network *network);

/* Runs the network on one row of 16-bit little-endian codes. Returns false on a detected error. */
bool noisyvote_network_run(const struct noisyvote_network *network, const uint8_t *row);

/* One of the sums of the last run. */
int32_t noisyvote_network_sum(const struct noisyvote_network *network, uint32_t index);

#ifdef __cplusplus
}
#endif

#endif
