#include "engine/backends/ort/binding.h"

/* A run of the positions [start, stop). */
typedef struct {
    const rmt_ort *ort;
    const rmt_ort_decoder *decoder;
    rmt_ort_binding *binding;
    size_t start, stop;
    ramet_error *err;
} graph_run;

static size_t element_bytes(unsigned type) {
    return type == RMT_ORT_I64 ? 8 : type == RMT_ORT_F32 || type == RMT_ORT_I32 ? 4 : type == RMT_ORT_BOOL ? 1 : 2;
}

/* A value only points at our memory, so making them all again for each run costs microseconds. */
static ramet_status bind(const graph_run *run, rmt_ort_arguments *arguments, const rmt_ort_port *port, void *data) {
    size_t bytes = element_bytes(port->type);
    for (size_t axis = 0; axis < port->rank; axis++) bytes *= (size_t)port->shape[axis];
    if (!rmt_vector_push(&arguments->names, port->name) || !rmt_vector_push(&arguments->values, NULL))
        return rmt_fail_memory(run->err);
    return rmt_ort_call(run->ort, run->err, CreateTensorWithDataAsOrtValue, run->ort->host_memory, data, bytes,
                        port->shape, port->rank, port->type, &arguments->values.items[arguments->values.count - 1]);
}

static void unbind(const rmt_ort *ort, rmt_ort_arguments *arguments) {
    for (size_t i = 0; i < arguments->values.count; i++) ort->ReleaseValue(arguments->values.items[i]);
    arguments->names.count = arguments->values.count = 0;
}

/* ---- Inputs and outputs ---- */

static int64_t integer_for(const graph_run *run, rmt_ort_role role, const ramet_token *tokens, size_t index) {
    switch (role) {
    case RMT_ORT_TOKENS: return tokens[run->start + index];
    case RMT_ORT_POSITIONS: return (int64_t)(run->start + index);
    case RMT_ORT_CACHE_BRANCH: return run->start > 0;
    default: return 1;
    }
}

static ramet_status bind_integers(const graph_run *run, rmt_ort_role role, const ramet_token *tokens) {
    const rmt_ort_port *declared = run->decoder->inputs[role];
    bool is_flag = role == RMT_ORT_CACHE_BRANCH;
    size_t count = is_flag ? 1 : role == RMT_ORT_MASK ? run->stop : run->stop - run->start;
    rmt_ort_port port = {declared->name, declared->type, is_flag ? rmt_min(declared->rank, 1) : 2, {1, (int64_t)count}};
    /* Models that take images have positions in time, height and width, which in text are the same. */
    size_t axes = role == RMT_ORT_POSITIONS && declared->rank == 3 ? 3 : 1;
    if (axes > 1) port = (rmt_ort_port){declared->name, declared->type, 3, {3, 1, (int64_t)count}};
    if (!rmt_vector_reserve(&run->binding->integers[role], axes * count)) return rmt_fail_memory(run->err);
    void *data = run->binding->integers[role].items;
    for (size_t i = 0; i < axes * count; i++) {
        int64_t value = integer_for(run, role, tokens, i % count);
        if (declared->type == RMT_ORT_I64) ((int64_t *)data)[i] = value;
        else if (declared->type == RMT_ORT_I32) ((int32_t *)data)[i] = (int32_t)value;
        else ((bool *)data)[i] = value;
    }
    return bind(run, &run->binding->inputs, &port, data);
}

/* The present's shape is given, so a graph that does anything but add rows to a cache is refused by the library. */
static ramet_status bind_state(const graph_run *run, const rmt_ort_mirror *mirror, size_t index) {
    const rmt_ort_state *state = &run->decoder->states[index];
    rmt_ort_port past = state->past, present = state->past;
    present.name = state->present;
    if (state->is_cache) {
        past.shape[past.rank - 2] = (int64_t)rmt_ort_mirror_rows(mirror, run->start);
        present.shape[past.rank - 2] = (int64_t)rmt_ort_mirror_rows(mirror, run->stop);
    }
    RMT_TRY(bind(run, &run->binding->inputs, &past, mirror->states[index].past));
    return bind(run, &run->binding->outputs, &present, mirror->states[index].present);
}

