/* From a matrix as a file stores it to the panels that the kernels read. */
#ifndef RMT_KERNELS_PACK_H
#define RMT_KERNELS_PACK_H

#include "kernels/matrix.h"

/* A matrix with one row of `depth` weights for each output of a product. Whoever makes one has checked that the arrays
 * are as long as the sizes say; they need not be aligned. */
typedef struct {
    size_t rows, depth;
    const void *data;
    rmt_dtype dtype; /* Of the weights if `bits` is 0, else of the scales: F32, F16 or BF16. */
    bool transposed; /* Float weights only: stored [depth][rows]. */

    /* Quantised weights are (q - zero) * scale, with one zero and one scale for each `block` (a power of two from 16)
     * along a row. Rows are `row_bytes` apart, and neighbours share a byte, low bits first. */
    uint8_t bits;   /* 2, 4 or 8. */
    bool is_signed; /* q and packed zeros are two's complement, and the zero defaults to 0, not 2^(bits - 1). */
    size_t block, row_bytes;
    const void *scales; /* [rows][blocks] */
    const void *zeros;  /* NULL for the default. Packed like the weights, each row padded to a byte; or, */
    bool float_zeros;   /* with this, [rows][blocks] of `dtype`. */
} rmt_stored;

/* The layout that holds `stored` without loss. If it is float and `bits` is 4 or 8, the one that quantises it. */
rmt_layout rmt_layout_for(const rmt_stored *stored, unsigned bits);

/* Makes `layout` hold what `other` does too. False if they differ in more than the width of their scales and in mins.
 */
bool rmt_layout_merge(rmt_layout *layout, const rmt_layout *other);

/* Packs `count` rows of `stored`, from `row`, as the columns from `column` of a zeroed panel. */
void rmt_pack(const rmt_layout *layout, uint8_t *panel, size_t column, const rmt_stored *stored, size_t row,
              size_t count);

#endif
