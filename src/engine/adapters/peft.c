#include "engine/adapters/peft.h"

#include "text/regex.h"

#include <math.h>
#include <stdio.h>

static const char CONFIG[] = "adapter_config.json", WEIGHTS[] = "adapter_model.safetensors";
static const char WRAPPER[] = "base_model.model.", A[] = ".lora_A.weight", B[] = ".lora_B.weight";

/* ---- The config ---- */

static bool is_set(json_object *value) {
    if (json_object_is_type(value, json_type_array)) return json_object_array_length(value);
    return json_object_is_type(value, json_type_object) || json_object_get_boolean(value);
}

static bool is_one_of(const char *text, const char *const *choices) {
    while (*choices && strcmp(text, *choices) != 0) choices++;
    return *choices;
}

static ramet_status check_config(const json_object *config, ramet_error *err) {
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

/* Whether a regular expression matches the module's whole name, or all of it after a dot. */
static ramet_status matches(const char *pattern, const char *module, bool *found, ramet_error *err) {
    char *anchored = rmt_format("(?:\\A|\\.)(?:%s)\\z", pattern);
    rmt_regex_scratch *scratch = rmt_regex_scratch_create();
    rmt_regex *regex = NULL;
    rmt_regex_search search = {.text = module, .size = strlen(module)};
    ramet_status status =
        anchored && scratch ? rmt_regex_compile(anchored, strlen(anchored), false, &regex, err) : rmt_fail_memory(err);
    if (status == RAMET_OK) status = rmt_regex_next(regex, scratch, &search, err);
    *found = search.found;
    rmt_regex_free(regex);
    rmt_regex_scratch_free(scratch);
    rmt_free(anchored);
    return rmt_within(err, status, "pattern '%.100s'", pattern);
}

typedef struct {
    const json_object *object;
    const char *key;
} member;

/* Moves from the config's general setting to the first of its `patterns` that the module matches, if any does. */
static ramet_status specialise(member *setting, const char *patterns, const char *module, ramet_error *err) {
    enum { MOST_PATTERNS = 1 << 11 };
    json_object *given = rmt_json_get(setting->object, patterns);
    if (!given) return RAMET_OK;
    if (!json_object_is_type(given, json_type_object) || json_object_object_length(given) > MOST_PATTERNS)
        return rmt_fail(err, RAMET_ERR_FORMAT, "\"%s\" is not an object of at most %d patterns", patterns,
                        MOST_PATTERNS);
    json_object_iter each;
    json_object_object_foreachC(given, each) {
        bool found = false;
        RMT_TRY(matches(each.key, module, &found, err));
        if (!found) continue;
        *setting = (member){given, each.key};
        break;
    }
    return RAMET_OK;
}

static ramet_status read_settings(const json_object *config, const char *module, size_t *rank, float *scale,
                                  ramet_error *err) {
    member rank_setting = {config, "r"}, alpha_setting = {config, "lora_alpha"};
    RMT_TRY(specialise(&rank_setting, "rank_pattern", module, err));
    RMT_TRY(specialise(&alpha_setting, "alpha_pattern", module, err));
    double alpha = 8; /* PEFT's defaults. */
    *rank = 8;
    bool is_stabilised = false;
    RMT_TRY(rmt_json_size(rank_setting.object, rank_setting.key, RMT_MAX_LOW_RANK, rank, err));
    RMT_TRY(rmt_json_real(alpha_setting.object, alpha_setting.key, &alpha, err));
    RMT_TRY(rmt_json_flag(config, "use_rslora", &is_stabilised, err));
    if (!*rank) return rmt_fail(err, RAMET_ERR_FORMAT, "\"%.100s\" is 0", rank_setting.key);
    *scale = (float)(alpha / (is_stabilised ? sqrt((double)*rank) : (double)*rank));
    return RAMET_OK;
}

/* ---- The tensors ---- */

typedef struct {
    char text[256];
} name_text;

/* The module of a tensor that is a factor of one. */
static bool find_module(const char *tensor, name_text *module) {
    if (strncmp(tensor, WRAPPER, strlen(WRAPPER)) != 0) return false;
    tensor += strlen(WRAPPER);
    if (!rmt_path_ends_with(tensor, A) && !rmt_path_ends_with(tensor, B)) return false;
    snprintf(module->text, sizeof module->text, "%.*s", (int)(strlen(tensor) - strlen(A)), tensor);
    return true;
}

static ramet_status read_factor(const rmt_peft *peft, const name_text *module, const char *suffix, size_t rows,
                                size_t depth, rmt_stored *out, ramet_error *err) {
    char name[sizeof WRAPPER + sizeof *module + sizeof A];
    snprintf(name, sizeof name, "%s%s%s", WRAPPER, module->text, suffix);
    return peft->tensors.access.get(&peft->tensors.access, name, rows, depth, out, err);
}

/* Either factor of a module brings in both, so one that lacks its partner is noticed. */
static ramet_status read_tensor(rmt_peft *peft, const rmt_program *program, const char *tensor, ramet_error *err) {
    name_text module;
    size_t depth = 0, rank = 0;
    if (!find_module(tensor, &module))
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s: tensor '%.200s' is not supported; only lora_A and lora_B are",
                        peft->package.path, tensor);
    const rmt_origin *weights = rmt_program_find_weights(program, module.text, &depth);
    if (!weights)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s: the model has no module '%s' that can be adapted",
                        peft->package.path, module.text);
    rmt_update update = {.name = weights->name};
    ramet_status status = read_settings(peft->package.config, module.text, &rank, &update.scale, err);
    RMT_TRY(rmt_within(err, status, "%s", peft->package.config_path));
    RMT_TRY(read_factor(peft, &module, A, rank, depth, &update.a, err));
    RMT_TRY(read_factor(peft, &module, B, weights->all_rows, rank, &update.b, err));
    for (size_t i = 0; i < peft->updates.count; i++) {
        if (peft->updates.items[i].name != update.name) continue;
        if (peft->updates.items[i].a.data == update.a.data) return RAMET_OK;
        return rmt_fail(err, RAMET_ERR_FORMAT, "%s: module '%s' is adapted twice", peft->package.path, module.text);
    }
    return rmt_vector_push(&peft->updates, update) ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status find_files(const char *path, rmt_package *package, ramet_error *err) {
    rmt_path_kind kind = rmt_path_kind_of(path);
    if (kind == RMT_PATH_MISSING) return rmt_fail(err, RAMET_ERR_NOT_FOUND, "%s: no such adapter", path);
    package->folder = kind == RMT_PATH_FOLDER ? rmt_format("%s", path) : rmt_path_folder(path);
    package->path = kind == RMT_PATH_FOLDER ? rmt_path_join(path, WEIGHTS) : rmt_format("%s", path);
    package->config_path = package->folder ? rmt_path_join(package->folder, CONFIG) : NULL;
    if (!package->path || !package->config_path) return rmt_fail_memory(err);
    if (rmt_path_ends_with(package->path, ".safetensors")) return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s: an adapter must be a folder or a safetensors file", path);
}

ramet_status rmt_peft_open(const char *path, const rmt_program *program, rmt_peft *out, ramet_error *err) {
    *out = (rmt_peft){0};
    rmt_package *package = &out->package;
    RMT_TRY(find_files(path, package, err));
    RMT_TRY(rmt_json_load(package->folder, CONFIG, true, &package->config, err));
    ramet_status status = check_config(package->config, err);
    RMT_TRY(rmt_within(err, status, "%s", package->config_path));
    RMT_TRY(rmt_safetensors_open(package, &out->tensors, err));
    out->tensors.shaped_by = "this model, with the rank in the config,";
    for (size_t i = 0; i < out->tensors.tensors.count; i++)
        RMT_TRY(read_tensor(out, program, rmt_safetensors_name(&out->tensors, i), err));
    return RAMET_OK;
}

void rmt_peft_close(rmt_peft *peft) {
    rmt_free(peft->updates.items);
    rmt_safetensors_close(&peft->tensors);
    rmt_package_close(&peft->package);
}
