/* Which file in a folder is the model. */
#include "formats/readers.h"

#include <stdio.h>
#include <string.h>

/* Weights files by the end of their names, in the order that a folder is searched. */
static const struct {
    const char *suffix;
    rmt_format_kind format;
} readable[] = {
    {".safetensors.index.json", RMT_FORMAT_SAFETENSORS},
    {".safetensors", RMT_FORMAT_SAFETENSORS},
    {".onnx", RMT_FORMAT_ONNX},
};

static const struct {
    const char *suffix, *name;
} unreadable[] = {
    {".gguf", "GGUF"},
    {"pytorch_model.bin", "PyTorch's pickle"},
    {"pytorch_model.bin.index.json", "PyTorch's pickle"},
    {".pth", "PyTorch's pickle"},
};

ramet_status rmt_format_of(const char *path, rmt_format_kind *format, ramet_error *err) {
    for (size_t i = 0; i < RMT_COUNT(readable); i++) {
        *format = readable[i].format;
        if (rmt_path_ends_with(path, readable[i].suffix)) return RAMET_OK;
    }
    for (size_t i = 0; i < RMT_COUNT(unreadable); i++)
        if (rmt_path_ends_with(path, unreadable[i].suffix))
            return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s: %s format is not supported; use safetensors or ONNX", path,
                            unreadable[i].name);
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s: not a model's folder, nor a .safetensors or .onnx file", path);
}

static ramet_status choose(rmt_package *package, const char *name, ramet_error *err) {
    if (!(package->path = rmt_path_join(package->folder, name))) return rmt_fail_memory(err);
    return rmt_format_of(package->path, &package->format, err);
}

static ramet_status fail_several(const char *folder, const char **names, size_t count, ramet_error *err) {
    char list[640];
    for (size_t i = 0, used = 0; i < count && used < sizeof list; i++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "", names[i]);
    return rmt_fail(err, RAMET_ERR_UNSUPPORTED, "%s: holds %zu models; give the path of one: %s", folder, count, list);
}

/* Leaves the path NULL if the folder has no file in this format. */
static ramet_status search(rmt_package *package, rmt_format_kind format, rmt_arena *arena, ramet_error *err) {
    json_object *decoder = rmt_json_get(rmt_json_get(package->genai_config, "model"), "decoder");
    const char *named = format == RMT_FORMAT_ONNX ? rmt_json_text(decoder, "filename") : NULL;
    if (named && !rmt_path_stays_inside(named))
        return rmt_fail(err, RAMET_ERR_FORMAT, "%s/genai_config.json: the file '%.200s' is outside the model's folder",
                        package->folder, named);
    if (named) return choose(package, named, err);

    for (size_t i = 0; i < RMT_COUNT(readable); i++) {
        if (readable[i].format != format) continue;
        const char **names = NULL;
        size_t count = 0;
        RMT_TRY(rmt_folder_list(package->folder, readable[i].suffix, arena, &names, &count, err));
        for (size_t j = 0; j < count; j++) /* What transformers loads, whatever lies beside it. */
            if (strcmp(names[j], "model.safetensors") == 0 || strcmp(names[j], "model.safetensors.index.json") == 0)
                return choose(package, names[j], err);
        if (count)
            return count == 1 ? choose(package, names[0], err) : fail_several(package->folder, names, count, err);
    }
    return RAMET_OK;
}

static ramet_status explain_absence(rmt_package *package, rmt_arena *arena, ramet_error *err) {
    for (size_t i = 0; i < RMT_COUNT(unreadable); i++) {
        const char **names = NULL;
        size_t count = 0;
        RMT_TRY(rmt_folder_list(package->folder, unreadable[i].suffix, arena, &names, &count, err));
        if (count) return choose(package, names[0], err);
    }
    return rmt_fail(err, RAMET_ERR_NOT_FOUND, "%s: no weights here: neither model.safetensors nor an .onnx file",
                    package->folder);
}

ramet_status rmt_package_choose_file(rmt_package *package, rmt_format_kind prefer, ramet_error *err) {
    rmt_format_kind other = prefer == RMT_FORMAT_ONNX ? RMT_FORMAT_SAFETENSORS : RMT_FORMAT_ONNX;
    rmt_arena arena = {0};
    ramet_status status = search(package, prefer, &arena, err);
    if (status == RAMET_OK && !package->path) status = search(package, other, &arena, err);
    if (status == RAMET_OK && !package->path) status = explain_absence(package, &arena, err);
    rmt_arena_free(&arena);
    return status;
}
