#include "engine/engine.h"

#include "engine/goal.h"
#include "engine/speculation/speculator.h"

/* Enough rows for the products to run at full speed, and few enough for their activations to stay in the cache. */
enum { DEFAULT_CHUNK = 128, MAX_CHUNK = 1 << 16 };

/* While others decode, prompts get this fraction of a step's rows, which bounds the gap between their tokens. */
enum { PREFILL_SHARE = 4 };

static ramet_status choose_kv(const ramet_model *model, const char *name, rmt_memory_layout *layout, ramet_error *err) {
    *layout = model->facts.layout;
    if (!name) return RAMET_OK;
    rmt_dtype dtype = strcmp(name, "f16") == 0 ? RMT_F16 : strcmp(name, "f32") == 0 ? RMT_F32 : RMT_I8;
    if (dtype == RMT_I8 && strcmp(name, "q8") != 0)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "kv is '%s', not f16, f32 or q8", name);
    if (model->facts.kv_type_is_fixed && dtype != layout->full.dtype)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "kv is '%s', but the backend %s keeps this model's KV in %s", name,
                        model->backend->name, rmt_dtype_name(layout->full.dtype));
    layout->full.dtype = layout->window.dtype = dtype;
    return RAMET_OK;
}

/* Never less than an eighth, so that a model that barely fits still has a cache. */
static uint64_t left_by_weights(uint64_t memory, uint64_t weights) {
    return memory - rmt_min(weights, memory - memory / 8);
}

/* Pages are made as they are needed, so this is a ceiling and not a cost. */
static uint64_t share_of_host(const ramet_model *model) {
    return left_by_weights(rmt_memory_limit(), model->facts.device ? 0 : model->facts.weight_bytes) / 3;
}

/* A GPU has less else to serve. */
static uint64_t default_kv_memory(const ramet_model *model) {
    uint64_t memory = model->facts.device ? model->facts.device->free_bytes : 0;
    return memory ? left_by_weights(memory, model->facts.weight_bytes) / 4 * 3 : share_of_host(model);
}

static size_t choose_chunk(const rmt_backend_facts *facts, size_t asked) {
    size_t chunk = asked ? asked : facts->usual_rows ? facts->usual_rows : DEFAULT_CHUNK;
    return facts->most_rows ? rmt_min(chunk, facts->most_rows) : chunk;
}

/* In proportion to what a sequence takes of each model. */
static uint64_t draft_share(const ramet_model *model, const rmt_memory_layout *layout, uint64_t memory) {
    if (!model->draft.model) return 0;
    double bytes[2];
    for (size_t i = 0; i < 2; i++) {
        rmt_cache sizing;
        rmt_cache_init(&sizing, i ? &model->draft.model->facts.layout : layout, DEFAULT_CHUNK, 0);
        bytes[i] = (double)rmt_cache_bytes_for(&sizing, model->info.context);
    }
    return (uint64_t)((double)memory * bytes[1] / (bytes[0] + bytes[1]));
}

static ramet_status open_engine(ramet_model *model, const ramet_engine_options *options, rmt_pool *pool,
                                ramet_engine **out, ramet_error *err);

static ramet_status open_draft(const ramet_engine *target, rmt_station *station, ramet_error *err) {
    ramet_engine_options options = {.threads = (uint32_t)rmt_pool_size(station->pool),
                                    .chunk = (uint32_t)target->chunk,
                                    .kv_memory = rmt_max(1, target->draft_memory / target->station_count)};
    RMT_TRY(open_engine(target->model->draft.model, &options, station->pool, &station->draft, err));
    station->draft->cache.overwrites = true;
    return RAMET_OK;
}

static ramet_status open_station(const ramet_engine *engine, rmt_station *station, size_t threads, ramet_error *err) {
    const ramet_model *model = engine->model;
    station->sampler = rmt_sampler_create(model->kernels, model->info.vocabulary);
    station->feeds = rmt_calloc(engine->chunk, sizeof *station->feeds);
    station->goals = rmt_calloc(engine->chunk, sizeof(rmt_goal *));
    if (!station->sampler || !station->feeds || !station->goals) return rmt_fail_memory(err);
    if (model->draft.proposer) RMT_TRY(rmt_pool_create(threads, &station->pool, err));
    rmt_worker_setup setup = {model->kernels, engine->cache.layout, threads,
                              engine->chunk,  model->info.context,  station->pool};
    RMT_TRY(model->backend->open_worker(model->weights, &setup, &station->worker, err));
    if (model->draft.model) RMT_TRY(open_draft(engine, station, err));
    return rmt_speculator_open(engine, station, err);
}

