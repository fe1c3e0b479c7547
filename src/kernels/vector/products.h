/* Vector matrix products. See lanes.h.
 *
 * A tile is some rows by some vectors of a panel. Its shape decides only how often operands are loaded: each lane does
 * the reference's operations in the reference's order. The including file gives the shapes that fill its registers:
 * FLOAT_ROWS by a whole panel, and QUANT_ROWS by QUANT_VECTORS. */
#ifndef RMT_KERNELS_VECTOR_PRODUCTS_H
#define RMT_KERNELS_VECTOR_PRODUCTS_H

#include "kernels/vector/lanes.h"

enum { CACHE_LINE = 64, PREFETCH_DISTANCE = 2304 };

INLINE void prefetch(uintptr_t address, size_t bytes) {
    RMT_UNROLL
    for (size_t i = 0; i < bytes; i += CACHE_LINE)
        __builtin_prefetch((const void *)(address + i)); /* NOLINT(performance-no-int-to-ptr): it may point nowhere. */
}

/* ---- Float weights ---- */

INLINE void float_tile(const rmt_float_panel *panel, const rmt_dtype dtype, const float *x, size_t x_stride,
                       const size_t rows, float *out, size_t out_stride) {
    const size_t step = RMT_PANEL * rmt_dtype_size(dtype);
    floats sums[FLOAT_ROWS][PANEL_VECTORS];
    RMT_UNROLL
    for (size_t i = 0; i < rows * PANEL_VECTORS; i++) {
        size_t r = i / PANEL_VECTORS, v = i % PANEL_VECTORS;
        sums[r][v] = load(out + r * out_stride + v * LANES);
    }
    const uint8_t *weights = panel->data;
    uintptr_t ahead = (uintptr_t)panel->next - (uintptr_t)weights;
    for (size_t k = 0, depth = panel->depth; k < depth; k++, weights += step) {
        prefetch((uintptr_t)weights + ahead, step);
        RMT_UNROLL
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            floats w = load_as(dtype, weights, v);
            RMT_UNROLL
            for (size_t r = 0; r < rows; r++) sums[r][v] = fused(splat(x[r * x_stride + k]), w, sums[r][v]);
        }
    }
    RMT_UNROLL
    for (size_t i = 0; i < rows * PANEL_VECTORS; i++) {
        size_t r = i / PANEL_VECTORS, v = i % PANEL_VECTORS;
        store(out + r * out_stride + v * LANES, sums[r][v]);
    }
}

INLINE void float_tiles(const rmt_float_panel *panel, const rmt_dtype dtype, const float *x, size_t x_stride,
                        size_t count, float *out, size_t out_stride) {
    for (size_t r = 0; r < count;) {
        size_t left = count - r, rows = left >= FLOAT_ROWS ? FLOAT_ROWS : rmt_min(left, 3);
        const float *first = x + r * x_stride;
        float *to = out + r * out_stride;
        if (rows == 1) float_tile(panel, dtype, first, x_stride, 1, to, out_stride);
        else if (rows == 2) float_tile(panel, dtype, first, x_stride, 2, to, out_stride);
        else if (rows < FLOAT_ROWS) float_tile(panel, dtype, first, x_stride, 3, to, out_stride);
        else float_tile(panel, dtype, first, x_stride, FLOAT_ROWS, to, out_stride);
        r += rows;
    }
}

static void product_float(const rmt_float_panel *panel, const float *rows, size_t row_stride, size_t count, float *out,
                          size_t out_stride) {
    switch (panel->dtype) {
    case RMT_F32: float_tiles(panel, RMT_F32, rows, row_stride, count, out, out_stride); break;
    case RMT_F16: float_tiles(panel, RMT_F16, rows, row_stride, count, out, out_stride); break;
    case RMT_BF16: float_tiles(panel, RMT_BF16, rows, row_stride, count, out, out_stride); break;
    default: float_tiles(panel, RMT_I8, rows, row_stride, count, out, out_stride); break;
    }
}

/* ---- Quantised weights ---- */

/* Exact sums of one block. `weights` is at the tile's first vector. */
INLINE void block_dots(ints dots[QUANT_ROWS][PANEL_VECTORS], const unsigned bits, const size_t block,
                       const uint8_t *weights, const size_t vectors, const uint8_t *x, size_t x_stride,
                       const size_t rows) {
    RMT_UNROLL
    for (size_t quad = 0; quad < block / 4; quad++) {
        words w[PANEL_VECTORS];
        RMT_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            w[v] = (words)load(weights + (quad * bits / 8 * PANEL_VECTORS + v) * sizeof(words));
            if (bits == 4) w[v] = w[v] >> quad % 2 * 4 & 0x0F0F0F0F;
        }
        RMT_UNROLL
        for (size_t r = 0; r < rows; r++) {
            ints four = splat_quad(((const rmt_row_block *)(x + r * x_stride))->q + quad * 4);
            RMT_UNROLL
            for (size_t v = 0; v < vectors; v++) {
                ints sum = quad ? dots[r][v] : (ints){0};
                dots[r][v] = bits == 4 ? dot_nibbles(sum, w[v], four) : dot_bytes(sum, w[v], four);
                PIN_TO_REGISTER(dots[r][v]);
            }
        }
    }
}

