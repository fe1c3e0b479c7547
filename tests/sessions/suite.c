#include "sessions/suite.h"

#include <stdio.h>
#include <stdlib.h>

const char *model_path, *backend_name;
ramet_model *model;
_Thread_local ramet_error err;
ramet_token text[CONTEXT], other_text[CONTEXT];
static const char *scratch_folder;

ramet_model_options loading_options(void) {
    ramet_model_options options = RAMET_MODEL_OPTIONS_INIT;
    if (strcmp(backend_name, "native") == 0 || strcmp(backend_name, "ort") == 0) options.backend = backend_name;
    else options.device = backend_name;
    return options;
}

ramet_model *open_model(void) {
    ramet_model_options options = loading_options();
    options.threads = 1;
    options.draft = getenv("SESSION_DRAFT");
    ramet_model *opened = NULL;
    CHECK_OK(ramet_model_open(model_path, &options, &opened, &err));
    return opened;
}

ramet_engine *open_engine(ramet_engine_options options) {
    options.struct_size = sizeof options;
    ramet_engine *engine = NULL;
    CHECK_OK(ramet_engine_open(model, &options, &engine, &err));
    return engine;
}

size_t budget_for(size_t pages, ramet_engine_options options) {
    ramet_engine *sizing = open_engine(options);
    size_t budget = rmt_cache_bytes_for(&sizing->cache, pages * PAGE);
    if (sizing->draft_memory)
        budget += 1 + (size_t)((double)budget * (double)sizing->draft_memory / (double)sizing->cache.budget + 1);
    close_engine(sizing);
    return budget;
}

ramet_engine *open_engine_of_pages(size_t pages) {
    return open_engine((ramet_engine_options){.kv_memory = budget_for(pages, (ramet_engine_options){0})});
}

void close_engine(ramet_engine *engine) {
    while (engine->sessions.count)
        CHECK_OK(ramet_session_close((ramet_session){engine, engine->sessions.items[0]->id}, &err));
    const rmt_cache *cache = &engine->cache;
    CHECK(!cache->held && !cache->claimed && cache->live <= cache->budget + cache->host_budget &&
              cache->store.device_bytes <= cache->budget,
          "%zu held, %zu claimed, %zu of %zu live", cache->held, cache->claimed, cache->live, cache->budget);
    ramet_engine_close(engine);
}

ramet_engine_stats stats_of(ramet_engine *engine) {
    ramet_engine_stats stats = RAMET_ENGINE_STATS_INIT;
    CHECK_OK(ramet_engine_get_stats(engine, &stats, &err));
    return stats;
}

const char *scratch_file(const char *name) {
    static _Thread_local char path[4096];
    snprintf(path, sizeof path, "%s/%s", scratch_folder, name);
    return path;
}

ramet_session session_with(ramet_engine *engine, const ramet_token *ids, size_t count) {
    ramet_session session;
    CHECK_OK(ramet_session_create(engine, NULL, &session, &err));
    CHECK_OK(ramet_session_append(session, ids, count, &err));
    return session;
}

ramet_session fork_of(ramet_session session, size_t at) {
    ramet_session branch;
    CHECK_OK(ramet_session_fork(session, at, &branch, &err));
    return branch;
}

size_t length_of(ramet_session session) {
    size_t length = 0;
    CHECK_OK(ramet_session_token_count(session, &length, &err));
    return length;
}

ramet_generate_options sampling(int64_t tokens) {
    ramet_generate_options options = RAMET_GENERATE_OPTIONS_INIT;
    options.flags = RAMET_GENERATE_IGNORE_END;
    options.max_tokens = tokens;
    options.seed = 7;
    options.temperature = 1;
    return options;
}

ramet_messages *messages_of(const char *json) {
    ramet_messages *messages = NULL;
    CHECK_OK(ramet_messages_parse(json, strlen(json), &messages, &err));
    return messages;
}

static double divergence(const float *p, const float *q, size_t n) {
    double p_sum = 0, q_sum = 0, weighted = 0;
    for (size_t i = 0; i < n; i++) {
        p_sum += exp((double)p[i]);
        q_sum += exp((double)q[i]);
        weighted += exp((double)p[i]) * ((double)p[i] - q[i]);
    }
    return weighted / p_sum + log(q_sum / p_sum);
}

bool logits_follow(const float *logits, const ramet_token *ids, size_t count, const char *kv) {
    float fresh[MOST_LOGITS];
    ramet_engine *engine = open_engine((ramet_engine_options){.kv = kv, .chunk = (uint32_t)count});
    CHECK_OK(ramet_session_logits(session_with(engine, ids, count), fresh, MOST_LOGITS, &err));
    close_engine(engine);
    if (!is_exact()) return divergence(fresh, logits, model->info.vocabulary) < 1e-6;
    return memcmp((const void *)fresh, (const void *)logits, model->info.vocabulary * sizeof *fresh) == 0;
}

size_t expect_history(ramet_session session, const ramet_token *ids, size_t count) {
    ramet_token *tokens = NULL;
    size_t length = 0;
    CHECK_OK(ramet_session_tokens(session, &tokens, &length, &err));
    CHECK(length == count && rmt_common_prefix(tokens, ids, count) == count, "%zu tokens for %zu", length, count);
    ramet_free(tokens);
    if (!count) return 0;
    float logits[MOST_LOGITS];
    uint64_t before = stats_of(session.engine).computed_tokens;
    CHECK_OK(ramet_session_logits(session, logits, MOST_LOGITS, &err));
    rmt_dtype kv = session.engine->cache.layout.full.dtype;
    CHECK(logits_follow(logits, ids, count, kv == RMT_I8 ? "q8" : rmt_dtype_name(kv)), "after %zu tokens", count);
    return stats_of(session.engine).computed_tokens - before;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*run)(void);
    } groups[] = {{"calls", run_call_tests},     {"turns", run_turn_tests},
                  {"cache", run_cache_tests},    {"property", run_property_tests},
                  {"files", run_file_tests},     {"failures", run_failure_tests},
                  {"threads", run_thread_tests}, {"scheduling", run_scheduling_tests},
                  {"layers", run_layer_tests},   {"speculation", run_speculation_tests},
                  {"moving", run_moving_tests}};
    if (argc != 5 && argc != 6) return 2;
    model_path = argv[1];
    backend_name = argv[2];
    scratch_folder = argv[3];
    model = open_model();
    if (argc == 6) become_toy(argv[5]);
    uint64_t seed = 1;
    for (size_t i = 0, half = model->info.vocabulary / 2; i < CONTEXT; i++) {
        text[i] = (ramet_token)(3 + test_below(&seed, half - 3));
        other_text[i] = (ramet_token)(half + test_below(&seed, half));
    }
    int failures = 2;
    for (size_t i = 0; i < RMT_COUNT(groups); i++)
        if (strcmp(argv[4], groups[i].name) == 0) failures = groups[i].run();
    ramet_model_close(model);
    return failures;
}
