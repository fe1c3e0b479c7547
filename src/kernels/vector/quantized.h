/* Vector products with quantised weights. See lanes.h.
 *
 * A tile is some rows by some vectors of a panel: one row by all of them, or QUANT_ROWS by QUANT_VECTORS, which fills
 * the including file's registers. Its shape decides only how often operands are loaded. There is one loop, compiled
 * once for each form of codes; the type of the scales, and whether there are mins, are branches in it. */
#ifndef RMT_KERNELS_VECTOR_QUANTIZED_H
#define RMT_KERNELS_VECTOR_QUANTIZED_H

#include "kernels/vector/lanes.h"

enum { PREFETCH_DISTANCE = 2304, LONE_PREFETCH_DISTANCE = 4096, ROWS_WORTH_SPREADING_NIBBLES = 32 };

typedef struct {
    size_t code_bits;
    size_t bits; /* Of what a product meets, which is more where a table lies between. Unsigned below 8. */
    size_t block;
    bool is_spread; /* Those are in the cache already, as bytes, with f32 scales and mins. */
} form;

/* Some consecutive slabs of a panel from the start of a span, and the same slabs of some rows. */
typedef struct {
    words table; /* Its sixteen bytes, as often as they fit. */
    const uint8_t *weights, *x;
    size_t slabs, x_stride;
    rmt_geometry sizes;
    rmt_dtype scale_dtype, min_dtype;
    bool has_mins;
    /* Memory that will be wanted later. Each slab of each tile fetches from here, and moves on by `stride`. */
    uintptr_t ahead;
    size_t stride;
} strip;

/* Keeps an address in a register of its own. gcc would rather keep an offset from it for each load, on the stack. */
INLINE const void *opaque(const void *address) {
    __asm__("" : "+r"(address));
    return address;
}

/* Four weights of each lane. `codes` is at a slab's first vector, or some vectors on. */
INLINE words load_quad(const strip *s, const form f, const uint8_t *codes, size_t quad, size_t v) {
    const size_t bit = quad * f.code_bits, shift = bit % 8, here = rmt_min(f.code_bits, 8 - shift);
    const uint32_t all = 0x01010101U * ((1U << f.code_bits) - 1), low = 0x01010101U * ((1U << here) - 1);
    const uint8_t *from = codes + (bit / 8 * PANEL_VECTORS + v) * sizeof(words);
    words w = (words)load(from) >> shift & low;
    if (low != all) w |= (words)load(from + PANEL_VECTORS * sizeof w) << here & (all - low);
    return f.bits > f.code_bits ? look_up(s->table, w) : w;
}

/* Scales or mins, from vector `first` of `array` and of its `units`. */
INLINE void load_factors(floats *out, const size_t vectors, rmt_dtype dtype, const uint8_t *array, size_t block,
                         const uint8_t *units, size_t first) {
    size_t index = block * PANEL_VECTORS + first;
    if (dtype == RMT_I8) {
        RMT_UNROLL
        for (size_t v = 0; v < vectors; v++)
            out[v] = load_as(RMT_I8, array, index + v) * load_as(RMT_F16, units, first + v);
    } else if (dtype == RMT_F16) {
        RMT_UNROLL
        for (size_t v = 0; v < vectors; v++) out[v] = load_as(RMT_F16, array, index + v);
    } else {
        RMT_UNROLL
        for (size_t v = 0; v < vectors; v++)
            out[v] = dtype == RMT_F32 ? load_as(RMT_F32, array, index + v) : load_as(RMT_BF16, array, index + v);
    }
}

typedef struct {
    size_t rows, vectors;
} shape;

/* One block of a tile. */
typedef struct {
    size_t first_vector, block;
    const uint8_t *slab, *units;
    const rmt_row_block *x[QUANT_ROWS];
    ints dots[QUANT_ROWS][PANEL_VECTORS];
} tile;

