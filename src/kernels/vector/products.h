/* Vector matrix products. See lanes.h.
 *
 * A tile is some rows by some vectors of a panel. Its shape decides only how often operands are loaded: each lane does
 * the reference's operations in the reference's order. The including file gives the shapes that fill its registers:
 * FLOAT_ROWS by a whole panel, and QUANT_ROWS by QUANT_VECTORS. */
#ifndef RMT_KERNELS_VECTOR_PRODUCTS_H
#define RMT_KERNELS_VECTOR_PRODUCTS_H

#include "kernels/vector/lanes.h"

enum { CACHE_LINE = 64, PREFETCH_DISTANCE = 2304, ROWS_WORTH_SPREADING = 32 };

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

/* How a block's weights lie in memory. Spread nibbles are laid out like bytes. */
typedef enum { NIBBLES, SPREAD_NIBBLES, BYTES } form;

/* Some consecutive blocks of a panel, and the same blocks of some rows. */
typedef struct {
    const uint8_t *weights, *x;
    size_t blocks, block_bytes, x_stride;
    bool wide_scales;
    size_t ahead; /* From a block to memory that will be wanted later. */
} strip;

INLINE size_t quant_bytes(const form f, const size_t block) { return RMT_PANEL * block / (f == NIBBLES ? 2 : 1); }

/* Four weights of each lane. `weights` is at a block's first vector, or some vectors on. */
INLINE words load_quad(const form f, const uint8_t *weights, size_t quad, size_t v) {
    words w = (words)load(weights + ((f == NIBBLES ? quad / 2 : quad) * PANEL_VECTORS + v) * sizeof w);
    return f == NIBBLES ? w >> quad % 2 * 4 & 0x0F0F0F0F : w;
}

/* The exact sums of one block. */
INLINE void block_dots(ints dots[QUANT_ROWS][PANEL_VECTORS], const form f, const size_t block, const uint8_t *weights,
                       const size_t vectors, const rmt_row_block *const *x, const size_t rows) {
    RMT_UNROLL
    for (size_t quad = 0; quad < block / 4; quad++) {
        words w[PANEL_VECTORS];
        RMT_UNROLL
        for (size_t v = 0; v < vectors; v++) w[v] = load_quad(f, weights, quad, v);
        RMT_UNROLL
        for (size_t r = 0; r < rows; r++) {
            ints four = splat_quad(x[r]->q + quad * 4);
            RMT_UNROLL
            for (size_t v = 0; v < vectors; v++) {
                ints sum = quad ? dots[r][v] : (ints){0};
                sum = f == BYTES ? dot_bytes(sum, w[v], four) : dot_nibbles(sum, w[v], four);
                PIN_TO_REGISTER(sum);
                dots[r][v] = sum;
            }
        }
    }
}

/* Keeps an address in a register of its own. gcc would rather keep an offset from it for each load, on the stack. */
INLINE const void *opaque(const void *address) {
    __asm__("" : "+r"(address));
    return address;
}

INLINE void quantized_tile(const strip *s, const form f, const size_t block, size_t row, const size_t rows,
                           size_t first_vector, const size_t vectors, float *out) {
    const strip at = *s;
    out += row * RMT_PANEL + first_vector * LANES;
    for (size_t b = 0; b < at.blocks; b++) {
        const uint8_t *weights = at.weights + b * at.block_bytes;
        if (f != SPREAD_NIBBLES) {
            size_t share = (quant_bytes(f, block) + CACHE_LINE) * vectors / PANEL_VECTORS;
            prefetch((uintptr_t)opaque(weights + first_vector / vectors * share) + at.ahead, share);
        }
        const rmt_row_block *x[QUANT_ROWS];
        RMT_UNROLL
        for (size_t r = 0; r < rows; r++)
            x[r] = opaque(at.x + (row + r) * at.x_stride + b * rmt_row_block_bytes(block));
        ints dots[QUANT_ROWS][PANEL_VECTORS];
        block_dots(dots, f, block, opaque(weights + first_vector * sizeof(words)), vectors, x, rows);

        floats scales[PANEL_VECTORS];
        RMT_UNROLL
        for (size_t v = 0; v < vectors; v++)
            scales[v] = load_as(at.wide_scales ? RMT_F32 : RMT_F16, weights + quant_bytes(f, block), first_vector + v);
        RMT_UNROLL
        for (size_t r = 0; r < rows; r++) {
            ints offset = splat_quad(&x[r]->offset);
            floats scale = splat(x[r]->scale);
            RMT_UNROLL
            for (size_t v = 0; v < vectors; v++) {
                ints dot = f == BYTES ? dots[r][v] + offset * (BYTE_BIAS / 8) : finish_nibbles(dots[r][v]) + offset;
                float *sum = out + r * RMT_PANEL + v * LANES;
                store(sum, fused(__builtin_convertvector(dot, floats), scales[v] * scale, load(sum)));
            }
        }
    }
}

