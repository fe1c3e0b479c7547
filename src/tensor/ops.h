/* A decoder's ops, and their attributes. */
#ifndef RMT_TENSOR_OPS_H
#define RMT_TENSOR_OPS_H

#include "base/error.h"
#include "tensor/experts/experts.h"
#include "tensor/packed.h"
#include "tensor/table.h"

/* Activations are f32 [rows, width], with one row for each token of a ragged batch. Model readers use the first group
 * of ops; the passes make the second. An op without a kernel is a source or a view, or is lowered before it runs.
 *
 *   input                      i32 [rows]: attributes.input says which
 *   constant                   [rows, depth] as attributes.stored describes it; a vector has one row
 *   slice(x)                   a range of each row
 *   given                      the range attributes.slice of the rows that the caller hands in
 *   join(a, b, ...)            rows side by side
 *   gather_rows(table, ids)    rows of a constant
 *   linear(x, weights)         x times the transpose of a constant
 *   add(a, b), mul(a, b)       either side may be a vector, which serves every row
 *   scale_rows(x)              x * attributes.factor
 *   soft_cap(x)                c * tanh(x / c), where c is attributes.factor
 *   activate(x)                the function attributes.activation
 *   rms_norm(x, gain)          each run of x that is as long as the vector `gain` is normalised apart
 *   layer_norm(x, gain, bias?) the same, less each run's mean
 *   by_length(is_long, a, b)   a, or b in a sequence of more than attributes.long_after tokens; rows or vectors
 *   sinusoid(positions, rates) cosine or sine of position * rate, the product rounded to f32
 *   rotary(x, cos, sin)        turns the first 2 * width(cos) features of each head
 *   attention(q, k, v, sinks?) with grouped queries, over the sequence so far; k and v are the new rows. A head's sink
 *                              is one more score in its softmax, which has no value
 *
 *   packed                     one or more constants in the kernels' layout
 *   take_rows(x, indices)
 *   quantize(x)                rows of rmt_row_block; a norm gives the same where attributes.norm.block is set
 *   packed_gather(packed, ids)
 *   packed_linear(x, packed, a?, b?)   f(x packed + a + b), or f(x gate) * (x up) + a + b if it is gated, where f is
 *                              the activation of attributes.product, if it has one */

typedef enum {
    RMT_INPUT_TOKENS,
    RMT_INPUT_POSITIONS,
    RMT_INPUT_IS_LONG, /* 1 in the rows of a sequence that is past the layout's `long_after`, else 0. */
    RMT_INPUT_WANTED,  /* The rows whose logits are asked for. */
    RMT_INPUT_COUNT
} rmt_input;

enum { RMT_MAX_INPUTS = 8 };

typedef struct {
    size_t heads, kv_heads;
    float scale;    /* 0: one over the root of the head size. */
    float soft_cap; /* Of the scaled scores. 0: none. */
    size_t window;  /* A row sees only the rows that are fewer than this many positions from it. 0: no limit. */
    /* A row sees later rows too. Each sequence is then whole in one step, and nothing is remembered of it. */
    bool is_bidirectional;
    size_t cache_head; /* Where its KV heads start in a page of its group. Set when it is placed. */
} rmt_attention;

typedef union {
    rmt_input input;
    rmt_stored stored;
    rmt_packed packed;
    rmt_stack stack;
    rmt_mixture mixture;
    size_t block; /* Of quantize. */
    bool is_sine;
    float factor;
    rmt_activation activation;
    size_t long_after;
    rmt_attention attention;
    struct {
        bool is_activated;
        rmt_activation activation;
    } product;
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
    void *own; /* Of an op that declares its attributes elsewhere: they lie in the graph's arena. */
} rmt_attributes;

#endif
