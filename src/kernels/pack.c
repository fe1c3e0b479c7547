#include "kernels/pack.h"

#include "kernels/fit.h"

static size_t stored_blocks(const rmt_stored *stored) { return rmt_div_up(stored->depth, stored->block); }

/* Whether f16 holds every scale. It usually does, since most checkpoints have 8 bits of mantissa. */
static bool scales_fit_f16(const rmt_stored *stored) {
    size_t count = stored->dtype == RMT_F16 ? 0 : stored->rows * stored_blocks(stored);
    for (size_t i = 0; i < count; i++) {
        float scale = rmt_load_float(stored->dtype, stored->scales, i);
        if (rmt_from_f16(rmt_to_f16(scale)) != scale) return false;
    }
    return true;
}

rmt_layout rmt_layout_for(const rmt_stored *stored, unsigned bits) {
    rmt_layout layout = {.depth = stored->depth, .dtype = stored->dtype, .block = RMT_BLOCK};
    if (stored->bits) {
        layout.bits = stored->bits == 8 ? 8 : 4;
        layout.block = (uint8_t)rmt_min(stored->block, RMT_BLOCK);
        layout.dtype = scales_fit_f16(stored) ? RMT_F16 : RMT_F32;
        layout.has_mins = stored->zeros != NULL;
    } else if (bits) {
        layout.bits = (uint8_t)bits;
        layout.dtype = RMT_F16;
    }
    return layout;
}

bool rmt_layout_merge(rmt_layout *layout, const rmt_layout *other) {
    if (layout->depth != other->depth || layout->bits != other->bits || layout->block != other->block) return false;
    if (!layout->bits) return layout->dtype == other->dtype;
    if (other->dtype == RMT_F32) layout->dtype = RMT_F32;
    layout->has_mins |= other->has_mins;
    return true;
}

static size_t element_index(const rmt_stored *stored, size_t row, size_t k) {
    return stored->transposed ? k * stored->rows + row : row * stored->depth + k;
}

/* The integers at [start, start + n) of a packed row, less the default zero. */
static void read_integers(int8_t *q, const uint8_t *row, size_t start, size_t n, unsigned bits, bool is_signed) {
    unsigned middle = 1U << (bits - 1), flip = is_signed ? middle : 0;
    for (size_t k = 0; k < n; k++) {
        size_t bit = (start + k) * bits;
        q[k] = (int8_t)((((unsigned)row[bit / 8] >> bit % 8 & (2 * middle - 1)) ^ flip) - middle);
    }
}

/* The same for the usual case, in a form that compilers vectorise. */
static void read_nibbles(int8_t *restrict q, const uint8_t *restrict bytes, bool is_signed) {
    for (size_t i = 0; i < RMT_BLOCK / 2; i++) {
        uint8_t pair = bytes[i] ^ (is_signed ? 0x88 : 0);
        q[2 * i] = (int8_t)((pair & 15) - 8);
        q[2 * i + 1] = (int8_t)((pair >> 4) - 8);
    }
}

/* One block of one row, between the two layouts. */
typedef struct {
    int8_t q[RMT_BLOCK];
    float scale, min;
} plain_block;

static void read_quantized(plain_block *out, const rmt_stored *stored, size_t row, size_t start, size_t n) {
    const uint8_t *integers = (const uint8_t *)stored->data + row * stored->row_bytes;
    if (stored->bits == 4 && n == RMT_BLOCK) read_nibbles(out->q, integers + start / 2, stored->is_signed);
    else read_integers(out->q, integers, start, n, stored->bits, stored->is_signed);

    size_t blocks = stored_blocks(stored), block = start / stored->block;
    out->scale = rmt_load_float(stored->dtype, stored->scales, row * blocks + block);
    if (stored->zeros && stored->float_zeros) {
        float usual = stored->is_signed ? 0 : (float)(1 << (stored->bits - 1));
        out->min = (usual - rmt_load_float(stored->dtype, stored->zeros, row * blocks + block)) * out->scale;
    } else if (stored->zeros) {
        int8_t zero = 0;
        const uint8_t *zeros = (const uint8_t *)stored->zeros + row * rmt_div_up(blocks * stored->bits, 8);
        read_integers(&zero, zeros, block, 1, stored->bits, stored->is_signed);
        out->min = (float)-zero * out->scale;
    }
}

