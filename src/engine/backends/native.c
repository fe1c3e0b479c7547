/* The native backend: the package's graph, compiled and run on our own kernels, reading and writing pages in place. */
#include "base/math.h"
#include "engine/backends/backend.h"
#include "program/executor.h"

struct rmt_weights {
    rmt_program program;
};

struct rmt_worker {
    rmt_executor executor;
    rmt_memory_layout layout;
    rmt_sequence sequences[];
};

typedef struct {
    const rmt_package *package;
    const ramet_model_options *options;
} loading;

/* Dropping the source as it is packed means that the process never holds two copies of the weights. */
static bool release_source_and_report(void *user, double fraction) {
    const loading *load = user;
    for (size_t i = 0; i < load->package->files.count; i++) rmt_file_release(&load->package->files.items[i]);
    return !load->options->progress || load->options->progress(load->options->progress_user, fraction);
}

static void close_weights(rmt_weights *weights) {
    rmt_program_free(&weights->program);
    rmt_free(weights);
}

static ramet_status compile(rmt_package *package, const ramet_model_options *options, const rmt_taps *taps,
                            rmt_program *program, ramet_error *err) {
    rmt_compile_options how = {.bits = rmt_weight_bits(options->weights),
                               .threads = options->threads,
                               .progress = release_source_and_report,
                               .user = &(loading){package, options}};
    program->graph.err = err;
    RMT_TRY(rmt_package_read_graph(package, &program->graph));
    ramet_status status = rmt_taps_apply(taps, &program->graph);
    if (status == RAMET_OK) status = rmt_program_compile(program, &how);
    return rmt_within(err, status, "%s", package->path);
}

static ramet_status open_weights(rmt_package *package, const ramet_model_options *options, const rmt_taps *taps,
                                 rmt_weights **out, rmt_backend_facts *facts, ramet_error *err) {
    if (options->provider)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "provider '%s' needs the backend ort", options->provider);
    rmt_weights *weights = rmt_calloc(1, sizeof *weights);
    if (!weights) return rmt_fail_memory(err);
    const rmt_program *program = &weights->program;
    fenv_t modes = rmt_float_modes_enter();
    ramet_status status = compile(package, options, taps, &weights->program, err);
    rmt_float_modes_leave(&modes);
    if (status != RAMET_OK) {
        close_weights(weights);
        return status;
    }
    *facts = (rmt_backend_facts){.vocabulary = program->vocabulary,
                                 .layers = program->layers,
                                 .embedding_width = program->is_encoder ? program->hidden_width : 0,
                                 .context = program->context,
                                 .parameters = program->parameters,
                                 .weight_bytes = program->weight_bytes,
                                 .weight_type = program->weight_type,
                                 .identity = program->identity,
                                 .layout = program->layout,
                                 .concurrent = true,
                                 .program = program};
    facts->layout.full.dtype = facts->layout.window.dtype = RMT_F16;
    if (taps->kind != RMT_TAP_NONE) facts->layout.hidden_width = program->hidden_width;
    *out = weights;
    return RAMET_OK;
}

static void close_worker(rmt_worker *worker) {
    rmt_executor_close(&worker->executor);
    rmt_free(worker);
}

static ramet_status open_worker(const rmt_weights *weights, const rmt_worker_setup *setup, rmt_worker **out,
                                ramet_error *err) {
    rmt_worker *worker = rmt_calloc(1, sizeof *worker + setup->chunk * sizeof *worker->sequences);
    if (!worker) return rmt_fail_memory(err);
    worker->layout = setup->layout;
    worker->executor.pool = rmt_pool_share(setup->pool);
    rmt_limits limits = {.rows = setup->chunk, .context = setup->context, .threads = setup->threads};
    ramet_status status = rmt_executor_open(&worker->executor, &weights->program, setup->kernels, &limits, err);
    if (status == RAMET_OK) *out = worker;
    else close_worker(worker);
    return status;
}

static ramet_status run(rmt_worker *worker, rmt_feed *feeds, size_t count, const float **logits, ramet_error *err) {
    (void)err;
    int32_t *const *inputs = worker->executor.inputs;
    rmt_batch batch = {worker->sequences, count, .layout = worker->layout};
    size_t rows = 0, wanted = 0;
    for (size_t i = 0; i < count; i++) {
        rmt_feed *feed = &feeds[i];
        if (worker->layout.hidden_width) feed->hidden = worker->executor.hidden + rows * worker->layout.hidden_width;
        worker->sequences[i] = (rmt_sequence){.rows = feed->end - feed->begin,
                                              .position = feed->begin,
                                              .stored = feed->stored,
                                              .pages = feed->pages,
                                              .window_pages = feed->window_pages,
                                              .state = feed->state,
                                              .settled = feed->settled - feed->begin,
                                              .adaptation = feed->adaptation,
                                              .wanted = feed->logit_rows};
        batch.is_adapted |= feed->adaptation != NULL;
        for (size_t position = feed->begin; position < feed->end; position++, rows++) {
            inputs[RMT_INPUT_TOKENS][rows] = feed->tokens[position];
            inputs[RMT_INPUT_POSITIONS][rows] = (int32_t)position;
            inputs[RMT_INPUT_IS_LONG][rows] = feed->is_long;
            if (position + feed->logit_rows >= feed->end) inputs[RMT_INPUT_WANTED][wanted++] = (int32_t)rows;
        }
    }
    rmt_executor_run(&worker->executor, &batch, rows, wanted);
    *logits = worker->executor.logits ? worker->executor.logits : worker->executor.hidden;
    return RAMET_OK;
}

const rmt_backend rmt_native_backend = {
    "native", RMT_FORMAT_SAFETENSORS, open_weights, close_weights, open_worker, close_worker, run,
};
