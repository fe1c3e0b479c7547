/* The kernel of packed_linear. A task multiplies a band of rows by one panel, and finishes those outputs while they are
 * in the nearest cache. No task shares an output with another, so the division of work cannot change a bit. */
#include "tensor/low_rank.h"

static void run_task(const void *context, size_t index, size_t thread) {
    (void)thread;
    const rmt_call *call = context;
    const rmt_packed *matrix = &call->node->inputs[1]->attributes.packed;
    size_t per_panel = rmt_packed_panel_width(matrix), panels = rmt_packed_panels(matrix);
    size_t first_row = index / panels * RMT_BAND, count = rmt_min(RMT_BAND, call->rows - first_row);
    size_t column = index % panels * per_panel, width = rmt_min(per_panel, matrix->columns - column);

    _Alignas(64) float tile[RMT_BAND * RMT_PANEL];
    rmt_multiply_panel(call->kernels, matrix, index % panels, rmt_row(call->inputs[0], first_row),
                       call->inputs[0].stride, count, tile);
    if (call->batch->is_adapted) rmt_expand_rows(call, index % panels, first_row, count, tile);

    rmt_activation activation = call->node->attributes.product.activation;
    bool activated_last = call->node->attributes.product.is_activated && !matrix->gated;
    for (size_t r = 0; r < count; r++) {
        rmt_prefetch_ahead(call, call->out, first_row + r, column, width);
        rmt_prefetch_ahead(call, call->inputs[3], first_row + r, column, width);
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
    if (call->batch->is_adapted) rmt_shrink_rows(call);
    rmt_pool_for(call->pool, rmt_div_up(call->rows, RMT_BAND) * panels, run_task, call);
}
