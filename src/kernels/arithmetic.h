/* Constants and scalar steps that the reference and its variants must have in common to give the same bits. */
#ifndef RMT_KERNELS_ARITHMETIC_H
#define RMT_KERNELS_ARITHMETIC_H

#include "kernels/kernels.h"

#include <math.h>

/* Adding this to a small float rounds it to an integer, which then stands in the sum's low bits. Unlike a conversion,
 * it does the same on every processor even for a NaN. */
#define RMT_ROUNDER 0x1.8p23F

/* exp(x) = 2^n exp(r), with r = x - n ln 2 and a Taylor series for exp(r). Below the least argument the result is 0,
 * long before it would be a slow denormal. */
#define RMT_EXP_LEAST (-80.0F)
#define RMT_EXP_MOST 80.0F
#define RMT_LOG2_E 0x1.715476p0F
#define RMT_LN2_HIGH 0x1.62e43p-1F
#define RMT_LN2_LOW (-0x1.05c61p-29F)
#define RMT_EXP_SERIES                                                                                                 \
    { 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1 }

/* 2^x = 2^n 2^r, with r = x - n and the polynomial of least relative error for |r| <= 1/2. Rounding leaves n + 127 in
 * the low bits, which are then the exponent field of 2^n, and of 0 for the least argument. */
#define RMT_EXP2_LEAST (-127.0F)
#define RMT_EXP2_ROUNDER (RMT_ROUNDER + 127)
#define RMT_EXP2_SERIES                                                                                                \
    { 0.0013264724F, 0.009671519F, 0.05550734F, 0.24022242F, 0.693147F, 1 }

/* The normal distribution's tail beyond x >= 0 is exp(-x^2 / 2) t P(t), with t = 1 / (1 + slope x): Abramowitz and
 * Stegun, 7.1.26. */
#define RMT_TAIL_SLOPE 0.231641888F
#define RMT_TAIL_SERIES                                                                                                \
    { 0.5307027145F, -0.7265760135F, 0.7107068705F, -0.142248368F, 0.127414796F }

/* GELU's tanh form is x logistic(x (linear + cubic x^2)). */
#define RMT_GELU_LINEAR 1.595769122F
#define RMT_GELU_CUBIC 0.071354816F

/* A stronger decay leaves nothing, since what it would leave is lost in rounding and may be a slow denormal. */
#define RMT_LEAST_LOG_DECAY (-40.0F)

static inline float rmt_rms_factor(float sum_of_squares, size_t n, float epsilon) {
    return 1 / sqrtf(sum_of_squares / (float)n + epsilon);
}

/* The larger of a block's peak so far and x's magnitude. A NaN makes it infinite, and so is not rounded away. */
static inline float rmt_raise_peak(float peak, float x) {
    return isnan(x) ? INFINITY : fabsf(x) > peak ? fabsf(x) : peak;
}

/* What scales a block whose largest magnitude is `peak` into [-127, 127]. */
static inline float rmt_quantize_factor(float peak) { return peak > 1e-30F ? 127 / peak : 0; }

static inline void rmt_finish_row_block(rmt_row_block *block, float peak, int32_t sum) {
    block->scale = peak / 127;
    block->sum = block->scale * (float)sum;
    block->offset = -8 * sum;
}

extern const rmt_kernels rmt_kernels_scalar, rmt_kernels_avx2, rmt_kernels_avx512, rmt_kernels_neon;

/* The table of a file that defines SIDE_BY_SIDE, and every kernel under its own name. */
#define RMT_KERNEL_TABLE(isa)                                                                                          \
    {                                                                                                                  \
        isa, SIDE_BY_SIDE, product_float, product_quantized, quantize, to_f16, add, mul, scale, blend, activate,       \
            finish, rotate, rms_norm, layer_norm, exp_sum, max, copy_max, exp2_sum, reach, convolve, delta_rule        \
    }

#endif
