/* Runs an encoder. A step takes as many whole texts as fit, end to end with no padding, and each one's rows are pooled
 * into its vector. The kernels give a row the same bits in any batch, so nothing here has to keep texts apart. */
#include "base/math.h"
#include "base/pool.h"
#include "engine/embed_inputs.h"
#include "engine/profile/profile.h"
#include "engine/profile/stopwatch.h"

#include <math.h>
#include <pthread.h>

enum { DEFAULT_CHUNK = 512, MAX_CHUNK = 1 << 16 };

struct ramet_embedder {
    ramet_model *model;
    size_t chunk;
    pthread_mutex_t lock; /* Held for a step, and guards the rest. */
    rmt_worker *worker;
    rmt_feed *feeds;
    ramet_profile *profile; /* A reference, or NULL. */
    rmt_stopwatch stopwatch;
};

static ramet_status start(ramet_embedder *embedder, size_t threads, ramet_error *err) {
    const ramet_model *model = embedder->model;
    rmt_worker_setup setup = {.kernels = model->kernels,
                              .threads = threads,
                              .chunk = rmt_max(embedder->chunk, model->info.context),
                              .context = model->info.context};
    if (!(embedder->feeds = rmt_calloc(embedder->chunk, sizeof *embedder->feeds))) return rmt_fail_memory(err);
    return model->backend->open_worker(model->weights, &setup, &embedder->worker, err);
}

ramet_status ramet_embedder_open(ramet_model *model, const ramet_embedder_options *options, ramet_embedder **out,
                                 ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = NULL;
    RMT_REQUIRE(model, err);
    ramet_embedder_options given = RAMET_EMBEDDER_OPTIONS_INIT;
    RMT_TRY(rmt_options_copy(&given, sizeof given, options, err));
    if (!model->facts.embedding_width)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "this %s model generates text, and gives no embeddings",
                        model->info.architecture);
    if (given.threads > RMT_MAX_THREADS || given.chunk > MAX_CHUNK)
        return rmt_fail(err, RAMET_ERR_LIMIT, "threads is %u and chunk is %zu; the limits are %d and %d", given.threads,
                        (size_t)given.chunk, RMT_MAX_THREADS, MAX_CHUNK);
    ramet_embedder *embedder = rmt_calloc(1, sizeof *embedder);
    if (!embedder) return rmt_fail_memory(err);
    *embedder = (ramet_embedder){
        .model = model, .chunk = given.chunk ? given.chunk : DEFAULT_CHUNK, .lock = PTHREAD_MUTEX_INITIALIZER};
    model->references++;
    ramet_status status = start(embedder, given.threads ? given.threads : model->threads, err);
    if (status == RAMET_OK) *out = embedder;
    else ramet_embedder_close(embedder);
    return status;
}

void ramet_embedder_close(ramet_embedder *embedder) {
    if (!embedder) return;
    if (embedder->worker) embedder->model->backend->close_worker(embedder->worker);
    pthread_mutex_destroy(&embedder->lock);
    ramet_model_close(embedder->model);
    ramet_profile_close(embedder->profile);
    rmt_free(embedder->feeds);
    rmt_free(embedder);
}

ramet_status ramet_embedder_set_profile(ramet_embedder *embedder, ramet_profile *profile, ramet_error *err) {
    RMT_REQUIRE(embedder, err);
    pthread_mutex_lock(&embedder->lock);
    rmt_profile_hold(&embedder->profile, profile);
    pthread_mutex_unlock(&embedder->lock);
    return RAMET_OK;
}

/* ---- Pooling ---- */

/* One call. */
typedef struct {
    const ramet_model *model;
    rmt_pooling_mode mode;
    bool normalizes;
    size_t dimensions;
    rmt_embed_inputs inputs;
    float *vectors;
} job;

static void pool(const job *j, const float *rows, rmt_embed_item item, float *vector) {
    const rmt_kernels *kernels = j->model->kernels;
    size_t width = j->model->facts.embedding_width, end = j->mode == RMT_POOL_FIRST ? 1 : item.count;
    size_t first = j->model->pooling.skips_prompt ? item.prompt_count : 0;
    if (j->mode == RMT_POOL_FIRST || j->mode == RMT_POOL_LAST) first = end - 1;
    float total = 0;
    for (size_t i = 0; i < j->dimensions; i++) vector[i] = j->mode == RMT_POOL_MAX ? -INFINITY : 0;
    for (size_t r = first; r < end; r++) {
        const float *row = rows + r * width;
        float weight = j->mode == RMT_POOL_WEIGHTED_MEAN ? (float)(r + 1) : 1;
        total += weight;
        if (j->mode != RMT_POOL_MAX) kernels->blend(vector, 1, row, weight, j->dimensions);
        else
            for (size_t i = 0; i < j->dimensions; i++) vector[i] = row[i] > vector[i] ? row[i] : vector[i];
    }
    if (j->mode != RMT_POOL_MAX)
        kernels->scale(vector, vector, 1 / (j->mode == RMT_POOL_SUM_BY_ROOT ? sqrtf(total) : total), j->dimensions);
}

