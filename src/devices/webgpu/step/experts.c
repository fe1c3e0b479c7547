/* A mixture of experts. Rows choose their experts on the device, and their visits are gathered into bands, so that an
 * expert's weights are read once for several rows. A large batch goes through scratch memory a few rows at a time. */
#include "devices/webgpu/step/matrix.h"

RMT_WGSL(common_wgsl, "step/common.wgsl");
RMT_WGSL(route_wgsl, "step/route.wgsl");
RMT_WGSL(mix_wgsl, "step/mix.wgsl");

/* Some of the batch's rows, and where all that is made from them lies. */
typedef struct {
    rmt_step_call call;
    const rmt_mixture *how;
    size_t experts, band_rows, most_bands;
    rmt_device_rows x, scores, out;
    rmt_device_rows band_count, bands, choices, gate, up, hidden, down;
    rmt_address quantized, end;
} job;

static const rmt_device_matrix *matrix_of(const rmt_step_instruction *instruction, size_t input) {
    return instruction->inputs[input].matrix;
}

/* ---- Scratch memory ---- */

static rmt_device_rows take(job *j, size_t count, size_t width) {
    rmt_device_rows rows = rmt_float_rows(j->end, width);
    j->end += count * rows.stride;
    return rows;
}

static void lay_out(job *j, rmt_address start) {
    const rmt_step_instruction *instruction = j->call.instruction;
    size_t visits = j->call.rows * instruction->attributes->mixture.chosen;
    size_t width = instruction->out.width, inner = matrix_of(instruction, RMT_EXPERT_GATE)->columns;
    j->end = start;
    j->band_count = take(j, 1, 1);
    j->bands = take(j, j->most_bands, RMT_BAND_HEADER_WORDS + j->band_rows);
    j->choices = take(j, visits, 2);
    j->gate = take(j, visits, inner);
    j->up = take(j, visits, inner);
    j->hidden = take(j, visits, inner);
    j->down = take(j, visits, width);
    j->quantized = j->end;
    j->end += rmt_max(j->call.rows * rmt_row_bytes(width, RMT_BLOCK / 2), visits * rmt_row_bytes(inner, RMT_BLOCK / 2));
}

/* At worst each visit has a band to itself. */
static size_t most_bytes_for_row(const rmt_step_instruction *instruction) {
    job one = {.call = {.instruction = instruction, .rows = 1},
               .band_rows = RMT_BAND_ROWS,
               .most_bands = instruction->attributes->mixture.chosen};
    lay_out(&one, 0);
    return one.end;
}

/* At least 1. form_bands has a loop over all their visits. */
static size_t rows_that_fit(const rmt_step_instruction *instruction, size_t bytes) {
    size_t most = RMT_MOST_ITERATIONS / instruction->attributes->mixture.chosen;
    return rmt_max(1, rmt_min(most, bytes / most_bytes_for_row(instruction)));
}

size_t rmt_experts_scratch(const rmt_device_worker *worker, const rmt_step_instruction *instruction) {
    size_t rows = rmt_min(worker->plan.most_rows, rows_that_fit(instruction, rmt_scratch_budget(worker->device)));
    return rows * most_bytes_for_row(instruction);
}

/* ---- Launches ---- */

static ramet_status route(const job *j) {
    static const rmt_gpu_shader choose = {"choose_experts", 4, {common_wgsl, route_wgsl}};
    static const rmt_gpu_shader form_bands = {"form_bands", 4, {common_wgsl, route_wgsl}};
    _Static_assert(RMT_SOFTMAX_OF_ALL == 1, "as route.wgsl numbers it");
    rmt_step_launch launch = {.shader = &choose,
                              .operands = {j->scores, j->choices, j->bands, j->band_count},
                              .numbers = {j->call.rows, j->how->chosen, j->how->weighting, j->most_bands},
                              .groups = rmt_groups_for(j->call.rows * j->experts)};
    RMT_TRY(rmt_launch(&j->call, &launch));
    launch.shader = &form_bands;
    launch.groups = rmt_groups_for(j->experts);
    return rmt_launch(&j->call, &launch);
}

