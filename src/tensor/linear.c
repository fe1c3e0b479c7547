/* The kernel of packed_linear. A task multiplies a band of rows by one panel, and finishes those outputs while they are
 * in the nearest cache. No task shares an output with another, so the division of work cannot change a bit. */
#include "tensor/call.h"

enum {
    BAND = 128,
    FLOAT_DEPTH = 256,    /* So much of a float panel stays in the first-level cache while a band passes over it. */
    FLOAT_PREFETCH = 2048 /* Bytes. */
};

static void multiply_float(const rmt_call *call, const rmt_layout *layout, const uint8_t *panel, size_t row,
                           size_t count, float *tile) {
    const float *x = rmt_row(call->inputs[0], row);
    memset(tile, 0, count * RMT_PANEL * sizeof *tile);
    for (size_t k = 0; k < layout->depth; k += FLOAT_DEPTH) {
        const uint8_t *data = panel + k * RMT_PANEL * rmt_dtype_size(layout->dtype);
        rmt_float_panel part = {data, layout->dtype, rmt_min(FLOAT_DEPTH, layout->depth - k), data + FLOAT_PREFETCH};
        call->kernels->product_float(&part, x + k, call->inputs[0].stride / sizeof *x, count, tile, RMT_PANEL);
    }
}

static void run_task(const void *context, size_t index, size_t thread) {
    (void)thread;
    const rmt_call *call = context;
    const rmt_packed *matrix = &call->node->inputs[1]->attributes.packed;
    size_t per_panel = rmt_packed_panel_width(matrix), panels = rmt_packed_panels(matrix);
    size_t first_row = index / panels * BAND, count = rmt_min(BAND, call->rows - first_row);
    size_t column = index % panels * per_panel, width = rmt_min(per_panel, matrix->columns - column);

    _Alignas(64) float tile[BAND * RMT_PANEL];
    const uint8_t *panel = matrix->panels + index % panels * rmt_panel_bytes(&matrix->layout);
    if (matrix->layout.bits)
        call->kernels->product_quantized(&matrix->layout, panel, rmt_row(call->inputs[0], first_row), count, tile);
    else multiply_float(call, &matrix->layout, panel, first_row, count, tile);

    rmt_activation activation = call->node->attributes.product.activation;
    bool activated_last = call->node->attributes.product.is_activated && !matrix->gated;
    for (size_t r = 0; r < count; r++) {
        float *y = tile + r * RMT_PANEL;
        if (matrix->gated) call->kernels->activate(y, activation, y, y + per_panel, width);
        for (size_t addend = 2; addend < 4; addend++)
            if (call->inputs[addend].data)
                call->kernels->add(y, y, (const float *)rmt_row(call->inputs[addend], first_row + r) + column, width);
        float *out = (float *)rmt_row(call->out, first_row + r) + column;
        if (activated_last) call->kernels->activate(out, activation, y, NULL, width);
        else memcpy(out, y, width * sizeof *y);
    }
}

void rmt_run_packed_linear(const rmt_call *call) {
    size_t panels = rmt_packed_panels(&call->node->inputs[1]->attributes.packed);
    rmt_pool_for(call->pool, rmt_div_up(call->rows, BAND) * panels, run_task, call);
}
