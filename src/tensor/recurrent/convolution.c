/* The short causal convolution. Its state is the last taps - 1 rows of its input, the oldest first. */
#include "tensor/call.h"
#include "tensor/core/tensor.h"
#include "tensor/recurrent/recurrent.h"

/* Threads divide the channels into strips, unless there are so few rows that meeting would cost more. */
enum { MOST_TAPS = 16, STRIP = 256, FEW_ROWS = 4 };

static size_t taps_of(const rmt_node *node) { return node->inputs[1]->type.width / node->type.width; }

static ramet_status shape(rmt_node *node, ramet_error *err) {
    RMT_TRY(rmt_shape_like_first(node, err));
    RMT_DEMAND(rmt_is_vector(node->inputs[1]) && node->inputs[1]->type.width % node->type.width == 0,
               "the weights do not fit %zu channels", node->type.width);
    if (taps_of(node) < 2 || taps_of(node) > MOST_TAPS)
        return rmt_fail(err, RAMET_ERR_LIMIT, "it has %zu taps; the limits are 2 and %d", taps_of(node), MOST_TAPS);
    return RAMET_OK;
}

static ramet_status place(rmt_node *node, rmt_memory_layout *layout, ramet_error *err) {
    (void)err;
    size_t *offset = node->attributes.own;
    *offset = rmt_claim_state(layout, (taps_of(node) - 1) * node->type.width);
    return RAMET_OK;
}

/* Some channels of one sequence. */
typedef struct {
    float *past;
    size_t past_rows, width, channels;
    rmt_operand x, out;
} strip;

/* Counted from the oldest row of the state, which the step's own follow. */
static const float *row_at(const strip *s, size_t index) {
    return index < s->past_rows ? s->past + index * s->width : rmt_row(s->x, index - s->past_rows);
}

static void advance(const rmt_kernels *kernels, const strip *s, const float *weights, const rmt_sequence *sequence) {
    for (size_t row = 0; row < sequence->rows; row++) {
        const float *rows[MOST_TAPS];
        for (size_t tap = 0; tap <= s->past_rows; tap++) rows[tap] = row_at(s, row + tap);
        kernels->convolve(rmt_row(s->out, row), rows, weights, s->width, s->past_rows + 1, s->channels);
    }
    for (size_t i = 0; sequence->settled && i < s->past_rows; i++)
        memcpy(s->past + i * s->width, row_at(s, sequence->settled + i), s->channels * sizeof(float));
}

static size_t strip_width(const rmt_call *call) { return call->rows <= FEW_ROWS ? call->node->type.width : STRIP; }

static rmt_operand from(rmt_operand operand, size_t row, size_t channel) {
    return (rmt_operand){(uint8_t *)rmt_row(operand, row) + channel * sizeof(float), operand.stride};
}

static void run_strip(const void *context, size_t index, size_t thread) {
    (void)thread;
    const rmt_call *call = context;
    const size_t *offset = call->node->attributes.own;
    size_t width = call->node->type.width, start = index * strip_width(call);
    for (size_t i = 0, row = 0; i < call->batch->count; row += call->batch->sequences[i++].rows) {
        const rmt_sequence *sequence = &call->batch->sequences[i];
        strip s = {.past = (float *)(sequence->state + *offset) + start,
                   .past_rows = taps_of(call->node) - 1,
                   .width = width,
                   .channels = rmt_min(strip_width(call), width - start),
                   .x = from(call->inputs[0], row, start),
                   .out = from(call->out, row, start)};
        advance(call->kernels, &s, (const float *)call->inputs[1].data + start, sequence);
    }
}

static void run(const rmt_call *call) {
    rmt_pool_for(call->pool, rmt_div_up(call->node->type.width, strip_width(call)), run_strip, call);
}

RMT_MEANING(meaning) {
    int64_t taps = (int64_t)taps_of(node), tokens = x[0]->shape[0], width = x[0]->shape[1];
    ramet_tensor *padded = ramet_pad(exec, x[0], 0, taps - 1, 0), *sum = NULL;
    for (int64_t tap = 0; tap < taps; tap++) {
        ramet_tensor *term = ramet_multiply(exec, ramet_slice(exec, padded, 0, tap, tap + tokens, 1),
                                            ramet_slice(exec, x[1], 0, tap * width, (tap + 1) * width, 1));
        sum = tap ? ramet_add(exec, sum, term) : term;
    }
    return sum;
}

RMT_DEFINE_OP(RMT_OP_CONVOLVE, "convolve", 2, 2,
              .ragged = {shape, run, .meaning = meaning, .place = place, .crosses_rows = true});

rmt_node *rmt_emit_convolution(rmt_graph *graph, rmt_node *x, const rmt_node *weights) {
    if (graph->status != RAMET_OK) return NULL;
    const rmt_stored *given = &weights->attributes.stored;
    if (given->bits || given->rows != x->type.width) {
        graph->status = rmt_fail(graph->err, RAMET_ERR_UNSUPPORTED,
                                 "a convolution needs float weights for each of its %zu channels", x->type.width);
        return NULL;
    }
    float *by_tap = rmt_arena_alloc(&graph->arena, given->rows * given->depth, sizeof *by_tap);
    size_t *offset = rmt_arena_alloc(&graph->arena, 1, sizeof *offset);
    if (!by_tap || !offset) return graph->status = rmt_fail_memory(graph->err), NULL;
    for (size_t channel = 0; channel < given->rows; channel++)
        for (size_t tap = 0; tap < given->depth; tap++)
            by_tap[tap * given->rows + channel] =
                rmt_load_float(given->dtype, given->data, rmt_stored_index(given, channel, tap));
    rmt_stored vector = {.rows = 1, .depth = given->rows * given->depth, .data = by_tap, .dtype = RMT_F32};
    rmt_node *constant = rmt_emit(graph, RMT_OP_CONSTANT, .attributes.stored = vector);
    return rmt_emit(graph, RMT_OP_CONVOLVE, .inputs = {x, constant}, .attributes.own = offset);
}
