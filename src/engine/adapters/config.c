#include "engine/adapters/config.h"

#include "base/cpu.h"
#include "tensor/low_rank.h"
#include "text/regex.h"

#include <math.h>

/* Each match is bounded, but there is one for every pattern and module. */
enum { MOST_PATTERNS = 1 << 11, MOST_MATCHING_SECONDS = 2 };

static bool is_set(json_object *value) {
    if (json_object_is_type(value, json_type_array)) return json_object_array_length(value);
    return json_object_is_type(value, json_type_object) || json_object_get_boolean(value);
}

static bool is_one_of(const char *text, const char *const *choices) {
    while (*choices && strcmp(text, *choices) != 0) choices++;
    return *choices;
}

ramet_status rmt_peft_check_config(const json_object *config, ramet_error *err) {
    static const char *const refused[] = {"use_dora",
                                          "modules_to_save",
                                          "trainable_token_indices",
                                          "lora_bias",
                                          "target_parameters",
                                          "layer_replication",
                                          "alora_invocation_tokens",
                                          "use_qalora",
                                          "use_bdlora",
                                          "arrow_config",
                                          "kasa_config"};
    /* The other ways to initialise an adapter change the base weights too. */
    static const struct {
        const char *key, *allowed[4];
    } limited[] = {
        {"peft_type", {"LORA"}}, {"bias", {"none"}}, {"init_lora_weights", {"gaussian", "eva", "orthogonal"}}};
    for (size_t i = 0; i < RMT_COUNT(limited); i++) {
        const char *text = rmt_json_text(config, limited[i].key);
        if (text && !is_one_of(text, limited[i].allowed))
            return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s '%.60s' is not supported", limited[i].key, text);
    }
    for (size_t i = 0; i < RMT_COUNT(refused); i++)
        if (is_set(rmt_json_get(config, refused[i])))
            return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "\"%s\" is not supported", refused[i]);
    return RAMET_OK;
}

/* ---- Settings that patterns give to some modules ---- */

typedef struct {
    const rmt_peft_module *modules;
    size_t count;
    rmt_regex_scratch *scratch;
    double deadline;
    ramet_error *err;
} matching;

/* Makes the pattern the key of each module that has none yet, if it matches the whole name or all of it after a dot. */
static ramet_status apply_pattern(const matching *m, const char *pattern, const char **keys) {
    char *anchored = rmt_format("(?:\\A|\\.)(?:%s)\\z", pattern);
    rmt_regex *regex = NULL;
    ramet_status status =
        anchored ? rmt_regex_compile(anchored, strlen(anchored), false, &regex, m->err) : rmt_fail_memory(m->err);
    for (size_t i = 0; i < m->count && status == RAMET_OK; i++) {
        rmt_regex_search search = {.text = m->modules[i].name, .size = strlen(m->modules[i].name)};
        if (!keys[i]) status = rmt_regex_next(regex, m->scratch, &search, m->err);
        if (search.found) keys[i] = pattern;
    }
    rmt_regex_free(regex);
    rmt_free(anchored);
    return rmt_within(m->err, status, "pattern '%.100s'", pattern);
}

/* Gives each module the first key of the config's member `name` that it matches, if any. */
static ramet_status find_keys(const matching *m, const json_object *config, const char *name, const char **keys) {
    json_object *patterns = rmt_json_get(config, name);
    if (!patterns) return RAMET_OK;
    if (!json_object_is_type(patterns, json_type_object))
        return rmt_fail(m->err, RAMET_ERR_FORMAT, "\"%s\" is not an object", name);
    if (json_object_object_length(patterns) > MOST_PATTERNS)
        return rmt_fail(m->err, RAMET_ERR_LIMIT, "\"%s\" has %d patterns; the limit is %d", name,
                        json_object_object_length(patterns), MOST_PATTERNS);
    json_object_iter each;
    json_object_object_foreachC(patterns, each) {
        if (rmt_thread_seconds() > m->deadline)
            return rmt_fail(m->err, RAMET_ERR_LIMIT, "its patterns take more than %d seconds to match",
                            MOST_MATCHING_SECONDS);
        RMT_TRY(apply_pattern(m, each.key, keys));
    }
    return RAMET_OK;
}

static ramet_status read_module(const json_object *config, const char *rank_key, const char *alpha_key,
                                rmt_peft_module *module, ramet_error *err) {
    const json_object *ranks = rank_key ? rmt_json_get(config, "rank_pattern") : config;
    const json_object *alphas = alpha_key ? rmt_json_get(config, "alpha_pattern") : config;
    if (!rank_key) rank_key = "r";
    double alpha = 8; /* PEFT's defaults. */
    module->rank = 8;
    bool is_stabilised = false;
    RMT_TRY(rmt_json_size(ranks, rank_key, RMT_MAX_LOW_RANK, &module->rank, err));
    RMT_TRY(rmt_json_real(alphas, alpha_key ? alpha_key : "lora_alpha", &alpha, err));
    RMT_TRY(rmt_json_flag(config, "use_rslora", &is_stabilised, err));
    if (!module->rank) return rmt_fail(err, RAMET_ERR_FORMAT, "\"%.100s\" is 0", rank_key);
    module->scale = (float)(alpha / (is_stabilised ? sqrt((double)module->rank) : (double)module->rank));
    return RAMET_OK;
}

ramet_status rmt_peft_read_settings(const json_object *config, rmt_peft_module *modules, size_t count,
                                    ramet_error *err) {
    matching m = {modules, count, rmt_regex_scratch_create(), rmt_thread_seconds() + MOST_MATCHING_SECONDS, err};
    const char **keys = rmt_calloc(2 * count, sizeof *keys);
    ramet_status status = m.scratch && keys ? find_keys(&m, config, "rank_pattern", keys) : rmt_fail_memory(err);
    if (status == RAMET_OK) status = find_keys(&m, config, "alpha_pattern", keys + count);
    for (size_t i = 0; i < count && status == RAMET_OK; i++)
        status = read_module(config, keys[i], keys[count + i], &modules[i], err);
    rmt_free(keys);
    rmt_regex_scratch_free(m.scratch);
    return status;
}