INLINE void quantized_tiles(const strip *s, const form f, const size_t block, size_t count, float *out) {
    size_t row = 0;
    for (; row + QUANT_ROWS <= count; row += QUANT_ROWS)
        for (size_t v = 0; v < PANEL_VECTORS; v += QUANT_VECTORS)
            quantized_tile(s, f, block, row, QUANT_ROWS, v, QUANT_VECTORS, out);
    for (; row < count; row++) quantized_tile(s, f, block, row, 1, 0, PANEL_VECTORS, out);
}

/* For many rows it pays to spread the nibbles once, a cacheful at a time. */
static void product_spread(const strip *whole, size_t count, float *out) {
    enum { MOST = 16, BYTES_EACH = RMT_PANEL * RMT_BLOCK + sizeof(float[RMT_PANEL]) };
    _Alignas(CACHE_LINE) uint8_t spread[MOST * BYTES_EACH];
    for (size_t first = 0; first < whole->blocks; first += MOST) {
        strip part = {spread,
                      whole->x + first * rmt_row_block_bytes(RMT_BLOCK),
                      rmt_min(MOST, whole->blocks - first),
                      BYTES_EACH,
                      whole->x_stride,
                      true,
                      0};
        for (size_t b = 0; b < part.blocks; b++) {
            const uint8_t *from = whole->weights + (first + b) * whole->block_bytes;
            floats *to = (floats *)(spread + b * BYTES_EACH);
            prefetch((uintptr_t)from + PREFETCH_DISTANCE, quant_bytes(NIBBLES, RMT_BLOCK) + CACHE_LINE);
            RMT_UNROLL
            for (size_t quad = 0; quad < RMT_BLOCK / 4; quad++)
                for (size_t v = 0; v < PANEL_VECTORS; v++) store(to++, (floats)load_quad(NIBBLES, from, quad, v));
            for (size_t v = 0; v < PANEL_VECTORS; v++)
                store(to++, load_as(whole->wide_scales ? RMT_F32 : RMT_F16, from + quant_bytes(NIBBLES, RMT_BLOCK), v));
        }
        quantized_tiles(&part, SPREAD_NIBBLES, RMT_BLOCK, count, out);
    }
}

INLINE void product_quantized(const rmt_layout *layout, const form f, const uint8_t *panel, const uint8_t *rows,
                              size_t count, float *out) {
    /* One row is bound by memory, and fetches a little ahead. Several have the time to fetch the whole next panel. */
    strip s = {panel,
               rows,
               rmt_block_count(layout),
               rmt_block_bytes(layout),
               rmt_row_bytes(layout->depth, layout->block),
               layout->dtype == RMT_F32,
               count == 1 ? PREFETCH_DISTANCE : rmt_panel_bytes(layout)};
    memset(out, 0, count * RMT_PANEL * sizeof *out);
    if (layout->block != RMT_BLOCK) quantized_tiles(&s, f, RMT_BLOCK / 2, count, out);
    else if (f == NIBBLES && count >= ROWS_WORTH_SPREADING) product_spread(&s, count, out);
    else quantized_tiles(&s, f, RMT_BLOCK, count, out);
}

static void product_q4(const rmt_layout *layout, const uint8_t *panel, const uint8_t *rows, size_t count, float *out) {
    product_quantized(layout, NIBBLES, panel, rows, count, out);
}

static void product_q8(const rmt_layout *layout, const uint8_t *panel, const uint8_t *rows, size_t count, float *out) {
    product_quantized(layout, BYTES, panel, rows, count, out);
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
