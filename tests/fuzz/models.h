/* What the targets that read a model do with it. */
#ifndef TESTS_FUZZ_MODELS_H
#define TESTS_FUZZ_MODELS_H

#include "fuzz.h"
#include "ramet/ramet.h"

#include <stdlib.h>

/* Whether a call succeeded. One that failed must have said why. */
static inline bool fuzz_succeeded(ramet_status status, ramet_error *err) {
    FUZZ_REQUIRE(status == RAMET_OK || *err->message);
    *err->message = 0;
    return status == RAMET_OK;
}

static inline bool fuzz_embed(ramet_model *model) {
    ramet_error err = {""};
    ramet_embedder *embedder = NULL;
    size_t width = ramet_model_describe(model)->embedding_width;
    float *vector = calloc(width, sizeof *vector);
    ramet_embed_input input = {.text = "ab", .size = 2};
    ramet_embedder_options options = {sizeof options, .chunk = 4};
    bool ran = fuzz_succeeded(ramet_embedder_open(model, &options, &embedder, &err), &err) &&
               fuzz_succeeded(ramet_embed(embedder, &input, 1, NULL, vector, width, NULL, &err), &err);
    ramet_embedder_close(embedder);
    free(vector);
    return ran;
}

/* A prompt and one more step, with the model's own settings for sampling. */
static inline bool fuzz_generate(ramet_session session) {
    ramet_error err = {""};
    ramet_generate_options options = RAMET_GENERATE_OPTIONS_INIT;
    options.max_tokens = 2, options.seed = 1;
    return fuzz_succeeded(ramet_session_append_text(session, "ab", 2, 0, &err), &err) &&
           fuzz_succeeded(ramet_session_generate(session, &options, NULL, &err), &err);
}

static inline bool fuzz_decode(ramet_model *model) {
    ramet_error err = {""};
    ramet_engine *engine = NULL;
    ramet_session session = {0};
    ramet_engine_options options = {sizeof options, .chunk = 4, .kv_memory = 16 << 20};
    bool ran = fuzz_succeeded(ramet_engine_open(model, &options, &engine, &err), &err) &&
               fuzz_succeeded(ramet_session_create(engine, NULL, &session, &err), &err) && fuzz_generate(session);
    ramet_session_close(session, NULL);
    ramet_engine_close(engine);
    return ran;
}

/* Whether the model opens and runs. `weights` is that option. */
static inline bool fuzz_run_model(const char *path, const char *weights) {
    ramet_error err = {""};
    ramet_model *model = NULL;
    ramet_model_options options = {sizeof options, .threads = 1, .weights = weights};
    if (!fuzz_succeeded(ramet_model_open(path, &options, &model, &err), &err)) return false;
    bool ran = ramet_model_describe(model)->embedding_width ? fuzz_embed(model) : fuzz_decode(model);
    ramet_model_close(model);
    return ran;
}

#endif
