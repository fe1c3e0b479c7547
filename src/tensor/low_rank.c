#include "tensor/low_rank.h"

enum {
    SHRUNK_STRIDE = RMT_MAX_PARTS * RMT_MAX_LOW_RANK + 16, /* A line more spreads the rows over the cache's sets. */
    ROWS_PER_TASK = 16,
    STRIP = 256 /* Features that are taken out of their blocks at once. */
};

size_t rmt_scratch_low_rank(const rmt_node *node, const rmt_limits *limits) {
    (void)node;
    return limits->rows * sizeof(float[SHRUNK_STRIDE]);
}

static float *shrunk_row(const rmt_call *call, size_t row) { return (float *)call->scratch + row * SHRUNK_STRIDE; }

/* Consecutive rows with one change. A walk starts with only `call`, `row` and `limit` set. */
typedef struct {
    const rmt_call *call;
    size_t row, limit, count;
    const rmt_low_rank *change;
    size_t sequence, sequence_start;
} row_run;

/* Moves to the next run before the limit, passing over the rows that have no change. */
static bool next_run(row_run *run) {
    const rmt_batch *batch = run->call->batch;
    const rmt_node *node = run->call->node;
    for (run->row += run->count; run->row < run->limit && run->sequence < batch->count;) {
        const rmt_adaptation *adaptation = batch->sequences[run->sequence].adaptation;
        for (const rmt_sequence *s = &batch->sequences[run->sequence];
             run->sequence < batch->count && s->adaptation == adaptation; s++, run->sequence++)
            run->sequence_start += node->type.rows == RMT_ROWS_WANTED ? s->wanted : s->rows;
        if (run->sequence_start <= run->row) continue;
        run->count = rmt_min(run->sequence_start, run->limit) - run->row;
        run->change = adaptation ? &adaptation->by_node[node->index] : NULL;
        if (run->change && run->change->rank) return true;
        run->row += run->count;
    }
    return false;
}

/* The features of a quantised row from `first`, which starts a block, as far as whole blocks cover `count`. */
static void unpack_features(float *restrict out, const uint8_t *row, size_t block, size_t first, size_t count) {
    for (size_t k = 0; k < count; k += block) {
        const rmt_row_block *x = (const rmt_row_block *)(row + (first + k) / block * rmt_row_block_bytes(block));
        for (size_t i = 0; i < block; i++) out[k + i] = x->scale * (float)x->q[i];
    }
}

static void shrink_run(const rmt_call *call, const row_run *run) {
    const rmt_layout *layout = &call->node->inputs[1]->attributes.packed.layout;
    size_t rank = rmt_round_up(run->change->rank, RMT_PANEL);
    for (size_t r = 0; r < run->count; r++) memset(shrunk_row(call, run->row + r), 0, rank * sizeof(float));
    _Alignas(64) float strip[ROWS_PER_TASK * STRIP];
    for (size_t k = 0; k < layout->depth; k += STRIP) {
        size_t depth = rmt_min(STRIP, layout->depth - k);
        for (size_t r = 0; r < run->count; r++) {
            const void *x = rmt_row(call->inputs[0], run->row + r);
            if (layout->bits) unpack_features(strip + r * STRIP, x, layout->block, k, depth);
            else memcpy(strip + r * STRIP, (const float *)x + k, depth * sizeof *strip);
        }
        for (size_t column = 0; column < rank; column += RMT_PANEL) {
            const float *weights = run->change->shrink + column * layout->depth + k * RMT_PANEL;
            call->kernels->product_float(&(rmt_float_panel){weights, RMT_F32, depth, weights + depth * RMT_PANEL},
                                         strip, STRIP, run->count, shrunk_row(call, run->row) + column, SHRUNK_STRIDE);
        }
    }
}

static void shrink_task(const void *context, size_t index, size_t thread) {
    (void)thread;
    const rmt_call *call = context;
    row_run run = {call, index * ROWS_PER_TASK, .limit = rmt_min((index + 1) * ROWS_PER_TASK, call->rows)};
    while (next_run(&run)) shrink_run(call, &run);
}

void rmt_shrink_rows(const rmt_call *call) {
    rmt_pool_for(call->pool, rmt_div_up(call->rows, ROWS_PER_TASK), shrink_task, call);
}

void rmt_expand_rows(const rmt_call *call, size_t panel, size_t first_row, size_t count, float *tile) {
    for (row_run run = {call, first_row, .limit = first_row + count}; next_run(&run);)
        for (const rmt_expansion *b = run.change->expansions; b < run.change->expansions + RMT_MAX_PARTS; b++) {
            if (panel < b->first_panel || panel >= b->first_panel + b->panel_count) continue;
            const float *weights = b->panels + (panel - b->first_panel) * b->rank * RMT_PANEL;
            call->kernels->product_float(&(rmt_float_panel){weights, RMT_F32, b->rank, weights + b->rank * RMT_PANEL},
                                         shrunk_row(call, run.row) + b->start, SHRUNK_STRIDE, run.count,
                                         tile + (run.row - first_row) * RMT_PANEL, RMT_PANEL);
        }
}
