/* The table of kernels, and the choice of a variant for this processor.
 *
 * reference.c defines each kernel's arithmetic down to its roundings, and every variant gives those same bits for
 * finite input. Kernels take any n and float-aligned pointers, touch nothing else, never allocate and cannot fail. An
 * elementwise `out` may equal an input but not partly overlap one. */
#ifndef RMT_KERNELS_KERNELS_H
#define RMT_KERNELS_KERNELS_H

#include "base/cpu.h"
#include "kernels/matrix.h"

/* Part of a float panel: `depth` rows of RMT_PANEL elements. */
typedef struct {
    const void *data;
    rmt_dtype dtype; /* F32, F16, BF16 or I8. */
    size_t depth;
    const void *next; /* What will be read after it, to be fetched meanwhile. Never dereferenced. */
} rmt_float_panel;

/* Some rows and a whole panel. */
typedef struct {
    const uint8_t *panel, *rows;
    size_t count;
    float *out; /* [count][RMT_PANEL] */
} rmt_product;

/* Each is within 5e-7 of the true function, times |x| where that is more than 1. */
typedef enum { RMT_SILU, RMT_GELU, RMT_GELU_TANH, RMT_RELU, RMT_SIGMOID, RMT_TANH, RMT_ACTIVATIONS } rmt_activation;

/* What turns a product's tile, [count][RMT_PANEL], into `width` columns of its result. In this order: a gated tile's
 * first half is activated and multiplied by its second; the addends are added; an ungated one may be activated. */
typedef struct {
    float *out;
    const float *addends[2]; /* Either may be NULL. */
    size_t out_stride, addend_strides[2], width;
    rmt_activation activation;
    bool is_gated, is_activated;
} rmt_finishing;

/* What one token brings to a panel of the delta rule's state, which is [depth][RMT_PANEL]. */
typedef struct {
    const float *query, *key; /* [depth] */
    const float *value;       /* [RMT_PANEL] */
    size_t depth;
    float log_decay, strength;
} rmt_delta_token;

/* A product with few rows is bound by memory, and processors differ in how they read that best. Zen 3 is a fifth faster
 * from four places at once than from one, however far ahead it prefetches. Zen 5 is half as fast from four as from one
 * with prefetching. So each instruction set says how many such products to make at a time, as suits its processors. */
enum { RMT_MOST_SIDE_BY_SIDE = 4 };

typedef struct {
    rmt_isa isa;
    size_t side_by_side;

    /* out[r][0..RMT_PANEL) += rows[r][0..depth) times the panel, by fused multiply-adds in order of depth. */
    void (*product_float)(const rmt_float_panel *panel, const float *rows, size_t row_stride, size_t count, float *out,
                          size_t out_stride);

    /* Each product's out = its quantised rows times its quantised panel. Each block is summed exactly in integers, and
     * the blocks, each followed by its min, are added in order by fused multiply-adds. */
    void (*product_quantized)(const rmt_layout *layout, const rmt_product *products, size_t n);

    /* n floats to a run of rmt_row_block, padded with zeros to a whole slab. */
    void (*quantize)(uint8_t *out, const float *x, size_t n, size_t block);
    void (*to_f16)(uint16_t *out, const float *x, size_t n);

    void (*add)(float *out, const float *a, const float *b, size_t n);
    void (*mul)(float *out, const float *a, const float *b, size_t n);
    void (*scale)(float *out, const float *x, float factor, size_t n);             /* x * factor */
    void (*blend)(float *out, float keep, const float *x, float factor, size_t n); /* out * keep + x * factor */

    /* out = f(x), times `gated` unless that is NULL. */
    void (*activate)(float *out, rmt_activation f, const float *x, const float *gated, size_t n);

    void (*finish)(const rmt_finishing *how, const float *tile, size_t count);

    /* Turns the pairs (x[i], x[n + i]) by the angles whose cosines and sines are given. */
    void (*rotate)(float *out, const float *x, const float *cos, const float *sin, size_t n);

    /* Sums take element i into partial sum i % RMT_PANEL, and fold those by halves. exp is 0 from -80 down to
     * -infinity. A NULL bias is zero. */
    void (*rms_norm)(float *out, const float *x, const float *gain, float epsilon, size_t n);
    void (*layer_norm)(float *out, const float *x, const float *gain, const float *bias, float epsilon, size_t n);
    float (*exp_sum)(float *out, const float *x, float shift, size_t n); /* out = exp(x - shift); gives their sum. */
    float (*max)(const float *x, size_t n);                              /* -infinity for none. NaNs are passed over. */

    /* For logits. copy_max gives +infinity if there is a NaN. exp2_sum writes 2^((x - shift) * factor), which must be
     * at most 1 and is 0 from 2^-127 down, and gives the sum. reach sets a bit for each x that is at least `floor`. The
     * last two take only multiples of RMT_PANEL. */
    float (*copy_max)(float *out, const float *x, size_t n);
    float (*exp2_sum)(float *out, const float *x, float shift, float factor, size_t n);
    void (*reach)(uint32_t *bits, const float *x, float floor, size_t n);

    /* out[i] = the sum of rows[tap][i] * weights[tap * stride + i], by fused multiply-adds in order of tap. */
    void (*convolve)(float *out, const float *const *rows, const float *weights, size_t stride, size_t taps, size_t n);

    /* With S = before * exp(log_decay): after = S + key strength (value - key S), and out[RMT_PANEL] = query after.
     * `after` may equal `before`. */
    void (*delta_rule)(float *out, float *after, const float *before, const rmt_delta_token *token);
} rmt_kernels;

/* `isa` must be one that the processor has. The table is static. */
const rmt_kernels *rmt_kernels_for(rmt_isa isa);

#endif