INLINE void quantized_tile(const rmt_layout *layout, const unsigned bits, const size_t block, const uint8_t *panel,
                           size_t first_vector, const size_t vectors, const uint8_t *x, const size_t rows, float *out) {
    const size_t quant_bytes = RMT_PANEL * block * bits / 8, block_bytes = rmt_block_bytes(layout);
    const size_t blocks = rmt_div_up(layout->depth, block), x_stride = blocks * rmt_row_block_bytes(block);
    const bool wide_scales = layout->dtype == RMT_F32;
    floats sums[QUANT_ROWS][PANEL_VECTORS] = {0};
    for (size_t b = 0; b < blocks; b++, panel += block_bytes, x += rmt_row_block_bytes(block)) {
        /* One row is bound by memory. Several have the time to fetch the next panel, a little in each pass. */
        if (rows == 1) prefetch((uintptr_t)panel + PREFETCH_DISTANCE, quant_bytes + CACHE_LINE);
        ints dots[QUANT_ROWS][PANEL_VECTORS];
        block_dots(dots, bits, block, panel + first_vector * sizeof(words), vectors, x, x_stride, rows);
        RMT_UNROLL
        for (size_t v = 0; v < vectors; v++) {
            floats scales = load_as(wide_scales ? RMT_F32 : RMT_F16, panel + quant_bytes, first_vector + v);
            RMT_UNROLL
            for (size_t r = 0; r < rows; r++) {
                const rmt_row_block *row = (const rmt_row_block *)(x + r * x_stride);
                ints offset = splat_quad(&row->offset);
                ints dot = bits == 4 ? finish_nibbles(dots[r][v]) + offset : dots[r][v] + offset * (BYTE_BIAS / 8);
                sums[r][v] = fused(__builtin_convertvector(dot, floats), scales * splat(row->scale), sums[r][v]);
            }
        }
    }
    RMT_UNROLL
    for (size_t i = 0; i < rows * vectors; i++)
        store(out + i / vectors * RMT_PANEL + (first_vector + i % vectors) * LANES, sums[i / vectors][i % vectors]);
}

INLINE void quantized_tiles(const rmt_layout *layout, const unsigned bits, const size_t block, const uint8_t *panel,
                            const uint8_t *x, size_t count, float *out) {
    size_t x_stride = rmt_row_bytes(layout->depth, block), r = 0;
    for (; r + QUANT_ROWS <= count; r += QUANT_ROWS)
        for (size_t v = 0; v < PANEL_VECTORS; v += QUANT_VECTORS)
            quantized_tile(layout, bits, block, panel, v, QUANT_VECTORS, x + r * x_stride, QUANT_ROWS,
                           out + r * RMT_PANEL);
    for (; r < count; r++)
        quantized_tile(layout, bits, block, panel, 0, PANEL_VECTORS, x + r * x_stride, 1, out + r * RMT_PANEL);
}

static void product_q4(const rmt_layout *layout, const uint8_t *panel, const uint8_t *rows, size_t count, float *out) {
    if (layout->block == RMT_BLOCK) quantized_tiles(layout, 4, RMT_BLOCK, panel, rows, count, out);
    else quantized_tiles(layout, 4, RMT_BLOCK / 2, panel, rows, count, out);
}

static void product_q8(const rmt_layout *layout, const uint8_t *panel, const uint8_t *rows, size_t count, float *out) {
    if (layout->block == RMT_BLOCK) quantized_tiles(layout, 8, RMT_BLOCK, panel, rows, count, out);
    else quantized_tiles(layout, 8, RMT_BLOCK / 2, panel, rows, count, out);
}

static void add_mins(const rmt_layout *layout, const uint8_t *panel, const uint8_t *rows, size_t count, float *out) {
    const size_t blocks = rmt_block_count(layout), block_bytes = rmt_block_bytes(layout);
    for (size_t r = 0; r < count; r++, out += RMT_PANEL) {
        floats sums[PANEL_VECTORS];
        memcpy(sums, out, sizeof sums);
        const uint8_t *mins = panel + rmt_mins_offset(layout);
        for (size_t b = 0; b < blocks; b++, mins += block_bytes, rows += rmt_row_block_bytes(layout->block)) {
            floats total = splat(rmt_row_block_sum((const rmt_row_block *)rows));
            RMT_UNROLL
            for (size_t v = 0; v < PANEL_VECTORS; v++) sums[v] = fused(load_as(RMT_F32, mins, v), total, sums[v]);
        }
        memcpy(out, sums, sizeof sums);
    }
}

#endif