static size_t output_rows(const graph_run *run) { return run->decoder->last_logits_only ? 1 : run->stop - run->start; }

static ramet_status bind_rows(const graph_run *run, const rmt_ort_port *declared, size_t rows, size_t width,
                              rmt_bytes *memory) {
    rmt_ort_port port = {declared->name, declared->type, 3, {1, (int64_t)rows, (int64_t)width}};
    if (!rmt_vector_reserve(memory, rows * width * element_bytes(port.type)))
        return rmt_fail(run->err, RAMET_ERR_MEMORY, "out of memory for the %s of %zu tokens", port.name, rows);
    return bind(run, &run->binding->outputs, &port, memory->items);
}

static void read_floats(const rmt_bytes *memory, rmt_dtype dtype, size_t skipped, size_t count, float *out) {
    const char *from = memory->items + skipped * rmt_dtype_size(dtype);
    if (dtype == RMT_F32) memcpy(out, from, count * sizeof *out);
    else
        for (size_t i = 0; i < count; i++) out[i] = rmt_load_float(dtype, from, i);
}

void rmt_ort_binding_hidden(const rmt_ort_binding *binding, const rmt_ort_decoder *decoder, size_t first, size_t count,
                            float *rows) {
    read_floats(&binding->hidden, decoder->logits_dtype, first * decoder->hidden_width, count * decoder->hidden_width,
                rows);
}

/* ---- The run ---- */

static ramet_status bind_and_run(const graph_run *run, const rmt_ort_mirror *mirror, const ramet_token *tokens) {
    for (rmt_ort_role role = 0; role < RMT_ORT_ROLES; role++)
        if (run->decoder->inputs[role]) RMT_TRY(bind_integers(run, role, tokens));
    for (size_t i = 0; i < run->decoder->state_count; i++) RMT_TRY(bind_state(run, mirror, i));
    const rmt_ort_decoder *decoder = run->decoder;
    RMT_TRY(bind_rows(run, decoder->logits, output_rows(run), decoder->vocabulary, &run->binding->logits));
    if (decoder->hidden)
        RMT_TRY(bind_rows(run, decoder->hidden, run->stop - run->start, decoder->hidden_width, &run->binding->hidden));
    const rmt_ort_arguments *inputs = &run->binding->inputs, *outputs = &run->binding->outputs;
    return rmt_ort_call(run->ort, run->err, Run, run->ort->session, NULL, inputs->names.items,
                        (const OrtValue *const *)inputs->values.items, inputs->values.count, outputs->names.items,
                        outputs->values.count, outputs->values.items);
}

ramet_status rmt_ort_binding_run(rmt_ort_binding *binding, rmt_ort_mirror *mirror, const rmt_feed *feed, size_t stop,
                                 size_t logit_rows, float *logits, ramet_error *err) {
    graph_run run = {&mirror->model->ort, &mirror->model->decoder, binding, mirror->tokens.count, stop, err};
    ramet_status status = bind_and_run(&run, mirror, feed->tokens);
    unbind(run.ort, &binding->inputs);
    unbind(run.ort, &binding->outputs);
    RMT_TRY(status);
    rmt_ort_mirror_advance(mirror, feed, stop);
    size_t width = run.decoder->vocabulary;
    if (logit_rows)
        read_floats(&binding->logits, run.decoder->logits_dtype, (output_rows(&run) - logit_rows) * width,
                    logit_rows * width, logits);
    return RAMET_OK;
}

void rmt_ort_binding_clear(rmt_ort_binding *binding) {
    rmt_free(binding->inputs.names.items);
    rmt_free(binding->inputs.values.items);
    rmt_free(binding->outputs.names.items);
    rmt_free(binding->outputs.values.items);
    for (size_t role = 0; role < RMT_ORT_ROLES; role++) rmt_free(binding->integers[role].items);
    rmt_free(binding->logits.items);
    rmt_free(binding->hidden.items);
    *binding = (rmt_ort_binding){0};
}
