#include "engine/model.h"

#include "base/pool.h"

enum { CONTEXT_WHEN_UNKNOWN = 2048 };

static ramet_status choose_backend(const ramet_model_options *options, const rmt_backend **out, ramet_error *err) {
    ramet_device device = RAMET_DEVICE_CPU;
    RMT_TRY(rmt_device_kind_named(options->device, &device, err));
    *out = device == RAMET_DEVICE_CPU ? &rmt_native_backend : &rmt_device_backend;
    if (!options->backend || strcmp(options->backend, (*out)->name) == 0) return RAMET_OK;
    *out = &rmt_ort_backend;
    if (strcmp(options->backend, (*out)->name) != 0)
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "backend is '%s', not native or ort", options->backend);
    if (device == RAMET_DEVICE_CPU) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_ARGUMENT, "device '%s' needs the backend native; ort takes a provider",
                    options->device);
}

static ramet_status resolve_options(ramet_model *model, ramet_model_options *options, ramet_error *err) {
    if (!options->weights) options->weights = "stored";
    if (!options->device) options->device = "cpu";
    if (!options->threads) options->threads = (uint32_t)rmt_min(rmt_cpu_cores(), RMT_MAX_THREADS);
    const char *weights = options->weights;
    if (strcmp(weights, "stored") != 0 && !rmt_weight_bits(weights))
        return rmt_fail(err, RAMET_ERR_ARGUMENT, "weights is '%s', not stored, q8 or q4", weights);
    if (options->threads > RMT_MAX_THREADS)
        return rmt_fail(err, RAMET_ERR_LIMIT, "threads is %u; the limit is %d", options->threads, RMT_MAX_THREADS);
    if (options->context > RMT_MAX_CONTEXT)
        return rmt_fail(err, RAMET_ERR_LIMIT, "context is %u; the limit is %d", options->context, RMT_MAX_CONTEXT);
    rmt_isa isa = RMT_ISA_SCALAR;
    RMT_TRY(rmt_isa_choose(options->isa, &isa, err));
    RMT_TRY(choose_backend(options, &model->backend, err));
    options->isa = rmt_isa_name(isa);
    options->backend = model->backend->name;
    model->kernels = rmt_kernels_for(isa);
    model->threads = options->threads;
    return RAMET_OK;
}

static ramet_status choose_context(ramet_model *model, const rmt_package *package, size_t asked, ramet_error *err) {
    size_t bound = model->facts.context, trained = package->context ? package->context : bound;
    if (bound && asked > bound)
        return rmt_fail(err, RAMET_ERR_CONTEXT, "%s: a context of %zu was asked for, but the model has %zu positions",
                        package->path, asked, bound);
    size_t context = asked ? asked : trained ? trained : CONTEXT_WHEN_UNKNOWN;
    model->info.context = (uint32_t)rmt_min(context, bound ? bound : RMT_MAX_CONTEXT);
    return RAMET_OK;
}

/* Configs and the tokenizer often disagree on where an answer ends, so any token that one of them names does. */
static bool copy_end_tokens(ramet_model *model, const rmt_package *package) {
    ramet_token *tokens = rmt_arena_alloc(&model->arena, package->end_tokens.count + 1, sizeof *tokens);
    model->info.end_tokens = tokens;
    for (size_t i = 0; tokens && i <= package->end_tokens.count; i++) {
        ramet_token id =
            i < package->end_tokens.count ? package->end_tokens.items[i] : rmt_chat_end_token(model->tokenizer);
        if (id >= 0 && !rmt_model_ends_at(model, id)) tokens[model->info.end_token_count++] = id;
    }
    return tokens != NULL;
}

