#include "metrics.h"

#include "routes.h"

#include <stdlib.h>

static const double BOUNDS[] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300};

typedef struct {
    double within[COUNT(BOUNDS)], count, sum;
} histogram;

typedef struct {
    token_counts tokens;
    histogram latencies[LATENCY_KINDS];
} model_metrics;

struct metrics {
    pthread_mutex_t lock;
    json_object *requests; /* From the text of the labels to a count. */
    model_metrics models[];
};

struct metrics *metrics_create(size_t model_count) {
    struct metrics *all = must(calloc(1, sizeof *all + model_count * sizeof *all->models));
    pthread_mutex_init(&all->lock, NULL);
    all->requests = object();
    return all;
}

void metrics_free(struct metrics *all) {
    if (!all) return;
    json_object_put(all->requests);
    pthread_mutex_destroy(&all->lock);
    free(all);
}

static model_metrics *metrics_of(const http_server *server, const served_model *model) {
    return &server->metrics->models[(model->base ? model->base : model) - server->models.items];
}

void metrics_count_request(const http_exchange *exchange) {
    struct metrics *all = exchange->server->metrics;
    const route *row = exchange->route;
    SCOPED(heap)
    char *labels = format("method=\"%s\",route=\"%s\",status=\"%u\"", row ? row->method : "", row ? row->path : "",
                          exchange->status);
    HOLD(&all->lock);
    put(all->requests, labels, integer(json_object_get_uint64(member(all->requests, labels)) + 1));
}

void metrics_count_tokens(const http_server *server, const served_model *model, const token_counts *counts) {
    HOLD(&server->metrics->lock);
    token_counts *total = &metrics_of(server, model)->tokens;
    total->prompt += counts->prompt;
    total->cached += counts->cached;
    total->generated += counts->generated;
    total->proposed += counts->proposed;
    total->accepted += counts->accepted;
}

void metrics_time(const http_server *server, const served_model *model, latency_kind kind, double seconds) {
    HOLD(&server->metrics->lock);
    histogram *times = &metrics_of(server, model)->latencies[kind];
    for (size_t i = 0; i < COUNT(BOUNDS); i++) times->within[i] += seconds <= BOUNDS[i];
    times->count++;
    times->sum += seconds;
}

/* ---- The report. A family's lines must stand together, so each is gathered apart, in a JSON array. ---- */

static json_object *family(json_object *report, const char *name, const char *type, const char *help) {
    if (member(report, name)) return member(report, name);
    SCOPED(heap) char *heading = format("# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
    return put(report, name, array_of(string(heading)));
}

static void add_sample(json_object *lines, const char *name, const char *suffix, const char *labels, double value) {
    SCOPED(heap) char *line = format("%s%s{%s} %.15g\n", name, suffix, labels, value);
    push(lines, string(line));
}

static void report_histogram(json_object *report, const char *name, const char *help, const char *labels,
                             const histogram *times) {
    json_object *lines = family(report, name, "histogram", help);
    for (size_t i = 0; i <= COUNT(BOUNDS); i++) {
        bool bounded = i < COUNT(BOUNDS);
        SCOPED(heap)
        char *bucket = bounded ? format("%s,le=\"%g\"", labels, BOUNDS[i]) : format("%s,le=\"+Inf\"", labels);
        add_sample(lines, name, "_bucket", bucket, bounded ? times->within[i] : times->count);
    }
    add_sample(lines, name, "_sum", labels, times->sum);
    add_sample(lines, name, "_count", labels, times->count);
}

static void report_model(json_object *report, const served_model *model, const model_metrics *own) {
    ramet_engine_stats engine = RAMET_ENGINE_STATS_INIT;
    ramet_engine_get_stats(model->loaded.engine, &engine, NULL);
    const struct {
        const char *name, *help;
        double value;
    } rows[] = {
        /* The Kubernetes inference gateway looks for these three under vLLM's names. */
        {"vllm:num_requests_waiting", "Turns that wait for KV memory.", engine.waiting_turns},
        {"vllm:num_requests_running", "Turns that have their KV memory.", engine.running_turns},
        {"vllm:kv_cache_usage_perc", "The part of the KV budget, from 0 to 1, that running turns use.",
         engine.kv_memory ? (double)engine.kv_running_bytes / (double)engine.kv_memory : 0},
        {"ramet_kv_budget_bytes", "The KV budget.", (double)engine.kv_memory},
        {"ramet_kv_bytes", "All KV pages, with those of the prefix cache.", (double)engine.kv_bytes},
        {"ramet_kv_held_bytes", "KV pages that a session or a turn refers to.", (double)engine.kv_held_bytes},
        {"ramet_sessions", "Sessions in memory, with stored responses and running answers.", engine.sessions},
        {"ramet_evicted_pages_total", "KV pages that were dropped for room.", (double)engine.evicted_pages},
        {"ramet_preemptions_total", "Times that a turn gave up its KV memory.", (double)engine.preemptions},
        {"ramet_steps_total", "Steps of the model.", (double)engine.steps},
        {"ramet_prompt_tokens_total", "Tokens of prompts.", (double)own->tokens.prompt},
        {"ramet_cached_tokens_total", "Tokens of prompts that were found in the cache.", (double)own->tokens.cached},
        {"ramet_generated_tokens_total", "Tokens of answers.", (double)own->tokens.generated},
        {"ramet_proposed_tokens_total", "Tokens that speculation proposed.", (double)own->tokens.proposed},
        {"ramet_accepted_tokens_total", "Proposed tokens that were accepted.", (double)own->tokens.accepted},
    };
    SCOPED(json) json_object *name = string(model->name);
    SCOPED(heap) char *labels = format("model_name=%s", json_text(name));
    for (size_t i = 0; i < COUNT(rows); i++) {
        const char *type = ends_with(rows[i].name, "_total") ? "counter" : "gauge";
        add_sample(family(report, rows[i].name, type, rows[i].help), rows[i].name, "", labels, rows[i].value);
    }
    report_histogram(report, "ramet_first_token_seconds", "From a request's arrival to an answer's first token.",
                     labels, &own->latencies[LATENCY_FIRST_TOKEN]);
    report_histogram(report, "ramet_next_token_seconds", "From one token of an answer to the next.", labels,
                     &own->latencies[LATENCY_NEXT_TOKEN]);
}

static json_object *gather(const http_server *server) {
    static const char requests[] = "ramet_http_requests_total";
    json_object *report = object();
    json_object *lines = family(report, requests, "counter", "Requests that have ended. 499: the client left.");
    HOLD(&server->metrics->lock);
    json_object_iter entry;
    json_object_object_foreachC(server->metrics->requests, entry)
        add_sample(lines, requests, "", entry.key, json_object_get_double(entry.val));
    for (size_t i = 0; i < server->models.count; i++)
        if (server->models.items[i].loaded.engine && !server->models.items[i].base)
            report_model(report, &server->models.items[i], &server->metrics->models[i]);
    return report;
}

ramet_status serve_metrics(http_exchange *exchange, ramet_error *err) {
    (void)err;
    SCOPED(json) json_object *report = gather(exchange->server);
    SCOPED(buffer) byte_buffer *text = buffer_create();
    json_object_iter lines;
    json_object_object_foreachC(report, lines) {
        for (size_t i = 0; i < length_of(lines.val); i++)
            sprintbuf(text, "%s", json_object_get_string(item_of(lines.val, i)));
    }
    reply_bytes(exchange, "text/plain; version=0.0.4; charset=utf-8", text->buf, (size_t)text->bpos);
    return RAMET_OK;
}
