/* What config.json, generation_config.json and genai_config.json say about generating. Each overrides those before.
 * A GGUF file has no such companions, and its metadata says it all. */
#include "formats/readers.h"

enum { MAX_END_TOKENS = 256 };

static bool ends_at(const rmt_package *package, int64_t id) {
    for (size_t i = 0; i < package->end_tokens.count; i++)
        if (package->end_tokens.items[i] == id) return true;
    return false;
}

static ramet_status read_end_tokens(rmt_package *package, const json_object *config, ramet_error *err) {
    json_object *given = rmt_json_get(config, "eos_token_id");
    if (!given) return RAMET_OK;
    bool is_list = json_object_is_type(given, json_type_array);
    size_t count = is_list ? json_object_array_length(given) : 1;
    if (count > MAX_END_TOKENS)
        return rmt_fail(err, RAMET_ERR_LIMIT, "\"eos_token_id\" has %zu ids; the limit is %d", count, MAX_END_TOKENS);
    package->end_tokens.count = 0;
    for (size_t i = 0; i < count; i++) {
        json_object *item = is_list ? json_object_array_get_idx(given, i) : given;
        int64_t id = json_object_get_int64(item);
        if (!json_object_is_type(item, json_type_int) || id > INT32_MAX)
            return rmt_fail(err, RAMET_ERR_FORMAT, "\"eos_token_id\" is not a token id or a list of them");
        if (id < 0 || ends_at(package, id)) continue; /* The first is how some configs say that there is none. */
        if (!rmt_vector_push(&package->end_tokens, (ramet_token)id)) return rmt_fail_memory(err);
    }
    return RAMET_OK;
}

static ramet_status read_setting(const json_object *config, const char *key, double most, float *setting,
                                 ramet_error *err) {
    double value = *setting;
    RMT_TRY(rmt_json_real(config, key, &value, err));
    if (value < 0 || value > most) return rmt_fail(err, RAMET_ERR_FORMAT, "\"%s\" is not from 0 to %.0f", key, most);
    *setting = (float)value;
    return RAMET_OK;
}

/* Where sampling is off its settings are only the exporter's habit, and are left out. */
static ramet_status read_sampling(rmt_package *package, const json_object *config, ramet_error *err) {
    bool samples = package->temperature > 0;
    RMT_TRY(read_setting(config, "repetition_penalty", 1000, &package->repetition_penalty, err));
    RMT_TRY(rmt_json_flag(config, "do_sample", &samples, err));
    if (samples != (package->temperature > 0)) package->temperature = samples ? 1 : 0;
    if (!samples) return RAMET_OK;
    RMT_TRY(read_setting(config, "temperature", 1000, &package->temperature, err));
    RMT_TRY(read_setting(config, "top_p", 1, &package->top_p, err));
    RMT_TRY(read_setting(config, "min_p", 1, &package->min_p, err));
    RMT_TRY(read_setting(config, "typical_p", 1, &package->typical_p, err));
    if (json_object_get_int(rmt_json_get(config, "top_k")) == -1) return RAMET_OK; /* vLLM's way to turn it off. */
    size_t top_k = (size_t)package->top_k;
    RMT_TRY(rmt_json_size(config, "top_k", INT32_MAX, &top_k, err));
    package->top_k = (int32_t)top_k;
    return RAMET_OK;
}

static ramet_status read_model(rmt_package *package, const json_object *model, const char *type_key,
                               const char *context_key, ramet_error *err) {
    if (rmt_json_text(model, type_key)) package->architecture = rmt_json_text(model, type_key);
    RMT_TRY(rmt_json_size(model, context_key, RMT_MAX_CONTEXT, &package->context, err));
    return read_end_tokens(package, model, err);
}

/* A model that also sees or hears has its decoder's settings in an object of their own. */
static ramet_status read_config(rmt_package *package, ramet_error *err) {
    const json_object *config = package->config;
    RMT_TRY(rmt_json_size(config, "n_positions", RMT_MAX_CONTEXT, &package->context, err));
    RMT_TRY(read_model(package, rmt_json_get(config, "text_config"), "model_type", "max_position_embeddings", err));
    RMT_TRY(read_model(package, config, "model_type", "max_position_embeddings", err));
    return package->format == RMT_FORMAT_GGUF ? read_sampling(package, config, err) : RAMET_OK;
}

static ramet_status read_generation_config(rmt_package *package, ramet_error *err) {
    json_object *config = NULL;
    RMT_TRY(rmt_json_load(package->folder, "generation_config.json", false, &config, err));
    ramet_status status = read_end_tokens(package, config, err);
    if (status == RAMET_OK) status = read_sampling(package, config, err);
    json_object_put(config);
    return rmt_within(err, status, "%s/generation_config.json", package->folder);
}

static ramet_status read_genai_config(rmt_package *package, ramet_error *err) {
    RMT_TRY(rmt_json_load(package->folder, "genai_config.json", false, &package->genai_config, err));
    const json_object *config = package->genai_config;
    ramet_status status = read_model(package, rmt_json_get(config, "model"), "type", "context_length", err);
    if (status == RAMET_OK) status = read_sampling(package, rmt_json_get(config, "search"), err);
    return rmt_within(err, status, "%s/genai_config.json", package->folder);
}

ramet_status rmt_package_read_configs(rmt_package *package, ramet_error *err) {
    package->architecture = "unknown";
    package->top_p = package->typical_p = package->repetition_penalty = 1;
    bool is_gguf = package->format == RMT_FORMAT_GGUF;
    RMT_TRY(is_gguf ? rmt_read_gguf_config(package, err)
                    : rmt_json_load(package->folder, "config.json", false, &package->config, err));
    ramet_status status = read_config(package, err);
    if (status != RAMET_OK || is_gguf) return rmt_within(err, status, "%s", package->config_path);
    RMT_TRY(read_generation_config(package, err));
    return read_genai_config(package, err);
}
