/* A decoder's ops, and their attributes. */
#ifndef RMT_TENSOR_OPS_H
#define RMT_TENSOR_OPS_H

#include "base/error.h"
#include "kernels/pack.h"
#include "tensor/table.h"

/* Activations are f32 [rows, width], with one row for each token of a ragged batch. Model readers use the first group
 * of ops; the passes make the second. An op without a kernel is a source or a view, or is lowered before it runs.
 *
 *   input                      i32 [rows]: attributes.input says which
 *   constant                   [rows, depth] as attributes.stored describes it; a vector has one row
 *   slice(x)                   a range of each row
 *   gather_rows(table, ids)    rows of a constant
 *   linear(x, weights)         x times the transpose of a constant
 *   add(a, b), mul(a, b)       either side may be a vector, which serves every row
 *   rms_norm(x, gain)          each run of x that is as long as the vector `gain` is normalised apart
 *   sinusoid(positions, rates) cosine or sine of position * rate, the product rounded to f32
 *   rotary(x, cos, sin)        turns the first 2 * width(cos) features of each head
 *   attention(q, k, v)         causal, with grouped queries, over the sequence so far; k and v are the new rows
 *
 *   packed                     one or more constants in the kernels' layout
 *   take_rows(x, indices)
 *   quantize(x)                rows of rmt_row_block; rms_norm gives the same where attributes.norm.block is set
 *   packed_gather(packed, ids)
 *   packed_linear(x, packed, a?, b?)   the product, or silu(x gate) * (x up) if it is gated; plus a, plus b */

typedef enum {
    RMT_INPUT_TOKENS,
    RMT_INPUT_POSITIONS,
    RMT_INPUT_IS_LONG, /* 1 in the rows of a sequence that is past the layout's `long_after`, else 0. */
    RMT_INPUT_WANTED,  /* The rows whose logits are asked for. */
    RMT_INPUT_COUNT
} rmt_input;

enum { RMT_MAX_INPUTS = 4, RMT_MAX_PARTS = 3 };

/* Constants side by side as the columns of one matrix. If it is `gated` there are two, and each panel is half of the
 * first and half of the second. */
typedef struct {
    const rmt_stored *parts[RMT_MAX_PARTS];
    size_t part_count, columns;
    bool gated;
    rmt_layout layout;
    const uint8_t *panels;
} rmt_packed;

/* How many of the result's columns a panel gives. */
static inline size_t rmt_packed_panel_width(const rmt_packed *matrix) {
    return matrix->gated ? RMT_PANEL / 2 : RMT_PANEL;
}
static inline size_t rmt_packed_panels(const rmt_packed *matrix) {
    return rmt_div_up(matrix->columns, rmt_packed_panel_width(matrix));
}

typedef union {
    rmt_input input;
    rmt_stored stored;
    rmt_packed packed;
    size_t block; /* Of quantize. */
    bool is_sine;
    struct {
        size_t start, width;
    } slice;
    struct {
        float epsilon;
        size_t block;
    } norm;
    struct {
        size_t head_size;
        bool interleaved; /* Feature 2i pairs with 2i + 1, not i with i + width(cos). */
    } rotary;
    struct {
        size_t heads, kv_heads;
        float scale;       /* 0: one over the root of the head size. */
        size_t cache_head; /* Where its KV heads start in a page. Set by the passes. */
    } attention;
} rmt_attributes;

#endif