static inline void read_floats(float weights[RMT_BLOCK][RMT_FIT_LANES], const rmt_stored *stored, const rmt_dtype dtype,
                               size_t row, size_t count, size_t start, size_t n) {
    for (size_t i = 0; i < count; i++) {
        size_t first = element_index(stored, row + i, start), step = element_index(stored, 0, 1);
        size_t later = element_index(stored, row + i, rmt_min(start + 2 * RMT_BLOCK, stored->depth - 1));
        __builtin_prefetch((const uint8_t *)stored->data +
                           later * rmt_dtype_size(dtype)); /* Too many streams for the processor to follow. */
        for (size_t k = 0; k < n; k++) weights[k][i] = rmt_load_float(dtype, stored->data, first + k * step);
    }
}

static void read_and_fit(plain_block *out, const rmt_stored *stored, size_t row, size_t count, size_t start, size_t n,
                         unsigned bits) {
    float weights[RMT_BLOCK][RMT_FIT_LANES] = {0}, scales[RMT_FIT_LANES];
    if (stored->dtype == RMT_BF16) read_floats(weights, stored, RMT_BF16, row, count, start, n);
    else read_floats(weights, stored, stored->dtype, row, count, start, n);
    rmt_fit_blocks(weights, bits, scales);
    for (size_t i = 0; i < count; i++) {
        out[i].scale = scales[i];
        for (size_t k = 0; k < RMT_BLOCK; k++) out[i].q[k] = (int8_t)(int)weights[k][i];
    }
}

static void write_block(const rmt_layout *layout, uint8_t *block, size_t column, const plain_block *plain) {
    uint32_t quads[RMT_BLOCK / 4];
    memcpy(quads, plain->q, sizeof quads);
    for (size_t i = 0; i < layout->block * layout->bits / 32U; i++) {
        uint32_t lane = quads[i];
        if (layout->bits == 4) lane = ((quads[2 * i] & 0x0F0F0F0F) | (quads[2 * i + 1] & 0x0F0F0F0F) << 4) ^ 0x88888888;
        memcpy(block + (i * RMT_PANEL + column) * sizeof lane, &lane, sizeof lane);
    }
    uint8_t *scales = block + rmt_quant_bytes(layout);
    if (layout->dtype == RMT_F16) ((uint16_t *)scales)[column] = rmt_to_f16(plain->scale);
    else ((float *)scales)[column] = plain->scale;
    if (layout->has_mins) ((float *)(block + rmt_mins_offset(layout)))[column] = plain->min;
}

static inline void pack_floats(uint8_t *panel, size_t column, const rmt_stored *stored, size_t row, size_t count,
                               const size_t size) {
    const rmt_stored source = *stored;
    for (size_t k = 0; k < source.depth; k++)
        for (size_t i = 0; i < count; i++)
            memcpy(panel + (k * RMT_PANEL + column + i) * size,
                   (const uint8_t *)source.data + element_index(&source, row + i, k) * size, size);
}

void rmt_pack(const rmt_layout *layout, uint8_t *panel, size_t column, const rmt_stored *stored, size_t row,
              size_t count) {
    if (!layout->bits) {
        if (layout->dtype == RMT_F32) pack_floats(panel, column, stored, row, count, 4);
        else pack_floats(panel, column, stored, row, count, 2);
        return;
    }
    for (size_t start = 0; start < layout->depth; start += layout->block, panel += rmt_block_bytes(layout))
        for (size_t first = 0; first < count; first += RMT_FIT_LANES) {
            plain_block plain[RMT_FIT_LANES] = {0};
            size_t n = rmt_min(layout->block, layout->depth - start), some = rmt_min(RMT_FIT_LANES, count - first);
            if (!stored->bits) read_and_fit(plain, stored, row + first, some, start, n, layout->bits);
            for (size_t i = 0; i < some; i++) {
                if (stored->bits) read_quantized(&plain[i], stored, row + first + i, start, n);
                write_block(layout, panel, column + first + i, &plain[i]);
            }
        }
}
