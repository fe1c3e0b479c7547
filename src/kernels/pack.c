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
static inline void read_integers(int8_t *q, const uint8_t *row, size_t start, size_t n, const unsigned bits,
                                 bool is_signed) {
    unsigned middle = 1U << (bits - 1), flip = is_signed ? middle : 0;
    for (size_t k = 0; k < n; k++) {
        size_t bit = (start + k) * bits;
        q[k] = (int8_t)((((unsigned)row[bit / 8] >> bit % 8 & (2 * middle - 1)) ^ flip) - middle);
    }
}

/* One block of one row, between the two layouts. */
typedef struct {
    int8_t q[RMT_BLOCK];
    float scale, min;
} plain_block;

static void read_quantized(plain_block *out, const rmt_stored *stored, size_t row, size_t start, size_t n) {
    const uint8_t *integers = (const uint8_t *)stored->data + row * stored->row_bytes;
    if (stored->bits == 4) read_integers(out->q, integers, start, n, 4, stored->is_signed);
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

static void read_and_fit(plain_block *out, const rmt_stored *stored, size_t row, size_t start, size_t n,
                         unsigned bits) {
    float weights[RMT_BLOCK] = {0};
    for (size_t k = 0; k < n; k++)
        weights[k] = rmt_load_float(stored->dtype, stored->data, element_index(stored, row, start + k));
    out->scale = rmt_fit_block(out->q, weights, bits);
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
        for (size_t i = 0; i < count; i++) {
            plain_block plain = {0};
            size_t n = rmt_min(layout->block, layout->depth - start);
            if (stored->bits) read_quantized(&plain, stored, row + i, start, n);
            else read_and_fit(&plain, stored, row + i, start, n, layout->bits);
            write_block(layout, panel, column + i, &plain);
        }
}