static ramet_status describe(ramet_model *model, const rmt_package *package, ramet_error *err) {
    const rmt_device *device = model->facts.device;
    const rmt_program *program = model->facts.program;
    model->info = (ramet_model_info){
        .struct_size = sizeof model->info,
        .vocabulary = (uint32_t)model->facts.vocabulary,
        .layers = (uint32_t)model->facts.layers,
        .embedding_width = model->facts.embedding_width,
        .parameters = model->facts.parameters,
        .weight_bytes = model->facts.weight_bytes,
        .path = rmt_arena_text(&model->arena, package->path, strlen(package->path)),
        .format = rmt_format_name(package->format),
        .architecture = rmt_arena_text(&model->arena, package->architecture, strlen(package->architecture)),
        .weights = model->facts.weight_type,
        .backend = model->backend->name,
        .isa = rmt_isa_name(model->kernels->isa),
        .temperature = package->temperature,
        .top_p = package->top_p,
        .min_p = package->min_p,
        .typical_p = package->typical_p,
        .repetition_penalty = package->repetition_penalty,
        .top_k = package->top_k,
        .device = rmt_device_kind_name(device ? device->kind : RAMET_DEVICE_CPU),
        .device_name = device ? device->name : "",
        .weight_cache = program && program->weight_cache ? program->weight_cache : "unused",
    };
    bool ok = model->info.path && model->info.architecture && copy_end_tokens(model, package);
    return ok ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status load(ramet_model *model, const char *name, ramet_model_options *options, rmt_package *package,
                         ramet_error *err) {
    RMT_TRY(resolve_options(model, options, err));
    RMT_TRY(rmt_package_open(name, model->backend->prefers, package, err));
    RMT_TRY(rmt_chat_load(package->text, &model->tokenizer, err));
    RMT_TRY(rmt_open_with_draft(model, package, options, err));
    if (model->facts.embedding_width) RMT_TRY(rmt_pooling_read(package, &model->pooling, err));
    RMT_TRY(describe(model, package, err));
    return choose_context(model, package, options->context, err);
}

ramet_status ramet_model_open(const char *model, const ramet_model_options *options, ramet_model **out,
                              ramet_error *err) {
    RMT_REQUIRE(out, err);
    *out = NULL;
    RMT_REQUIRE(model, err);
    ramet_model_options resolved = RAMET_MODEL_OPTIONS_INIT;
    RMT_TRY(rmt_options_copy(&resolved, sizeof resolved, options, err));
    ramet_model *opened = rmt_calloc(1, sizeof *opened);
    if (!opened) return rmt_fail_memory(err);
    opened->references = 1;
    rmt_package package = {0};
    ramet_status status = load(opened, model, &resolved, &package, err);
    rmt_package_close(&package);
    if (status == RAMET_OK) *out = opened;
    else ramet_model_close(opened);
    return status;
}

void ramet_model_close(ramet_model *model) {
    if (!model || --model->references) return;
    rmt_draft_close(&model->draft);
    if (model->weights) model->backend->close(model->weights);
    ramet_tokenizer_close(model->tokenizer);
    rmt_pooling_free(&model->pooling);
    rmt_arena_free(&model->arena);
    rmt_free(model);
}

const ramet_model_info *ramet_model_describe(const ramet_model *model) { return model ? &model->info : NULL; }
const ramet_tokenizer *ramet_model_tokenizer(const ramet_model *model) { return model ? model->tokenizer : NULL; }

ramet_status rmt_model_check_tokens(const ramet_model *model, size_t before, const ramet_token *ids, size_t count,
                                    ramet_error *err) {
    if (count) RMT_REQUIRE(ids, err);
    if (count > model->info.context - before)
        return rmt_fail(err, RAMET_ERR_CONTEXT, "the conversation has %zu tokens, but the context holds %u",
                        before + count, model->info.context);
    for (size_t i = 0; i < count; i++)
        if ((uint32_t)ids[i] >= model->info.vocabulary)
            return rmt_fail(err, RAMET_ERR_RANGE, "token %d is not in the model's vocabulary of %u", ids[i],
                            model->info.vocabulary);
    return RAMET_OK;
}

bool rmt_model_speaks(const ramet_model *model, const ramet_tokenizer *tokenizer) {
    return tokenizer == model->tokenizer || rmt_tokenizer_fingerprint(rmt_chat_tokenizer(tokenizer)) ==
                                                rmt_tokenizer_fingerprint(rmt_chat_tokenizer(model->tokenizer));
}

bool rmt_model_ends_at(const ramet_model *model, ramet_token token) {
    for (size_t i = 0; i < model->info.end_token_count; i++)
        if (model->info.end_tokens[i] == token) return true;
    return false;
}

ramet_status rmt_check_capacity(size_t capacity, size_t rows, size_t width, ramet_error *err) {
    if (capacity / width >= rows) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_ARGUMENT, "%zu floats cannot hold %zu rows of %zu", capacity, rows, width);
}
