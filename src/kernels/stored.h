/* A matrix as a file stores it. */
#ifndef RMT_KERNELS_STORED_H
#define RMT_KERNELS_STORED_H

#include "kernels/matrix.h"

/* Block formats with names of their own. All are GGUF's but the last, which is MXFP4 as checkpoints have it: neighbours
 * share a byte of `data`, low bits first, and `scales` is [rows][depth / 32] exponent bytes. */
typedef enum {
    RMT_NO_ENCODING,
    RMT_Q4_0,
    RMT_Q4_1,
    RMT_Q5_0,
    RMT_Q5_1,
    RMT_Q8_0,
    RMT_Q2_K,
    RMT_Q3_K,
    RMT_Q4_K,
    RMT_Q5_K,
    RMT_Q6_K,
    RMT_IQ4_NL,
    RMT_IQ4_XS,
    RMT_MXFP4,
    RMT_MXFP4_APART,
    RMT_ENCODINGS
} rmt_encoding;

/* One row of `depth` weights for each output of a product. Whoever makes one has checked that the arrays are as long as
 * the sizes say; they need not be aligned. */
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

    rmt_encoding encoding; /* Set by rmt_stored_encoded. It decides what the fields above cannot say. */
    uint32_t paired_head;  /* If not 0, each run of so many rows has the rows of its two halves alternating. */
    uint32_t skipped;      /* Set by rmt_stored_rows: how many stored rows lie between two of these, */
    size_t pitch;          /* and how many rows a transposed matrix has in all. */
} rmt_stored;

/* Fills in all but `scales`. False if `depth` is not a whole number of the encoding's blocks, whose size is then in
 * out->block. The data is out->row_bytes for each row. */
bool rmt_stored_encoded(rmt_encoding encoding, const void *data, size_t rows, size_t depth, rmt_stored *out);

/* `count` rows from `first`, each `step` after the last: an expert of a stack, or a part of a fused matrix. They must
 * exist, and be whole heads if those are paired. */
rmt_stored rmt_stored_rows(const rmt_stored *stored, size_t first, size_t count, size_t step);

/* Equal for two matrices if and only if they are the same view of the same memory. */
typedef struct {
    uint64_t words[10];
} rmt_stored_key;
rmt_stored_key rmt_stored_key_of(const rmt_stored *stored);

/* Where a row is among the stored ones, counted from `data`. */
static inline size_t rmt_stored_row(const rmt_stored *stored, size_t row) {
    if (stored->paired_head) {
        size_t half = stored->paired_head / 2, within = row % stored->paired_head;
        row += within % half * 2 + within / half - within;
    }
    return row * (stored->skipped + 1);
}

/* The index of a float weight. */
static inline size_t rmt_stored_index(const rmt_stored *stored, size_t row, size_t k) {
    size_t place = rmt_stored_row(stored, row);
    return stored->transposed ? k * (stored->pitch ? stored->pitch : stored->rows) + place : place * stored->depth + k;
}

static inline size_t rmt_stored_blocks(const rmt_stored *stored) { return rmt_div_up(stored->depth, stored->block); }

#endif