/* Sums `count` quads of the block, from `first`, in a form of the instruction set's own unless they are bytes. */
INLINE void sum_quads(ints sums[QUANT_ROWS][PANEL_VECTORS], const tile *t, const strip *s, const form f, const shape h,
                      size_t first, const size_t count) {
    const uint8_t *codes = opaque(t->slab + t->first_vector * sizeof(words));
    RMT_UNROLL
    for (size_t i = 0; i < count; i++) {
        words w[PANEL_VECTORS];
        RMT_UNROLL
        for (size_t v = 0; v < h.vectors; v++) w[v] = load_quad(s, f, codes, t->block * f.block / 4 + first + i, v);
        RMT_UNROLL
        for (size_t r = 0; r < h.rows; r++) {
            ints four = splat_quad(t->x[r]->q + (first + i) * 4);
            RMT_UNROLL
            for (size_t v = 0; v < h.vectors; v++) {
                ints sum = i ? sums[r][v] : (ints){0};
                sum = f.bits == 8 ? dot_bytes(sum, w[v], four) : dot_unsigned(sum, w[v], four);
                PIN_TO_REGISTER(sum);
                sums[r][v] = sum;
            }
        }
    }
}

/* The exact sums of the block, in runs that are as long as narrow sums allow. */
INLINE void sum_block(tile *t, const strip *s, const form f, const shape h) {
    const size_t quads = f.block / 4, run = f.bits == 8 ? quads : rmt_min(quads, UNSIGNED_REACH >> f.bits);
    RMT_UNROLL
    for (size_t first = 0; first < quads; first += run) {
        ints sums[QUANT_ROWS][PANEL_VECTORS];
        sum_quads(sums, t, s, f, h, first, run);
        RMT_UNROLL
        for (size_t i = 0; i < h.rows * h.vectors; i++) {
            size_t r = i / h.vectors, v = i % h.vectors;
            ints sum = f.bits == 8 ? sums[r][v] : finish_unsigned(sums[r][v]);
            t->dots[r][v] = first ? t->dots[r][v] + sum : sum;
        }
    }
}

/* What takes away the amount by which the weights that were multiplied exceed their values. */
INLINE ints correction(const rmt_row_block *x, const form f, const bool has_mins) {
    ints for_nibbles = splat_quad(&x->offset);
    if (f.bits == 8) return for_nibbles * (BYTE_BIAS / 8);
    if (has_mins) return (ints){0};
    return f.bits < 4 ? for_nibbles >> (int)(4 - f.bits) : (ints)((words)for_nibbles << (unsigned)(f.bits - 4));
}

INLINE void add_block(const tile *t, const strip *s, const form f, const shape h, const bool has_mins, float *out) {
    floats scales[PANEL_VECTORS], mins[PANEL_VECTORS];
    load_factors(scales, h.vectors, f.is_spread ? RMT_F32 : s->scale_dtype, t->slab + s->sizes.scales, t->block,
                 t->units, t->first_vector);
    if (has_mins)
        load_factors(mins, h.vectors, f.is_spread ? RMT_F32 : s->min_dtype, t->slab + s->sizes.mins, t->block,
                     t->units + sizeof(uint16_t[RMT_PANEL]), t->first_vector);
    RMT_UNROLL
    for (size_t r = 0; r < h.rows; r++) {
        ints offset = correction(t->x[r], f, has_mins);
        floats scale = splat(t->x[r]->scale), total = splat(t->x[r]->sum);
        RMT_UNROLL
        for (size_t v = 0; v < h.vectors; v++) {
            float *place = out + r * RMT_PANEL + v * LANES;
            floats sum = fused(__builtin_convertvector(t->dots[r][v] + offset, floats), scales[v] * scale, load(place));
            store(place, has_mins ? fused(mins[v], total, sum) : sum);
        }
    }
}

/* A slab's codes, and room for the usual scales and mins. */
INLINE size_t fetched_bytes(const form f) { return RMT_PANEL * RMT_BLOCK * f.code_bits / 8 + 2 * RMT_CACHE_LINE; }

/* The tile's part of one slab, whose rows start at `x`. */
INLINE void run_slab(tile *t, const strip *s, const form f, const shape h, const uint8_t *x, float *out) {
    RMT_UNROLL
    for (size_t block = 0; block < RMT_BLOCK / f.block; block++) {
        t->block = block;
        RMT_UNROLL
        for (size_t r = 0; r < h.rows; r++)
            t->x[r] = opaque(x + r * s->x_stride + block * rmt_row_block_bytes(f.block));
        sum_block(t, s, f, h);
        if (s->has_mins) add_block(t, s, f, h, true, out);
        else add_block(t, s, f, h, false, out);
    }
}

