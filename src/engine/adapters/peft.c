#include "engine/adapters/peft.h"

#include "base/inside.h"
#include "text/utf8.h"

#include <stdio.h>

static const char CONFIG[] = "adapter_config.json", WEIGHTS[] = "adapter_model.safetensors";
static const char WRAPPER[] = "base_model.model.", A[] = ".lora_A.weight", B[] = ".lora_B.weight";

/* The module of a tensor that is a factor of one. */
static bool find_module(const char *tensor, rmt_peft_module *module) {
    if (strncmp(tensor, WRAPPER, strlen(WRAPPER)) != 0) return false;
    tensor += strlen(WRAPPER);
    if (!rmt_path_ends_with(tensor, A) && !rmt_path_ends_with(tensor, B)) return false;
    snprintf(module->name, sizeof module->name, "%.*s", (int)(strlen(tensor) - strlen(A)), tensor);
    return rmt_utf8_check(module->name, strlen(module->name), "a name", NULL) == RAMET_OK; /* Patterns need that. */
}

/* Either factor of a module brings it in, so one that lacks its partner is noticed. */
static ramet_status add_module(rmt_peft *peft, const rmt_program *program, const char *tensor, ramet_error *err) {
    rmt_peft_module module = {0};
    if (!find_module(tensor, &module))
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s: tensor '%.200s' is not supported; only lora_A and lora_B are",
                        peft->package.path, tensor);
    const rmt_origin *weights = rmt_program_find_weights(program, module.name, &(size_t){0});
    if (!weights)
        return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s: the model has no module '%s' that can be adapted",
                        peft->package.path, module.name);
    for (size_t i = 0; i < peft->updates.count; i++) {
        if (peft->updates.items[i].name != weights->name) continue;
        if (strcmp(peft->modules.items[i].name, module.name) == 0) return RAMET_OK;
        return rmt_fail(err, RAMET_ERR_FORMAT, "%s: module '%s' is adapted twice", peft->package.path, module.name);
    }
    bool ok =
        rmt_vector_push(&peft->modules, module) && rmt_vector_push(&peft->updates, (rmt_update){.name = weights->name});
    return ok ? RAMET_OK : rmt_fail_memory(err);
}

static ramet_status read_factor(const rmt_peft *peft, const rmt_peft_module *module, const char *suffix, size_t rows,
                                size_t depth, rmt_stored *out, ramet_error *err) {
    char name[sizeof WRAPPER + sizeof module->name + sizeof A];
    snprintf(name, sizeof name, "%s%s%s", WRAPPER, module->name, suffix);
    return peft->tensors.access.get(&peft->tensors.access, name, rows, depth, out, err);
}

static ramet_status read_updates(rmt_peft *peft, const rmt_program *program, ramet_error *err) {
    for (size_t i = 0; i < peft->tensors.tensors.count; i++)
        RMT_TRY(add_module(peft, program, rmt_safetensors_name(&peft->tensors, i), err));
    ramet_status status = rmt_peft_read_settings(peft->package.config, peft->modules.items, peft->modules.count, err);
    RMT_TRY(rmt_within(err, status, "%s", peft->package.config_path));
    for (size_t i = 0, depth = 0; i < peft->modules.count; i++) {
        const rmt_peft_module *module = &peft->modules.items[i];
        rmt_update *update = &peft->updates.items[i];
        size_t rows = rmt_program_find_weights(program, module->name, &depth)->all_rows;
        update->scale = module->scale;
        RMT_TRY(read_factor(peft, module, A, module->rank, depth, &update->a, err));
        RMT_TRY(read_factor(peft, module, B, rows, module->rank, &update->b, err));
    }
    return RAMET_OK;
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
    ramet_status status = rmt_peft_check_config(package->config, err);
    RMT_TRY(rmt_within(err, status, "%s", package->config_path));
    if (strcmp(package->path, path) != 0) RMT_TRY(rmt_path_check_inside(path, package->path, err));
    RMT_TRY(rmt_safetensors_open(package, &out->tensors, err));
    out->tensors.shaped_by = "this model, with the rank in the config,";
    return read_updates(out, program, err);
}

void rmt_peft_close(rmt_peft *peft) {
    rmt_free(peft->updates.items);
    rmt_free(peft->modules.items);
    rmt_safetensors_close(&peft->tensors);
    rmt_package_close(&peft->package);
}
