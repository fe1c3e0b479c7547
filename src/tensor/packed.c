#include "tensor/packed.h"

enum {
    FLOAT_DEPTH = 256,    /* So much of a float panel stays in the first-level cache while a band passes over it. */
    FLOAT_PREFETCH = 2048 /* Bytes. */
};

void rmt_multiply_panel(const rmt_kernels *kernels, const rmt_packed *matrix, size_t panel, const void *rows,
                        size_t stride, size_t count, float *tile) {
    const rmt_layout *layout = &matrix->layout;
    const uint8_t *weights = matrix->panels + panel * rmt_panel_bytes(layout);
    if (layout->bits) {
        kernels->product_quantized(layout, weights, rows, count, tile);
        return;
    }
    memset(tile, 0, count * RMT_PANEL * sizeof *tile);
    for (size_t k = 0; k < layout->depth; k += FLOAT_DEPTH) {
        const uint8_t *data = weights + k * RMT_PANEL * rmt_dtype_size(layout->dtype);
        rmt_float_panel part = {data, layout->dtype, rmt_min(FLOAT_DEPTH, layout->depth - k), data + FLOAT_PREFETCH};
        kernels->product_float(&part, (const float *)rows + k, stride / sizeof(float), count, tile, RMT_PANEL);
    }
}
