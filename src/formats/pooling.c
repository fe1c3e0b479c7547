#include "formats/pooling.h"

#include "base/inside.h"

#include <stdio.h>
#include <string.h>

/* A config names its mode, or in older versions has a flag for each. */
static const struct {
    const char *name, *flag;
} modes[RMT_POOL_MODES] = {
    [RMT_POOL_MEAN] = {"mean", "pooling_mode_mean_tokens"},
    [RMT_POOL_FIRST] = {"cls", "pooling_mode_cls_token"},
    [RMT_POOL_LAST] = {"lasttoken", "pooling_mode_lasttoken"},
    [RMT_POOL_MAX] = {"max", "pooling_mode_max_tokens"},
    [RMT_POOL_SUM_BY_ROOT] = {"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens"},
    [RMT_POOL_WEIGHTED_MEAN] = {"weightedmean", "pooling_mode_weightedmean_tokens"},
};

ramet_status rmt_pooling_mode_named(const char *name, rmt_pooling_mode *mode, ramet_error *err) {
    for (*mode = 0; *mode < RMT_POOL_MODES; ++*mode)
        if (strcmp(name, modes[*mode].name) == 0) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_ARGUMENT,
                    "pooling is '%.60s', not mean, cls, lasttoken, max, mean_sqrt_len_tokens or weightedmean", name);
}

ramet_status rmt_pooling_prompt(const rmt_pooling *pooling, const char *name, const char **prompt, ramet_error *err) {
    json_object *prompts = rmt_json_get(pooling->config, "prompts");
    if (!name) name = rmt_json_text(pooling->config, "default_prompt_name");
    *prompt = name ? rmt_json_text(prompts, name) : "";
    if (*prompt) return RAMET_OK;
    char known[128] = "";
    json_object_iter member;
    if (json_object_is_type(prompts, json_type_object)) json_object_object_foreachC(prompts, member) {
            size_t used = strlen(known);
            snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", member.key);
        }
    return rmt_fail(err, RAMET_ERR_ARGUMENT, "the model has no prompt named '%.60s'; it has %s", name,
                    *known ? known : "none");
}

typedef ramet_status config_reader(rmt_package *package, rmt_pooling *pooling, const json_object *config,
                                   ramet_error *err);

static ramet_status read_config(rmt_package *package, rmt_pooling *pooling, const char *name, bool required,
                                config_reader *read, ramet_error *err) {
    json_object *config = NULL;
    RMT_TRY(rmt_json_load(package->folder, name, required, &config, err));
    ramet_status status = read(package, pooling, config, err);
    json_object_put(config);
    return rmt_within(err, status, "%s/%s", package->folder, name);
}

static ramet_status read_mode(rmt_package *package, rmt_pooling *pooling, const json_object *config, ramet_error *err) {
    (void)package;
    bool includes_prompt = true;
    RMT_TRY(rmt_json_flag(config, "include_prompt", &includes_prompt, err));
    pooling->skips_prompt = !includes_prompt;
    json_object *named = rmt_json_get(config, "pooling_mode");
    if (named)
        return rmt_pooling_mode_named(json_object_get_string(named), &pooling->mode, err) ? RAMET_ERR_UNSUPPORTED
                                                                                          : RAMET_OK;
    size_t chosen = 0;
    for (rmt_pooling_mode mode = 0; mode < RMT_POOL_MODES; mode++) {
        bool is_on = mode == RMT_POOL_MEAN;
        RMT_TRY(rmt_json_flag(config, modes[mode].flag, &is_on, err));
        if (is_on) pooling->mode = mode, chosen++;
    }
    if (chosen == 1) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%zu pooling modes at once are not supported", chosen);
}

static ramet_status read_pooling(rmt_package *package, rmt_pooling *pooling, const char *folder, ramet_error *err) {
    if (!rmt_name_stays_inside(folder))
        return rmt_fail(err, RAMET_ERR_FORMAT, "%s/modules.json: '%.100s' is outside the model's folder",
                        package->folder, folder);
    char *name = rmt_path_join(folder, "config.json");
    ramet_status status = name ? read_config(package, pooling, name, true, read_mode, err) : rmt_fail_memory(err);
    rmt_free(name);
    return status;
}

/* The only pipeline that we run is Transformer, Pooling, and perhaps Normalize. */
static ramet_status read_modules(rmt_package *package, rmt_pooling *pooling, const json_object *list,
                                 ramet_error *err) {
    static const char *const expected[] = {".Transformer", ".Pooling", ".Normalize"};
    size_t count = json_object_array_length(list);
    for (size_t i = 0; i < count; i++) {
        const char *type = rmt_json_text(json_object_array_get_idx(list, i), "type");
        if (!type || i >= RMT_COUNT(expected) || !rmt_path_ends_with(type, expected[i]))
            return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s/modules.json: module %zu, '%.100s', is not supported",
                            package->folder, i, type ? type : "");
    }
    const char *folder = count > 1 ? rmt_json_text(json_object_array_get_idx(list, 1), "path") : NULL;
    if (!folder)
        return rmt_fail(err, RAMET_ERR_FORMAT, "%s/modules.json: it lists no Pooling module with a path",
                        package->folder);
    pooling->normalizes = count == RMT_COUNT(expected);
    return read_pooling(package, pooling, folder, err);
}

/* A tokenizer without a limit has 1e30 here. */
static ramet_status read_tokenizer_limit(rmt_package *package, rmt_pooling *pooling, const json_object *config,
                                         ramet_error *err) {
    (void)pooling;
    double limit = 0;
    RMT_TRY(rmt_json_real(config, "model_max_length", &limit, err));
    if (limit >= 1 && limit <= RMT_MAX_CONTEXT) package->context = (size_t)limit;
    return RAMET_OK;
}

static ramet_status read_text_settings(rmt_package *package, rmt_pooling *pooling, const json_object *config,
                                       ramet_error *err) {
    RMT_TRY(rmt_json_size(config, "max_seq_length", RMT_MAX_CONTEXT, &package->context, err));
    return rmt_json_flag(config, "do_lower_case", &pooling->lowercases, err);
}

ramet_status rmt_pooling_read(rmt_package *package, rmt_pooling *pooling, ramet_error *err) {
    json_object *modules = NULL;
    RMT_TRY(rmt_json_load_array(package->folder, "modules.json", false, &modules, err));
    ramet_status status = modules ? read_modules(package, pooling, modules, err) : RAMET_OK;
    json_object_put(modules);
    RMT_TRY(status);
    RMT_TRY(read_config(package, pooling, "tokenizer_config.json", false, read_tokenizer_limit, err));
    RMT_TRY(read_config(package, pooling, "sentence_bert_config.json", false, read_text_settings, err));
    return rmt_json_load(package->folder, "config_sentence_transformers.json", false, &pooling->config, err);
}

void rmt_pooling_free(rmt_pooling *pooling) { json_object_put(pooling->config); }