INLINE void run_tall_tile(strip *given, const form f, size_t row, size_t first_vector, float *out) {
    const strip s = *given;
    tile t = {.first_vector = first_vector, .slab = s.weights, .units = s.weights};
    given->ahead += s.slabs * s.stride;
    for (size_t slab = 0; slab < s.slabs; slab++, t.slab += s.sizes.slab) {
        if (!f.is_spread) {
            prefetch(s.ahead + slab * s.stride, fetched_bytes(f) * QUANT_VECTORS / PANEL_VECTORS);
            if (slab % RMT_SPAN_SLABS == 0) t.units = t.slab, t.slab += s.sizes.units;
        }
        run_slab(&t, &s, f, (shape){QUANT_ROWS, QUANT_VECTORS},
                 s.x + row * s.x_stride + slab * rmt_row_bytes(RMT_BLOCK, f.block),
                 out + row * RMT_PANEL + first_vector * LANES);
    }
}

/* `count` is a multiple of QUANT_ROWS. */
INLINE void run_tall_tiles(strip *s, const form f, size_t count, float *out) {
    for (size_t row = 0; row < count; row += QUANT_ROWS)
        for (size_t v = 0; v < PANEL_VECTORS; v += QUANT_VECTORS) run_tall_tile(s, f, row, v, out);
}

INLINE void spread_slab(floats *to, const strip *s, const form f, size_t slab) {
    const size_t blocks = RMT_BLOCK / f.block;
    const uint8_t *from = s->weights + rmt_slab_offset(&s->sizes, slab),
                  *units = s->weights + rmt_units_offset(&s->sizes, slab);
    prefetch((uintptr_t)from + PREFETCH_DISTANCE, fetched_bytes(f));
    RMT_UNROLL
    for (size_t quad = 0; quad < RMT_BLOCK / 4; quad++)
        for (size_t v = 0; v < PANEL_VECTORS; v++) *to++ = (floats)load_quad(s, f, from, quad, v);
    for (size_t b = 0; b < blocks; b++, to += PANEL_VECTORS)
        load_factors(to, PANEL_VECTORS, s->scale_dtype, from + s->sizes.scales, b, units, 0);
    for (size_t b = 0; s->has_mins && b < blocks; b++, to += PANEL_VECTORS)
        load_factors(to, PANEL_VECTORS, s->min_dtype, from + s->sizes.mins, b, units + sizeof(uint16_t[RMT_PANEL]), 0);
}

/* For many rows it pays to spread the codes into bytes once, a cacheful at a time. */
INLINE void run_spread(const strip *whole, const form f, size_t count, float *out) {
    enum { MOST_SLABS = 16, LARGEST_SLAB = RMT_PANEL * RMT_BLOCK + 4 * sizeof(float[RMT_PANEL]) };
    _Alignas(RMT_CACHE_LINE) floats spread[MOST_SLABS * LARGEST_SLAB / sizeof(floats)];
    const rmt_layout layout = {
        .dtype = RMT_F32, .bits = 8, .block = (uint8_t)f.block, .has_mins = whole->has_mins, .min_dtype = RMT_F32};
    strip part = {.weights = (const uint8_t *)spread,
                  .x_stride = whole->x_stride,
                  .sizes = rmt_geometry_of(&layout),
                  .has_mins = whole->has_mins};
    for (size_t first = 0; first < whole->slabs; first += MOST_SLABS) {
        part.slabs = rmt_min(MOST_SLABS, whole->slabs - first);
        part.x = whole->x + rmt_row_bytes(first * RMT_BLOCK, f.block);
        for (size_t i = 0; i < part.slabs; i++)
            spread_slab(spread + i * part.sizes.slab / sizeof *spread, whole, f, first + i);
        run_tall_tiles(&part, (form){8, f.bits, f.block, true}, count, out);
    }
}

/* Several rows have the time to fetch the next panel, a little in each tile. */
INLINE void run_tall(strip s, const form f, const rmt_product *p) {
    size_t tall = p->count / QUANT_ROWS * QUANT_ROWS;
    bool is_usual = f.bits == 4 && f.block == RMT_BLOCK;
    s.weights = p->panel;
    s.x = p->rows;
    s.ahead = (uintptr_t)p->panel + s.slabs * s.stride;
    s.stride /= tall / QUANT_ROWS * (PANEL_VECTORS / QUANT_VECTORS);
    if (f.code_bits == 8 || (is_usual && tall < ROWS_WORTH_SPREADING_NIBBLES)) run_tall_tiles(&s, f, tall, p->out);
    else run_spread(&s, f, tall, p->out);
}

