/* Weights as the kernels read them.
 *
 * A matrix is cut into panels of RMT_PANEL output columns, and a column is a vector lane. So a product never sums
 * across lanes, and each output has one order of summation whatever the row count, the thread or the instruction set.
 *
 * A float panel is [depth][RMT_PANEL]. A quantised panel is a run of slabs, RMT_BLOCK deep, each of one or two blocks:
 *   codes   uint8 [bits][RMT_PANEL][4]. Byte i of a column's lanes, read down the first axis from the low bits up, is
 *           the codes of its weights i, 4 + i, 8 + i and so on. So a shift and a mask give four neighbours to a lane;
 *   scales  [blocks][RMT_PANEL];
 *   mins    [blocks][RMT_PANEL], if the layout has them.
 * A weight is its code's value * scale + min. Scales and mins of type I8 are multiples of a unit: each span of RMT_SPAN
 * weights then starts with the f16 [RMT_PANEL] units of its scales, and those of its mins.
 * Columns and depth are padded with zeros. */
#ifndef RMT_KERNELS_MATRIX_H
#define RMT_KERNELS_MATRIX_H

#include "base/dtype.h"
#include "base/memory.h"

enum { RMT_PANEL = 32, RMT_BLOCK = 32, RMT_SPAN = 256, RMT_SPAN_SLABS = RMT_SPAN / RMT_BLOCK };

/* What 4-bit codes stand for where they are not evenly spaced. */
typedef enum { RMT_NO_TABLE, RMT_TABLE_NONLINEAR, RMT_TABLE_FP4 } rmt_table;
extern const int8_t rmt_table_values[][16];

/* There are kernels for 2, 3 and 6 bits in half blocks, for 5 bits and tables in whole ones, and 4 and 8 in both. */
typedef struct {
    size_t depth;
    rmt_dtype dtype; /* Of the weights if `bits` is 0, else of the scales. */
    uint8_t bits;
    uint8_t block; /* RMT_BLOCK or half of it. */
    bool has_mins;
    rmt_dtype min_dtype; /* I8 if and only if the scales are. */
    rmt_table table;
} rmt_layout;

/* Such as "bf16" or "q6". */
const char *rmt_layout_name(const rmt_layout *layout);

/* Where the parts of a quantised panel are, in bytes. */
typedef struct {
    size_t units;        /* The size of a span's units. */
    size_t scales, mins; /* From the start of a slab. */
    size_t slab;
} rmt_geometry;

static inline rmt_geometry rmt_geometry_of(const rmt_layout *layout) {
    size_t factors = (size_t)RMT_BLOCK / layout->block * RMT_PANEL;
    rmt_geometry sizes = {.scales = (size_t)RMT_PANEL * RMT_BLOCK * layout->bits / 8};
    sizes.units = layout->dtype == RMT_I8 ? (1U + layout->has_mins) * sizeof(uint16_t[RMT_PANEL]) : 0;
    sizes.mins = sizes.scales + factors * rmt_dtype_size(layout->dtype);
    sizes.slab = sizes.mins + (layout->has_mins ? factors * rmt_dtype_size(layout->min_dtype) : 0);
    return sizes;
}
static inline size_t rmt_units_offset(const rmt_geometry *sizes, size_t slab) {
    return slab / RMT_SPAN_SLABS * (sizes->units + RMT_SPAN_SLABS * sizes->slab);
}
static inline size_t rmt_slab_offset(const rmt_geometry *sizes, size_t slab) {
    return (slab / RMT_SPAN_SLABS + 1) * sizes->units + slab * sizes->slab;
}
static inline size_t rmt_slab_count(const rmt_layout *layout) { return rmt_div_up(layout->depth, RMT_BLOCK); }
static inline size_t rmt_panel_bytes(const rmt_layout *layout) {
    if (!layout->bits) return layout->depth * RMT_PANEL * rmt_dtype_size(layout->dtype);
    rmt_geometry sizes = rmt_geometry_of(layout);
    return rmt_div_up(layout->depth, RMT_SPAN) * sizes.units + rmt_slab_count(layout) * sizes.slab;
}

/* One column of one slab. */
typedef struct {
    int8_t values[RMT_BLOCK];
    float scales[2], mins[2];
} rmt_slab_column;

/* A code of 8 bits is a signed value. A narrower one is unsigned beside mins, and else 2^(bits - 1) above its value. */
rmt_slab_column rmt_read_slab(const rmt_layout *layout, const uint8_t *panel, size_t slab, size_t column);

/* Writes the `depth` weights of one column. This is how an embedding is read from the packed output head. */
void rmt_unpack_column(const rmt_layout *layout, const uint8_t *panel, size_t column, float *out);

/* A quantised product takes each row of activations as a run of these, of the weights' block size, in whole slabs. */
typedef struct {
    float scale;
    float sum;      /* The scale times the sum of q, which is what a min meets. */
    int32_t offset; /* -8 times the sum of q, which turns a product with unsigned nibbles into the signed one. */
    int8_t q[];
} rmt_row_block;

static inline size_t rmt_row_block_bytes(size_t block) { return sizeof(rmt_row_block) + block; }
static inline size_t rmt_row_bytes(size_t depth, size_t block) {
    return rmt_round_up(depth, RMT_BLOCK) / block * rmt_row_block_bytes(block);
}

#endif