static void normalize(float *vector, size_t size) {
    double squares = 0;
    for (size_t i = 0; i < size; i++) squares += (double)vector[i] * vector[i];
    for (size_t i = 0; i < size && squares > 0; i++) vector[i] = (float)(vector[i] / sqrt(squares));
}

/* ---- Steps ---- */

/* Runs the texts from *next that fit one step, and moves *next past them. */
static ramet_status step(ramet_embedder *embedder, const job *j, size_t *next, ramet_error *err) {
    const rmt_embed_item *items = j->inputs.items.items + *next;
    size_t count = 0;
    for (size_t rows = 0; *next + count < j->inputs.items.count; count++) {
        rows += items[count].count;
        if (count && rows > embedder->chunk) break;
        embedder->feeds[count] =
            (rmt_feed){.tokens = j->inputs.ids.items + items[count].begin, .end = items[count].count};
    }
    const float *rows = NULL;
    if (embedder->profile)
        rmt_stopwatch_start(&embedder->stopwatch, embedder->profile,
                            &(rmt_step_facts){.feeds = embedder->feeds, .feed_count = count});
    RMT_TRY(rmt_stopwatch_run(&embedder->stopwatch, j->model->backend, embedder->worker, embedder->feeds, count, &rows,
                              err));
    for (size_t i = 0; i < count; rows += items[i++].count * j->model->facts.embedding_width) {
        float *vector = j->vectors + (*next)++ * j->dimensions;
        pool(j, rows, items[i], vector);
        if (j->normalizes) normalize(vector, j->dimensions);
    }
    rmt_stopwatch_lap(&embedder->stopwatch, "pooling");
    return RAMET_OK;
}

static ramet_status run(ramet_embedder *embedder, const job *j, const ramet_embed_options *options, ramet_error *err) {
    ramet_status status = RAMET_OK;
    for (size_t next = 0; next < j->inputs.items.count && status == RAMET_OK;) {
        double done = (double)j->inputs.items.items[next].begin / (double)j->inputs.ids.count;
        if (options->progress && !options->progress(options->progress_user, done))
            return rmt_fail(err, RAMET_ERR_CANCELLED, "the embedding was cancelled");
        pthread_mutex_lock(&embedder->lock);
        fenv_t modes = rmt_float_modes_enter();
        status = step(embedder, j, &next, err);
        rmt_stopwatch_stop(&embedder->stopwatch);
        rmt_float_modes_leave(&modes);
        pthread_mutex_unlock(&embedder->lock);
    }
    return status;
}

static ramet_status settle_options(job *j, const ramet_embed_options *options, ramet_error *err) {
    size_t width = j->model->facts.embedding_width;
    if (options->dimensions > width)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "dimensions is %u, but the model gives %zu", options->dimensions,
                        width);
    j->dimensions = options->dimensions ? options->dimensions : width;
    j->normalizes = options->normalize < 0 ? j->model->pooling.normalizes : options->normalize;
    j->mode = j->model->pooling.mode;
    return options->pooling ? rmt_pooling_mode_named(options->pooling, &j->mode, err) : RAMET_OK;
}

ramet_status ramet_embed(ramet_embedder *embedder, const ramet_embed_input *inputs, size_t count,
                         const ramet_embed_options *options, float *vectors, size_t capacity, size_t *tokens,
                         ramet_error *err) {
    if (tokens) *tokens = 0;
    RMT_REQUIRE(embedder, err);
    if (count) RMT_REQUIRE(inputs, err);
    if (count) RMT_REQUIRE(vectors, err);
    ramet_embed_options given = RAMET_EMBED_OPTIONS_INIT;
    RMT_TRY(rmt_options_copy(&given, sizeof given, options, err));
    job j = {.model = embedder->model};
    j.vectors = vectors;
    RMT_TRY(settle_options(&j, &given, err));
    RMT_TRY(rmt_check_capacity(capacity, count, j.dimensions, err));
    ramet_status status = rmt_embed_inputs_read(&j.inputs, j.model, inputs, count, &given, err);
    if (status == RAMET_OK) status = run(embedder, &j, &given, err);
    if (status == RAMET_OK && tokens) *tokens = j.inputs.ids.count;
    rmt_embed_inputs_free(&j.inputs);
    return status;
}
