#include "kernels/matrix.h"

/* FP4's values are doubled to make integers of them, and its scales halved. */
const int8_t rmt_table_values[][16] = {
    [RMT_TABLE_NONLINEAR] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
    [RMT_TABLE_FP4] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12},
};

const char *rmt_layout_name(const rmt_layout *layout) {
    static const char *const widths[] = {[2] = "q2", "q3", "q4", "q5", "q6", [8] = "q8"};
    return layout->bits ? widths[layout->bits] : rmt_dtype_name(layout->dtype);
}

static unsigned code_at(const uint8_t *lane, size_t bits, size_t k) {
    const size_t next = sizeof(uint32_t[RMT_PANEL]), bit = k / 4 * bits;
    const uint8_t *byte = lane + bit / 8 * next + k % 4;
    unsigned both = *byte | (bit % 8 + bits > 8 ? (unsigned)byte[next] << 8 : 0);
    return both >> bit % 8 & ((1U << bits) - 1);
}

static int8_t value_of(const rmt_layout *layout, unsigned code) {
    if (layout->table) return rmt_table_values[layout->table][code];
    return (int8_t)(layout->bits == 8 || layout->has_mins ? code : code - (1U << (layout->bits - 1)));
}

rmt_slab_column rmt_read_slab(const rmt_layout *layout, const uint8_t *panel, size_t slab, size_t column) {
    rmt_geometry sizes = rmt_geometry_of(layout);
    const uint8_t *units = panel + rmt_units_offset(&sizes, slab), *start = panel + rmt_slab_offset(&sizes, slab);
    rmt_slab_column out = {0};
    for (size_t k = 0; k < RMT_BLOCK; k++)
        out.values[k] = value_of(layout, code_at(start + column * sizeof(uint32_t), layout->bits, k));
    for (size_t b = 0; b < (size_t)RMT_BLOCK / layout->block; b++) {
        out.scales[b] = rmt_load_float(layout->dtype, start + sizes.scales, b * RMT_PANEL + column);
        if (sizes.units) out.scales[b] *= rmt_load_float(RMT_F16, units, column);
        if (!layout->has_mins) continue;
        out.mins[b] = rmt_load_float(layout->min_dtype, start + sizes.mins, b * RMT_PANEL + column);
        if (sizes.units) out.mins[b] *= rmt_load_float(RMT_F16, units, RMT_PANEL + column);
    }
    return out;
}

void rmt_unpack_column(const rmt_layout *layout, const uint8_t *panel, size_t column, float *out) {
    if (!layout->bits) {
        for (size_t k = 0; k < layout->depth; k++)
            out[k] = rmt_load_float(layout->dtype, panel, k * RMT_PANEL + column);
        return;
    }
    for (size_t start = 0; start < layout->depth; start += RMT_BLOCK) {
        rmt_slab_column slab = rmt_read_slab(layout, panel, start / RMT_BLOCK, column);
        for (size_t k = 0; k < rmt_min(RMT_BLOCK, layout->depth - start); k++)
            out[start + k] = (float)slab.values[k] * slab.scales[k >= layout->block] + slab.mins[k >= layout->block];
    }
}