/* The rows that fill no tall tile. They wait on memory, so the panels take turns, or else the one panel is fetched
 * ahead: see RMT_MOST_SIDE_BY_SIDE. */
INLINE void run_short(const strip s, const form f, const rmt_product *products, size_t n) {
    for (size_t slab = 0; slab < s.slabs; slab++) {
        size_t start = rmt_slab_offset(&s.sizes, slab), units = rmt_units_offset(&s.sizes, slab);
        for (const rmt_product *p = products; p < products + n; p++) {
            if (SIDE_BY_SIDE == 1 && p->count < QUANT_ROWS)
                prefetch((uintptr_t)p->panel + start + LONE_PREFETCH_DISTANCE, fetched_bytes(f));
            for (size_t row = p->count / QUANT_ROWS * QUANT_ROWS; row < p->count; row++) {
                tile t = {.slab = p->panel + start, .units = p->panel + units};
                run_slab(&t, &s, f, (shape){1, PANEL_VECTORS},
                         p->rows + row * s.x_stride + slab * rmt_row_bytes(RMT_BLOCK, f.block),
                         p->out + row * RMT_PANEL);
            }
        }
    }
}

INLINE void run_form(const strip *s, const form f, const rmt_product *products, size_t n) {
    for (const rmt_product *p = products; p < products + n; p++)
        if (p->count >= QUANT_ROWS) run_tall(*s, f, p);
    run_short(*s, f, products, n);
}

/* Each is a function of its own, for the sake of the compiler's time and its choice of registers. */
#define FORM(code_bits, bits, block)                                                                                   \
    __attribute__((noinline)) static void run_##code_bits##_##bits##_##block(const strip *s,                           \
                                                                             const rmt_product *products, size_t n) {  \
        run_form(s, (form){code_bits, bits, block, false}, products, n);                                               \
    }
FORM(2, 2, 16)
FORM(3, 3, 16)
FORM(4, 4, 16)
FORM(4, 4, 32)
FORM(4, 5, 32)
FORM(4, 8, 32)
FORM(5, 5, 32)
FORM(6, 6, 16)
FORM(8, 8, 16)
FORM(8, 8, 32)

/* FP4's values are small enough to pass as unsigned ones of 5 bits, which multiply faster than signed bytes. */
static words table_of(const rmt_layout *layout) {
    uint8_t bytes[sizeof(words)];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(rmt_table_values[layout->table][i % 16] + (layout->table == RMT_TABLE_FP4 ? 16 : 0));
    return (words)load(bytes);
}

static void product_quantized(const rmt_layout *layout, const rmt_product *products, size_t n) {
    strip s = {.slabs = rmt_slab_count(layout),
               .x_stride = rmt_row_bytes(layout->depth, layout->block),
               .sizes = rmt_geometry_of(layout),
               .scale_dtype = layout->dtype,
               .min_dtype = layout->min_dtype,
               .has_mins = layout->has_mins,
               .stride = rmt_panel_bytes(layout) / rmt_slab_count(layout)};
    if (layout->table) s.table = table_of(layout);
    for (size_t i = 0; i < n; i++) memset(products[i].out, 0, products[i].count * sizeof(float[RMT_PANEL]));
    bool is_whole = layout->block == RMT_BLOCK;
    switch (layout->bits) {
    case 2: run_2_2_16(&s, products, n); break;
    case 3: run_3_3_16(&s, products, n); break;
    case 5: run_5_5_32(&s, products, n); break;
    case 6: run_6_6_16(&s, products, n); break;
    case 8: (is_whole ? run_8_8_32 : run_8_8_16)(&s, products, n); break;
    default:
        if (layout->table) (layout->table == RMT_TABLE_FP4 ? run_4_5_32 : run_4_8_32)(&s, products, n);
        else (is_whole ? run_4_4_32 : run_4_4_16)(&s, products, n);
    }
}

#endif
