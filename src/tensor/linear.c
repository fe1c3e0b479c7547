/* The kernel of packed_linear. A task multiplies a band of rows by one panel, or a few rows by several, and finishes
 * those outputs while they are in the nearest cache. No task shares an output with another, so the division of work
 * cannot change a bit. */
#include "tensor/low_rank.h"

enum { LEAST_BAND = 16, TASKS_PER_THREAD = 4 };

typedef struct {
    const rmt_call *call;
    const rmt_packed *matrix;
    size_t panels, threads;
    size_t band;  /* The most rows of a task, if there are many. */
    size_t turns; /* The tasks of each thread, if there are few. */
} job;

static float *place_in(rmt_operand operand, size_t row, size_t column) {
    return operand.data ? (float *)rmt_row(operand, row) + column : NULL;
}

static void finish(const job *j, size_t panel, size_t first_row, size_t count, float *tile) {
    const rmt_call *call = j->call;
    const rmt_operand bias = call->inputs[2], residual = call->inputs[3];
    size_t per_panel = rmt_packed_panel_width(j->matrix), column = panel * per_panel;
    rmt_finishing how = {.out = place_in(call->out, first_row, column),
                         .addends = {place_in(bias, first_row, column), place_in(residual, first_row, column)},
                         .out_stride = call->out.stride / sizeof(float),
                         .addend_strides = {bias.stride / sizeof(float), residual.stride / sizeof(float)},
                         .width = rmt_min(per_panel, j->matrix->columns - column),
                         .activation = call->node->attributes.product.activation,
                         .is_gated = j->matrix->gated,
                         .is_activated = call->node->attributes.product.is_activated};
    if (call->batch->is_adapted) rmt_expand_rows(call, panel, first_row, count, tile);
    call->kernels->finish(&how, tile, count);
}

static void many_rows_task(const void *context, size_t index, size_t thread) {
    (void)thread;
    const job *j = context;
    const rmt_call *call = j->call;
    size_t panel = index % j->panels, first_row = index / j->panels * j->band;
    _Alignas(64) float tile[RMT_BAND * RMT_PANEL];
    rmt_product product = {rmt_packed_panel(j->matrix, panel), rmt_row(call->inputs[0], first_row),
                           rmt_min(j->band, call->rows - first_row), tile};
    rmt_multiply_panels(call->kernels, &j->matrix->layout, &product, 1, call->inputs[0].stride);
    finish(j, panel, first_row, product.count, tile);
}

/* Each thread has a share of the panels, cut into runs. A task takes one panel of each run, so the thread's next task
 * reads on from where this one ended. */
static void few_rows_task(const void *context, size_t index, size_t thread) {
    (void)thread;
    const job *j = context;
    const rmt_call *call = j->call;
    size_t owner = index / j->turns, first = j->panels * owner / j->threads + index % j->turns, n = 0;
    _Alignas(64) float tiles[RMT_MOST_SIDE_BY_SIDE][RMT_FEW_ROWS * RMT_PANEL];
    rmt_product products[RMT_MOST_SIDE_BY_SIDE] = {0};
    for (size_t panel = first; panel < j->panels * (owner + 1) / j->threads; panel += j->turns, n++)
        products[n] = (rmt_product){rmt_packed_panel(j->matrix, panel), call->inputs[0].data, call->rows, tiles[n]};
    rmt_multiply_panels(call->kernels, &j->matrix->layout, products, n, call->inputs[0].stride);
    for (size_t i = 0; i < n; i++) finish(j, first + i * j->turns, 0, call->rows, tiles[i]);
}

void rmt_run_packed_linear(const rmt_call *call) {
    job j = {call, &call->node->inputs[1]->attributes.packed, .threads = rmt_pool_size(call->pool), .band = RMT_BAND};
    j.panels = rmt_packed_panels(j.matrix);
    if (call->batch->is_adapted) rmt_shrink_rows(call);
    if (call->rows <= RMT_FEW_ROWS) {
        j.turns = rmt_div_up(j.panels, j.threads * call->kernels->side_by_side);
        rmt_pool_for(call->pool, j.threads * j.turns, few_rows_task, &j);
        return;
    }
    while (j.band > LEAST_BAND && rmt_div_up(call->rows, j.band) * j.panels < TASKS_PER_THREAD * j.threads) j.band /= 2;
    rmt_pool_for(call->pool, rmt_div_up(call->rows, j.band) * j.panels, many_rows_task, &j);
}
