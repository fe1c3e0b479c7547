/* The usual scale maps a block's largest weight to the end of the integer range. One a little larger or smaller often
 * lets the other weights round better, so several are tried, each refined by least squares. An error counts in
 * proportion to its weight's magnitude, since clipping a large weight harms a model more than plain squares say.
 *
 * Every inner loop runs across the blocks, which compilers vectorise without changing a bit. */
#include "kernels/fit.h"

#include "kernels/arithmetic.h"

#define EACH_LANE(i) _Pragma("GCC unroll 4") for (size_t i = 0; (i) < RMT_FIT_LANES; (i)++)

static inline float nearest(float x, float least, float most) {
    x = x > least ? x : least;
    x = x < most ? x : most;
    return x + RMT_ROUNDER - RMT_ROUNDER;
}

void rmt_fit_blocks(float weights[RMT_BLOCK][RMT_FIT_LANES], unsigned bits, float scales[RMT_FIT_LANES]) {
    static const float stretches[] = {0, -0.25F, 0.25F, -0.5F, 0.5F, -0.75F, 0.75F};
    const float least = -(float)(1 << (bits - 1)), most = -least - 1;
    float peaks[RMT_FIT_LANES] = {0}, best[RMT_FIT_LANES] = {0}, chosen[RMT_FIT_LANES] = {0}, factors[RMT_FIT_LANES];
    for (size_t k = 0; k < RMT_BLOCK; k++)
        EACH_LANE(i) peaks[i] = fabsf(weights[k][i]) > fabsf(peaks[i]) ? weights[k][i] : peaks[i];

    for (size_t s = 0; s < RMT_COUNT(stretches); s++) {
        float cross[RMT_FIT_LANES] = {0}, squares[RMT_FIT_LANES] = {0};
        EACH_LANE(i) factors[i] = (least + stretches[s]) / peaks[i];
        for (size_t k = 0; k < RMT_BLOCK; k++) EACH_LANE(i) {
                float q = nearest(weights[k][i] * factors[i], least, most);
                float counted = q * fabsf(weights[k][i]);
                cross[i] += counted * weights[k][i];
                squares[i] += counted * q;
            }
        EACH_LANE(i) { /* The best scale captures most of the block's energy. Zeros keep a scale of 0, and damage gives
                          NaN. */
            float scale = cross[i] / squares[i], captured = cross[i] * scale;
            chosen[i] = (captured > best[i] ? scale : chosen[i]) + 0 * cross[i];
            best[i] = captured > best[i] ? captured : best[i];
        }
    }

    for (size_t i = 0; i < RMT_FIT_LANES; i++) {
        scales[i] = rmt_from_f16(rmt_to_f16(chosen[i]));
        factors[i] = scales[i] != 0 ? 1 / scales[i] : 0;
    }
    for (size_t k = 0; k < RMT_BLOCK; k++)
        EACH_LANE(i) weights[k][i] = nearest(weights[k][i] * factors[i], least, most);
}
