/* A network, as the image that an exported node runs. */
#ifndef NOISYVOTE_WALK_H
#define NOISYVOTE_WALK_H

#include "network.h"

enum noisyvote_protection { NOISYVOTE_NONE, NOISYVOTE_PARITY, NOISYVOTE_SECDED, NOISYVOTE_TMR };

#define noisyvote_image noisyvote_network

/* Writes all the network's sums on one row of codes. Returns false on a detected error. */
static inline bool noisyvote_walk(const struct noisyvote_network *image, const uint8_t *row, int64_t *sums) {
    if (!noisyvote_network_run(image, row)) return false;
    for (uint32_t at = 0; at < noisyvote_network_sums(image); at++) sums[at] = noisyvote_network_sum(image, at);
    return true;
}

#endif
