/* Weights as the kernels read them.
 *
 * A matrix is cut into panels of RMT_PANEL output columns, and a column is a vector lane. So a product never sums
 * across lanes, and each output has one order of summation whatever the row count, the thread or the instruction set.
 *
 * A float panel is [depth][RMT_PANEL]. A quantised panel is a run of blocks along the depth, each of:
 *   quants  8-bit: int8 [block / 4][RMT_PANEL][4], so that a lane holds four consecutive weights of its column;
 *           4-bit: uint8 [block / 8][RMT_PANEL][4], with q + 8 of four weights in the low nibbles and four in the high;
 *   scales  [RMT_PANEL], of f16 where that loses nothing, else of f32;
 *   mins    f32 [RMT_PANEL], only for weights with zero points.
 * A weight is q * scale + min. Columns and depth are padded with zeros. */
#ifndef RMT_KERNELS_MATRIX_H
#define RMT_KERNELS_MATRIX_H

#include "base/dtype.h"
#include "base/memory.h"

enum { RMT_PANEL = 32, RMT_BLOCK = 32 };

typedef struct {
    size_t depth;
    rmt_dtype dtype; /* Of the weights if `bits` is 0, else of the scales. */
    uint8_t bits;    /* 0, 4 or 8. */
    uint8_t block;   /* RMT_BLOCK or half of it. */
    bool has_mins;
} rmt_layout;

static inline size_t rmt_quant_bytes(const rmt_layout *layout) {
    return (size_t)RMT_PANEL * layout->block * layout->bits / 8;
}
static inline size_t rmt_mins_offset(const rmt_layout *layout) {
    return rmt_quant_bytes(layout) + RMT_PANEL * rmt_dtype_size(layout->dtype);
}
static inline size_t rmt_block_bytes(const rmt_layout *layout) {
    return rmt_mins_offset(layout) + (layout->has_mins ? RMT_PANEL * sizeof(float) : 0);
}
static inline size_t rmt_block_count(const rmt_layout *layout) { return rmt_div_up(layout->depth, layout->block); }
static inline size_t rmt_panel_bytes(const rmt_layout *layout) {
    if (!layout->bits) return layout->depth * RMT_PANEL * rmt_dtype_size(layout->dtype);
    return rmt_block_count(layout) * rmt_block_bytes(layout);
}

/* The signed q of weight `k` in one column of a block. */
static inline int rmt_block_quant(const rmt_layout *layout, const uint8_t *block, size_t column, size_t k) {
    if (layout->bits == 8) return (int8_t)block[(k / 4 * RMT_PANEL + column) * 4 + k % 4];
    return (block[(k / 8 * RMT_PANEL + column) * 4 + k % 4] >> (k & 4) & 15) - 8;
}

/* Writes the `depth` weights of one column. This is how an embedding is read from the packed output head. */
void rmt_unpack_column(const rmt_layout *layout, const uint8_t *panel, size_t column, float *out);

/* A quantised product takes each row of activations as a run of these, with the weights' block size. */
typedef struct {
    float scale;
    int32_t offset; /* -8 times the sum of q, which turns a product with unsigned nibbles into the signed one. */
    int8_t q[];
} rmt_row_block;

static inline size_t rmt_row_block_bytes(size_t block) { return sizeof(rmt_row_block) + block; }
static inline size_t rmt_row_bytes(size_t depth, size_t block) {
    return rmt_div_up(depth, block) * rmt_row_block_bytes(block);
}

#endif
