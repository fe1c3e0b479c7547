/* The usual scale maps a block's largest weight to the end of the integer range. One a little larger or smaller often
 * lets the other weights round better, so several are tried, each refined by least squares.
 *
 * The loops have fixed lengths and fixed partial sums, which compilers vectorise without changing a bit. */
#include "kernels/fit.h"

#include "kernels/arithmetic.h"

enum { PARTIALS = 8 };

static inline float nearest(float x, float least) {
    x = x > least ? x : least;
    x = x < -least - 1 ? x : -least - 1;
    return x + RMT_ROUNDER - RMT_ROUNDER;
}

/* How much of the block's energy the integers nearest to weights * factor capture under their best scale. */
static float try_factor(const float weights[RMT_BLOCK], float factor, float least, float *scale) {
    float wq[PARTIALS] = {0}, qq[PARTIALS] = {0};
    for (size_t k = 0; k < RMT_BLOCK; k += PARTIALS)
        for (size_t i = 0; i < PARTIALS; i++) {
            float q = nearest(weights[k + i] * factor, least);
            wq[i] += weights[k + i] * q;
            qq[i] += q * q;
        }
    float cross = 0, squares = 0;
    for (size_t i = 0; i < PARTIALS; i++) {
        cross += wq[i];
        squares += qq[i];
    }
    *scale = cross / squares;
    return cross * *scale;
}

float rmt_fit_block(int8_t q[RMT_BLOCK], const float weights[RMT_BLOCK], unsigned bits) {
    static const float stretches[] = {0, -0.25F, 0.25F, -0.5F, 0.5F, -0.75F, 0.75F};
    float least = -(float)(1 << (bits - 1)), peak = 0, scale = 0, best = 0;
    for (size_t k = 0; k < RMT_BLOCK; k++) peak = fabsf(weights[k]) > fabsf(peak) ? weights[k] : peak;
    for (size_t i = 0; i < RMT_COUNT(stretches) && fabsf(peak) > 1e-15F; i++) {
        float candidate = 0, captured = try_factor(weights, (least + stretches[i]) / peak, least, &candidate);
        if (captured > best) {
            best = captured;
            scale = candidate;
        }
    }
    scale = rmt_from_f16(rmt_to_f16(scale));
    float factor = scale != 0 ? 1 / scale : 0;
    for (size_t k = 0; k < RMT_BLOCK; k++) q[k] = (int8_t)(int)nearest(weights[k] * factor, least);
    return scale;
}