static ramet_status multiply(const job *j, size_t input, rmt_device_rows out, rmt_device_rows x, size_t visits_to_row) {
    const rmt_device_matrix *matrix = matrix_of(j->call.instruction, input);
    rmt_multiplication product = {
        .matrix = matrix,
        .out = out,
        .x = x,
        .a = rmt_float_rows(j->call.instruction->inputs[input + RMT_EXPERT_MATRICES].rows.at, matrix->columns),
        .bands = j->bands,
        .band_rows = j->band_rows,
        .band_count = j->most_bands,
        .visits_to_row = visits_to_row,
        .activation = RMT_ACTIVATIONS};
    if (matrix->layout.bits) {
        rmt_step_call on_x = j->call;
        on_x.rows = j->call.rows * j->how->chosen / visits_to_row;
        product.x = (rmt_device_rows){j->quantized, rmt_row_bytes(x.width, matrix->layout.block), x.width};
        RMT_TRY(rmt_quantize_rows(&on_x, product.x, x, matrix->layout.block));
    }
    return rmt_multiply(&j->call, &product);
}

static ramet_status mix(const job *j, const rmt_gpu_shader *shader, size_t rows, rmt_device_rows out, rmt_device_rows a,
                        rmt_device_rows b) {
    const rmt_mixture *how = j->how;
    rmt_step_launch launch = {.shader = shader,
                              .operands = {out, a, b},
                              .numbers = {rows, how->chosen, how->weighting == RMT_SOFTMAX_OF_CHOSEN, how->activation,
                                          rmt_float_bits(how->slope), rmt_float_bits(how->offset),
                                          rmt_float_bits(how->limit)},
                              .groups = rmt_groups_for(rows * out.width)};
    return rmt_launch(&j->call, &launch);
}

static ramet_status queue_job(const job *j) {
    static const rmt_gpu_shader make_hidden = {"make_hidden", 3, {common_wgsl, mix_wgsl}};
    static const rmt_gpu_shader sum_experts = {"sum_experts", 3, {common_wgsl, mix_wgsl}};
    RMT_TRY(route(j));
    RMT_TRY(multiply(j, RMT_EXPERT_GATE, j->gate, j->x, j->how->chosen));
    RMT_TRY(multiply(j, RMT_EXPERT_UP, j->up, j->x, j->how->chosen));
    RMT_TRY(mix(j, &make_hidden, j->call.rows * j->how->chosen, j->hidden, j->gate, j->up));
    RMT_TRY(multiply(j, RMT_EXPERT_DOWN, j->down, j->hidden, 1));
    return mix(j, &sum_experts, j->call.rows, j->out, j->down, j->choices);
}

static rmt_device_rows from_row(rmt_device_rows rows, size_t row) {
    rows.at += row * rows.stride;
    return rows;
}

static job job_for(const rmt_step_call *call, size_t first_row, size_t rows) {
    const rmt_step_instruction *instruction = call->instruction;
    job j = {.call = {call->worker, instruction, rows, call->err},
             .how = &instruction->attributes->mixture,
             .experts = instruction->inputs[RMT_EXPERT_SCORES].rows.width,
             .x = from_row(instruction->inputs[RMT_EXPERT_X].rows, first_row),
             .scores = from_row(instruction->inputs[RMT_EXPERT_SCORES].rows, first_row),
             .out = from_row(instruction->out, first_row)};
    size_t visits = rows * j.how->chosen;
    j.band_rows = visits > j.experts ? RMT_BAND_ROWS : 1;
    j.most_bands = rmt_min(visits, j.experts + visits / j.band_rows);
    lay_out(&j, call->worker->scratch);
    return j;
}

ramet_status rmt_queue_experts(const rmt_step_call *call) {
    size_t most = rows_that_fit(call->instruction, call->worker->scratch_bytes);
    for (size_t row = 0; row < call->rows; row += most) {
        job j = job_for(call, row, rmt_min(most, call->rows - row));
        RMT_TRY(queue_job(&j));
    }
    return RAMET_OK;
}
