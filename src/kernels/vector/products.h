/* Vector products with float weights. See lanes.h.
 *
 * A tile is some rows by some vectors of a panel. Its shape decides only how often operands are loaded: each lane does
 * the reference's operations in the reference's order. The including file gives the shape that fills its registers:
 * FLOAT_ROWS by a whole panel. */
#ifndef RMT_KERNELS_VECTOR_PRODUCTS_H
#define RMT_KERNELS_VECTOR_PRODUCTS_H

#include "kernels/vector/lanes.h"

#ifndef COMPUTE_NOW /* For an instruction set whose tile leaves no register to spare. */
#define COMPUTE_NOW(value) (void)(value)
#endif

INLINE void float_tile(const rmt_float_panel *panel, const rmt_dtype dtype, const float *x, size_t x_stride,
                       const size_t rows, const bool prefetches, float *out, size_t out_stride) {
    const size_t step = RMT_PANEL * rmt_dtype_size(dtype);
    floats sums[FLOAT_ROWS][PANEL_VECTORS];
    RMT_UNROLL
    for (size_t i = 0; i < rows * PANEL_VECTORS; i++) {
        size_t r = i / PANEL_VECTORS, v = i % PANEL_VECTORS;
        sums[r][v] = load(out + r * out_stride + v * LANES);
    }
    const uint8_t *weights = panel->data;
    uintptr_t ahead = (uintptr_t)panel->next - (uintptr_t)weights;
#pragma GCC unroll 4
    for (size_t k = 0, depth = panel->depth; k < depth; k++, weights += step) {
        if (prefetches) prefetch((uintptr_t)weights + ahead, step);
        floats factors[FLOAT_ROWS];
        RMT_UNROLL
        for (size_t r = 0; r < rows; r++) factors[r] = splat(x[r * x_stride + k]);
        RMT_UNROLL
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            floats w = load_as(dtype, weights, v);
            RMT_UNROLL
            for (size_t r = 0; r < rows; r++) {
                sums[r][v] = fused(factors[r], w, sums[r][v]);
                COMPUTE_NOW(sums[r][v]);
            }
        }
    }
    RMT_UNROLL
    for (size_t i = 0; i < rows * PANEL_VECTORS; i++) {
        size_t r = i / PANEL_VECTORS, v = i % PANEL_VECTORS;
        store(out + r * out_stride + v * LANES, sums[r][v]);
    }
}

/* Whole tiles after the first would only ask for the same lines again, which costs a sixth of their time. */
INLINE void float_tiles(const rmt_float_panel *panel, const rmt_dtype dtype, const float *x, size_t x_stride,
                        size_t count, float *out, size_t out_stride) {
    for (size_t r = 0; r < count;) {
        size_t left = count - r, rows = left >= FLOAT_ROWS ? FLOAT_ROWS : rmt_min(left, 3);
        const float *first = x + r * x_stride;
        float *to = out + r * out_stride;
        if (rows == 1) float_tile(panel, dtype, first, x_stride, 1, true, to, out_stride);
        else if (rows == 2) float_tile(panel, dtype, first, x_stride, 2, true, to, out_stride);
        else if (rows < FLOAT_ROWS) float_tile(panel, dtype, first, x_stride, 3, true, to, out_stride);
        else if (r == 0) float_tile(panel, dtype, first, x_stride, FLOAT_ROWS, true, to, out_stride);
        else float_tile(panel, dtype, first, x_stride, FLOAT_ROWS, false, to, out_stride);
        r += rows;
    }
}

__attribute__((noinline)) static void multiply_f32(const rmt_float_panel *panel, const float *x, size_t x_stride,
                                                   size_t count, float *out, size_t out_stride) {
    float_tiles(panel, RMT_F32, x, x_stride, count, out, out_stride);
}

/* For types that take two instructions to widen. With many rows it pays to do that once, a cacheful at a time. */
INLINE void widened_tiles(const rmt_float_panel *panel, const rmt_dtype dtype, const float *x, size_t x_stride,
                          size_t count, float *out, size_t out_stride) {
    enum { ROWS_WORTH_WIDENING = 16, MOST_DEPTH = 128 };
    if (count < ROWS_WORTH_WIDENING) {
        float_tiles(panel, dtype, x, x_stride, count, out, out_stride);
        return;
    }
    const size_t step = RMT_PANEL * rmt_dtype_size(dtype);
    _Alignas(RMT_CACHE_LINE) floats widened[MOST_DEPTH][PANEL_VECTORS];
    for (size_t first = 0; first < panel->depth; first += MOST_DEPTH) {
        rmt_float_panel part = {widened, RMT_F32, rmt_min(MOST_DEPTH, panel->depth - first), widened};
        for (size_t k = 0; k < part.depth; k++) {
            prefetch((uintptr_t)panel->next + (first + k) * step, step);
            RMT_UNROLL
            for (size_t v = 0; v < PANEL_VECTORS; v++)
                widened[k][v] = load_as(dtype, panel->data, (first + k) * PANEL_VECTORS + v);
        }
        multiply_f32(&part, x + first, x_stride, count, out, out_stride);
    }
}

static void product_float(const rmt_float_panel *panel, const float *rows, size_t row_stride, size_t count, float *out,
                          size_t out_stride) {
    switch (panel->dtype) {
    case RMT_F32: multiply_f32(panel, rows, row_stride, count, out, out_stride); break;
    case RMT_F16: float_tiles(panel, RMT_F16, rows, row_stride, count, out, out_stride); break;
    case RMT_BF16: widened_tiles(panel, RMT_BF16, rows, row_stride, count, out, out_stride); break;
    default: widened_tiles(panel, RMT_I8, rows, row_stride, count, out, out_stride); break;
    }
}

#endif