/* With a `pool`, there is one worker, on those threads. */
static ramet_status open_engine(ramet_model *model, const ramet_engine_options *options, rmt_pool *pool,
                                ramet_engine **out, ramet_error *err) {
    rmt_memory_layout layout;
    RMT_TRY(choose_kv(model, options->kv, &layout, err));
    layout.head.dtype = layout.full.dtype == RMT_F32 ? RMT_F32 : RMT_F16;
    size_t count = rmt_max(1, options->workers);
    ramet_engine *engine = rmt_calloc(1, sizeof *engine);
    rmt_station *stations = rmt_calloc(count, sizeof *stations);
    if (!engine || !stations) {
        rmt_free(engine);
        rmt_free(stations);
        return rmt_fail_memory(err);
    }
    engine->references = 1;
    engine->model = model;
    model->references++;
    engine->threads = options->threads ? options->threads : model->threads;
    engine->chunk = choose_chunk(&model->facts, options->chunk);
    engine->prefill_rows = rmt_div_up(engine->chunk, PREFILL_SHARE);
    engine->draft_tokens = options->draft_tokens;
    uint64_t memory = options->kv_memory ? options->kv_memory : default_kv_memory(model);
    engine->draft_memory = draft_share(model, &layout, memory);
    engine->stations = stations;
    engine->station_count = count;
    engine->stations[0].pool = rmt_pool_share(pool);
    pthread_mutex_init(&engine->lock, NULL);
    TAILQ_INIT(&engine->goals);
    TAILQ_INIT(&engine->sleepers);
    rmt_cache_init(&engine->cache, &layout, engine->chunk, memory - engine->draft_memory);
    if (model->facts.device)
        rmt_cache_use_device(&engine->cache, model->facts.device,
                             options->kv_host_memory < 0 ? share_of_host(model) : (uint64_t)options->kv_host_memory);

    ramet_status status = RAMET_OK;
    for (size_t i = 0; i < count && status == RAMET_OK; i++)
        status = open_station(engine, &engine->stations[i],
                              rmt_max(1, engine->threads / count + (i < engine->threads % count)), err);
    if (status == RAMET_OK) *out = engine;
    else ramet_engine_close(engine);
    return status;
}

ramet_status ramet_engine_open(ramet_model *model, const ramet_engine_options *options, ramet_engine **out,
                               ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = NULL;
    RMT_REQUIRE(model, err);
    if (model->facts.embedding_width)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s is an encoder: it gives embeddings, and cannot generate",
                        model->info.path);
    ramet_engine_options given = RAMET_ENGINE_OPTIONS_INIT;
    RMT_TRY(rmt_options_copy(&given, sizeof given, options, err));
    if (given.threads > RMT_MAX_THREADS || given.workers > RMT_MAX_THREADS)
        return rmt_fail(err, RAMET_ERR_LIMIT, "threads is %u and workers is %u; the limit for each is %d",
                        given.threads, given.workers, RMT_MAX_THREADS);
    if (given.kv_host_memory < RAMET_UNSET)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "kv_host_memory is %lld; it must be 0 or more",
                        (long long)given.kv_host_memory);
    if (given.chunk > MAX_CHUNK)
        return rmt_fail(err, RAMET_ERR_LIMIT, "chunk is %u; the limit is %d", given.chunk, MAX_CHUNK);
    if (given.draft_tokens > RMT_MOST_PROPOSED)
        return rmt_fail(err, RAMET_ERR_LIMIT, "draft_tokens is %u; the limit is %d", given.draft_tokens,
                        RMT_MOST_PROPOSED);
    return open_engine(model, &given, NULL, out, err);
}

void ramet_engine_close(ramet_engine *engine) {
    if (!engine || --engine->references) return;
    for (rmt_station *station = engine->stations; station != engine->stations + engine->station_count; station++) {
        if (station->worker) engine->model->backend->close_worker(station->worker);
        rmt_speculator_close(station->speculator);
        ramet_engine_close(station->draft);
        rmt_pool_free(station->pool);
        rmt_sampler_free(station->sampler);
        rmt_free(station->feeds);
        rmt_free(station->goals);
    }
    ramet_profile_close(engine->profile);
    rmt_free(engine->stations);
    rmt_free(engine->sessions.items);
    rmt_cache_free(&engine->cache);
    pthread_mutex_destroy(&engine->lock);
    ramet_model_close(engine->model); /* After its workers. */
    rmt_free(engine);
}

static size_t bytes_in_drafts(const ramet_engine *engine) {
    size_t bytes = 0;
    for (size_t i = 0; engine->model->draft.model && i < engine->station_count; i++) {
        ramet_engine *draft = engine->stations[i].draft;
        rmt_engine_lock(draft);
        bytes += draft->cache.live;
        rmt_engine_unlock(draft);
    }
    return bytes;
}

ramet_status ramet_engine_get_stats(ramet_engine *engine, ramet_engine_stats *stats, ramet_error *err) {
    RMT_REQUIRE(engine, err);
    RMT_REQUIRE(stats, err);
    const rmt_cache *cache = &engine->cache;
    rmt_engine_lock(engine);
    ramet_engine_stats now = {
        .struct_size = stats->struct_size,
        .threads = (uint32_t)engine->threads,
        .workers = (uint32_t)engine->station_count,
        .sessions = (uint32_t)engine->sessions.count,
        .kv_memory = cache->budget + engine->draft_memory,
        .kv_bytes = cache->live,
        .kv_held_bytes = cache->held,
        .evicted_pages = cache->evicted_pages,
        .computed_tokens = engine->computed_tokens,
        .steps = engine->steps,
        .peak_running = engine->peak_running,
        .waiting_turns = (uint32_t)engine->waiting_turns,
        .kv_running_bytes = rmt_min(cache->claimed, cache->budget),
        .preemptions = engine->preemptions,
        .kv_host_bytes = engine->model->facts.device ? cache->live - cache->store.device_bytes : 0,
    };
    for (size_t i = 0; i < engine->station_count; i++) now.running_turns += (uint32_t)engine->stations[i].running;
    rmt_engine_unlock(engine);
    now.kv_bytes += bytes_in_drafts(engine);
    memcpy(stats, &now, rmt_min(stats->struct_size, sizeof now));
    return RAMET_OK;
}
