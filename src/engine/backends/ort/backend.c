/* The ONNX Runtime backend: how a feed becomes runs of the graph.
 *
 * The engine's pages are the truth, and a worker mirrors one sequence at a time. For a feed it keeps what the mirror
 * has in common with it, fetches the rest of the past from the pages, runs, and copies the new rows out. Where pages
 * cannot hold the state, what the mirror lacks is computed again. */
#include "engine/backends/ort/binding.h"

typedef struct {
    rmt_ort_mirror mirror;
    rmt_ort_binding binding;
    size_t chunk;
    RMT_VECTOR(float) logits, hidden; /* Those of this step so far. */
    float *feed_hidden;               /* The rows of the feed that is running. */
} ort_worker;

/* The positions of a feed up to `end`, all under one pair of rotary tables, with logits wanted from `scored` on. */
typedef struct {
    size_t scored, end;
} span;

static bool is_long(const rmt_ort_model *model, size_t length) {
    return model->survey.rotary_switch && length > model->survey.rotary_switch;
}

/* How much of the mirror's state a model without pages can go on from. */
static size_t find_resume_point(const rmt_ort_mirror *mirror, const rmt_feed *feed, span part) {
    if (is_long(mirror->model, mirror->tokens.count) != is_long(mirror->model, part.end)) return 0;
    return rmt_ort_mirror_reachable(
        mirror, rmt_ort_mirror_common(mirror, feed,
                                      rmt_min(part.scored, mirror->model->decoder.hidden ? feed->begin : SIZE_MAX)));
}

/* Where the next run of the graph ends. */
static size_t choose_stop(const ort_worker *worker, span part) {
    const rmt_ort_model *model = worker->mirror.model;
    size_t start = worker->mirror.tokens.count, stop = rmt_min(start + worker->chunk, part.end);
    if (model->decoder.last_logits_only) stop = rmt_min(stop, rmt_max(start, part.scored) + 1);
    /* The branch for a past was traced with one token, and may have no causal mask for more. */
    if (model->decoder.inputs[RMT_ORT_CACHE_BRANCH] && start) stop = start + 1;
    /* The graph picks its tables by the length that a run reaches, so the first run must already pass the switch. */
    return is_long(model, part.end) ? rmt_max(stop, model->survey.rotary_switch + 1) : stop;
}

static ramet_status run_span(ort_worker *worker, rmt_feed *feed, span part, ramet_error *err) {
    rmt_ort_mirror *mirror = &worker->mirror;
    bool paged = mirror->model->kv.heads;
    size_t keep = paged ? rmt_ort_mirror_common(mirror, feed, feed->begin) : find_resume_point(mirror, feed, part);
    RMT_TRY(rmt_ort_mirror_seek(mirror, feed, keep, paged ? feed->begin : keep, err));
    if (mirror->tokens.count < feed->begin) feed->replayed = rmt_max(feed->replayed, feed->begin - keep);

    while (mirror->tokens.count < part.end) {
        size_t start = mirror->tokens.count, stop = choose_stop(worker, part);
        size_t rows = stop - rmt_min(stop, rmt_max(start, part.scored));
        RMT_TRY(rmt_ort_binding_run(&worker->binding, mirror, feed, stop, rows,
                                    worker->logits.items + worker->logits.count, err));
        size_t first = rmt_max(start, feed->begin), width = mirror->model->decoder.hidden_width;
        if (width && first < stop)
            rmt_ort_binding_hidden(&worker->binding, &mirror->model->decoder, first - start, stop - first,
                                   worker->feed_hidden + (first - feed->begin) * width);
        worker->logits.count += rows * mirror->model->decoder.vocabulary;
        if (stop - start > worker->chunk) rmt_ort_binding_clear(&worker->binding); /* Its logits may be gigabytes. */
    }
    return RAMET_OK;
}

static ramet_status run_feed(ort_worker *worker, rmt_feed *feed, ramet_error *err) {
    const rmt_ort_model *model = worker->mirror.model;
    size_t wanted = worker->logits.count + rmt_max(feed->logit_rows, 1) * model->decoder.vocabulary;
    if (!rmt_vector_reserve(&worker->logits, wanted)) return rmt_fail_memory(err);
    feed->replayed = 0;

    /* Logits must not depend on later tokens, so those before the switch come from the short tables. */
    size_t scored = feed->end - feed->logit_rows, rotary_switch = model->survey.rotary_switch;
    if (scored < rotary_switch && rotary_switch < feed->end) {
        RMT_TRY(run_span(worker, feed, (span){scored, rotary_switch}, err));
        scored = rotary_switch;
    }
    RMT_TRY(run_span(worker, feed, (span){scored, feed->end}, err));
    rmt_ort_mirror_publish(&worker->mirror, feed);
    return RAMET_OK;
}

static ramet_status run(rmt_worker *handle, rmt_feed *feeds, size_t count, const float **logits, ramet_error *err) {
    ort_worker *worker = (ort_worker *)handle;
    size_t width = worker->mirror.model->decoder.hidden_width;
    ramet_status status = rmt_vector_reserve(&worker->hidden, worker->chunk * width) ? RAMET_OK : rmt_fail_memory(err);
    worker->logits.count = worker->hidden.count = 0;
    for (size_t i = 0; i < count && status == RAMET_OK; i++) {
        if (width) feeds[i].hidden = worker->feed_hidden = worker->hidden.items + worker->hidden.count;
        worker->hidden.count += (feeds[i].end - feeds[i].begin) * width;
        status = run_feed(worker, &feeds[i], err);
    }
    if (status != RAMET_OK) rmt_ort_mirror_clear(&worker->mirror);
    *logits = status == RAMET_OK ? worker->logits.items : NULL;
    return status;
}

/* ---- Lifetimes ---- */

static void close_model(rmt_weights *handle) {
    if (handle) rmt_ort_model_close((rmt_ort_model *)handle);
    rmt_free(handle);
}

static ramet_status open_model(rmt_package *package, const ramet_model_options *options, const rmt_taps *taps,
                               rmt_weights **out, rmt_backend_facts *facts, ramet_error *err) {
    rmt_ort_model *model = rmt_calloc(1, sizeof *model);
    ramet_status status = model ? rmt_ort_model_open(model, package, options, taps, facts, err) : rmt_fail_memory(err);
    if (status != RAMET_OK) close_model((rmt_weights *)model);
    *out = status == RAMET_OK ? (rmt_weights *)model : NULL;
    return status;
}

static void close_worker(rmt_worker *handle) {
    ort_worker *worker = (ort_worker *)handle;
    if (!worker) return;
    rmt_ort_mirror_clear(&worker->mirror);
    rmt_ort_binding_clear(&worker->binding);
    rmt_free(worker->logits.items);
    rmt_free(worker->hidden.items);
    rmt_free(worker);
}

/* A worker has no threads of its own: its caller runs the graph, helped by the pool that the model was opened with. */
static ramet_status open_worker(const rmt_weights *weights, const rmt_worker_setup *setup, rmt_worker **out,
                                ramet_error *err) {
    ort_worker *worker = rmt_calloc(1, sizeof *worker);
    *out = (rmt_worker *)worker;
    if (!worker) return rmt_fail_memory(err);
    worker->mirror = (rmt_ort_mirror){.model = (const rmt_ort_model *)weights, .context = setup->context};
    worker->chunk = setup->chunk;
    return RAMET_OK;
}

const rmt_backend rmt_ort_backend = {
    .name = "ort",
    .prefers = RMT_FORMAT_ONNX,
    .open = open_model,
    .close = close_model,
    .open_worker = open_worker,
    .close_worker = close_worker,
    .run = run,
};
