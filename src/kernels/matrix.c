#include "kernels/matrix.h"

void rmt_unpack_column(const rmt_layout *layout, const uint8_t *panel, size_t column, float *out) {
    if (!layout->bits) {
        for (size_t k = 0; k < layout->depth; k++)
            out[k] = rmt_load_float(layout->dtype, panel, k * RMT_PANEL + column);
        return;
    }
    for (size_t start = 0; start < layout->depth; start += layout->block, panel += rmt_block_bytes(layout)) {
        float scale = rmt_load_float(layout->dtype, panel + rmt_quant_bytes(layout), column);
        float min = layout->has_mins ? rmt_load_float(RMT_F32, panel + rmt_mins_offset(layout), column) : 0;
        for (size_t k = 0; k < rmt_min(layout->block, layout->depth - start); k++)
            out[start + k] = (float)rmt_block_quant(layout, panel, column, k) * scale + min;
    }
}
