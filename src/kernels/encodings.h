/* Reading the block formats that have names of their own. */
#ifndef RMT_KERNELS_ENCODINGS_H
#define RMT_KERNELS_ENCODINGS_H

#include "kernels/stored.h"

/* One slab of one row, on its way from a file to a panel. Its fields are those of matrix.h. */
typedef struct {
    uint8_t codes[RMT_BLOCK];
    float scales[2], mins[2];
    uint16_t units[2];
} rmt_loose_slab;

/* The layout that holds a matrix with an encoding, without loss. */
rmt_layout rmt_encoding_layout(const rmt_stored *stored);

/* Reads `count` slabs from slab `first`, which starts a span, of the stored row at `place`. */
void rmt_decode_slabs(rmt_loose_slab *out, const rmt_stored *stored, size_t place, size_t first, size_t count);

#endif
