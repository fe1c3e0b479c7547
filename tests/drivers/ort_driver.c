/* Runs steps on the ONNX Runtime backend with no engine above it, for tests/python/test_ort_backend.py.
 *
 *     ort_driver FOLDER
 *
 * FOLDER/script.json has `model`, `chunk`, `context` and `steps`, and may have `provider`, `weights` and `faults`. A
 * step is a list of feeds. A feed has rmt_feed's fields, a `table` that picks its pages, and may have `spoil` to fill
 * those with NaN first. With `faults`, each allocation of each call fails in turn before the call may succeed.
 * The logits go to FOLDER/logits. Standard output gets a line of facts, then a line of `replayed` for each step. */
#include "engine/backends/backend.h"
#include "support/faults.h"

#include <stdio.h>
#include <stdlib.h>

enum { TABLES = 4, MAX_TOKENS = 1024, PAGES = MAX_TOKENS / RMT_PAGE_TOKENS };

typedef struct {
    json_object *script;
    rmt_weights *weights;
    rmt_backend_facts facts;
    rmt_worker *worker;
    uint8_t *pages[TABLES][PAGES];

    rmt_feed feeds[TABLES];
    size_t feed_count;
    ramet_token tokens[TABLES][MAX_TOKENS];
    const float *logits;
    ramet_error err;
} driver;

static const rmt_backend *const backend = &rmt_ort_backend;

static size_t number(const json_object *object, const char *key) {
    return json_object_get_uint64(rmt_json_get(object, key));
}

static ramet_status attempt(driver *d, ramet_status (*call)(driver *)) {
    for (long n = 0; number(d->script, "faults"); n++) {
        test_fail_allocation(n);
        ramet_status status = call(d);
        if (!test_allocation_failed()) return status;
        if (status != RAMET_ERR_MEMORY)
            return rmt_fail(&d->err, RAMET_ERR_BACKEND, "allocation %ld failed, and the status was %d", n, status);
    }
    return call(d);
}

static ramet_status open_model(driver *d) {
    ramet_model_options options = RAMET_MODEL_OPTIONS_INIT;
    const char *weights = rmt_json_text(d->script, "weights");
    options.weights = weights ? weights : "stored";
    options.provider = rmt_json_text(d->script, "provider");
    options.context = (uint32_t)number(d->script, "context");
    options.threads = 1;
    rmt_package package;
    ramet_status status = rmt_package_open(rmt_json_text(d->script, "model"), backend->prefers, &package, &d->err);
    if (status == RAMET_OK) status = backend->open(&package, &options, &(rmt_taps){0}, &d->weights, &d->facts, &d->err);
    rmt_package_close(&package);
    return status;
}

static ramet_status open_worker(driver *d) {
    rmt_worker_setup setup = {.layout = d->facts.layout,
                              .threads = 1,
                              .chunk = number(d->script, "chunk"),
                              .context = number(d->script, "context")};
    return backend->open_worker(d->weights, &setup, &d->worker, &d->err);
}

static ramet_status run_step(driver *d) {
    return backend->run(d->worker, d->feeds, d->feed_count, &d->logits, &d->err);
}

static rmt_feed read_feed(driver *d, const json_object *feed) {
    size_t table = number(feed, "table"), page_bytes = rmt_kv_page_bytes(&d->facts.layout.full);
    const json_object *tokens = rmt_json_get(feed, "tokens");
    size_t end = json_object_array_length(tokens);
    for (size_t i = 0; i < end; i++)
        d->tokens[table][i] = (ramet_token)json_object_get_int(json_object_array_get_idx(tokens, i));
    for (size_t page = 0; page * RMT_PAGE_TOKENS < end; page++) {
        if (!d->pages[table][page] && !(d->pages[table][page] = rmt_calloc(1, page_bytes))) abort();
        if (number(feed, "spoil")) memset(d->pages[table][page], 0xFF, page_bytes);
    }
    return (rmt_feed){.tokens = d->tokens[table],
                      .begin = number(feed, "begin"),
                      .end = end,
                      .pages = d->pages[table],
                      .stored = number(feed, "stored"),
                      .logit_rows = number(feed, "logit_rows"),
                      .salt = number(feed, "salt")};
}

static ramet_status run_steps(driver *d, FILE *logits) {
    const json_object *steps = rmt_json_get(d->script, "steps");
    for (size_t s = 0; s < json_object_array_length(steps); s++) {
        const json_object *step = json_object_array_get_idx(steps, s);
        size_t rows = 0;
        d->feed_count = json_object_array_length(step);
        for (size_t i = 0; i < d->feed_count; i++) d->feeds[i] = read_feed(d, json_object_array_get_idx(step, i));
        RMT_TRY(attempt(d, run_step));
        for (size_t i = 0; i < d->feed_count; i++) {
            rows += d->feeds[i].logit_rows;
            printf("%s%zu", i ? ", " : "[", d->feeds[i].replayed);
        }
        puts("]");
        if (rows) fwrite(d->logits, d->facts.vocabulary * sizeof *d->logits, rows, logits);
    }
    return RAMET_OK;
}

static ramet_status drive(driver *d, const char *folder, FILE *logits) {
    RMT_TRY(rmt_json_load(folder, "script.json", true, &d->script, &d->err));
    RMT_TRY(attempt(d, open_model));
    RMT_TRY(attempt(d, open_worker));
    const rmt_backend_facts *facts = &d->facts;
    printf("{\"vocabulary\": %zu, \"layers\": %zu, \"heads\": %zu, \"kv\": \"%s\", \"concurrent\": %d, "
           "\"weight_bytes\": %ju, \"identity\": %ju}\n",
           facts->vocabulary, facts->layers, facts->layout.full.heads, rmt_dtype_name(facts->layout.full.dtype),
           facts->concurrent, (uintmax_t)facts->weight_bytes, (uintmax_t)facts->identity);
    return run_steps(d, logits);
}

int main(int argc, char **argv) {
    char *path = argc == 2 ? rmt_path_join(argv[1], "logits") : NULL;
    FILE *logits = path ? fopen(path, "wb") : NULL;
    rmt_free(path);
    if (!logits) return 2;
    driver d = {0};
    ramet_status status = drive(&d, argv[1], logits);
    if (status != RAMET_OK) fprintf(stderr, "%s: %s\n", ramet_status_name(status), d.err.message);
    fclose(logits);
    for (size_t i = 0; i < TABLES * PAGES; i++) rmt_free(d.pages[i / PAGES][i % PAGES]);
    backend->close_worker(d.worker);
    backend->close(d.weights);
    json_object_put(d.script);
    return status != RAMET_OK;
}
