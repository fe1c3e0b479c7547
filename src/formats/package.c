/* Opening and closing a package, and the files that it keeps mapped. */
#include "base/inside.h"
#include "formats/readers.h"
#include "ramet/model.h"

#include <string.h>

const char *rmt_format_name(rmt_format_kind format) {
    static const char *const names[] = {"safetensors", "onnx", "gguf"};
    return names[format];
}

/* Repositories on the Hub keep their exports in onnx/, and the tokenizer and the configs above it. */
static char *folder_of(const char *path) {
    char *folder = rmt_path_folder(path);
    if (!folder || (strcmp(folder, "onnx") != 0 && !rmt_path_ends_with(folder, "/onnx"))) return folder;
    char *tokenizer = rmt_path_join(folder, "tokenizer.json"), *found = NULL;
    if (tokenizer && rmt_path_kind_of(tokenizer) == RMT_PATH_FILE) found = rmt_format("%s", folder);
    else if (tokenizer) found = rmt_path_folder(folder);
    rmt_free(tokenizer);
    rmt_free(folder);
    return found;
}

/* A folder without one clear model can still have a tokenizer. If it has none, the doubt about the model is the fault.
 */
static ramet_status tokenizer_folder(const char *folder, ramet_status doubt, char **text, ramet_error *err) {
    char *tokenizer = rmt_path_join(folder, "tokenizer.json");
    if (!tokenizer) return rmt_fail_memory(err);
    bool is_there = rmt_path_kind_of(tokenizer) != RMT_PATH_MISSING;
    rmt_free(tokenizer);
    if (!is_there && doubt != RAMET_ERR_NOT_FOUND) return doubt;
    return (*text = rmt_format("%s", folder)) ? RAMET_OK : rmt_fail_memory(err);
}

ramet_status rmt_package_find_text(const char *path, char **text, ramet_error *err) {
    char *weights = NULL;
    *text = NULL;
    if (rmt_path_kind_of(path) == RMT_PATH_FOLDER) {
        ramet_status status = rmt_search_folder(path, NULL, RMT_FORMAT_SAFETENSORS, &weights, err);
        if (status == RAMET_ERR_MEMORY) return status;
        if (status != RAMET_OK) return tokenizer_folder(path, status, text, err);
        path = weights;
    }
    *text = rmt_path_ends_with(path, ".gguf") ? rmt_format("%s", path) : folder_of(path);
    rmt_free(weights);
    return *text ? RAMET_OK : rmt_fail_memory(err);
}

ramet_status rmt_package_open(const char *model, rmt_format_kind prefer, rmt_package *package, ramet_error *err) {
    *package = (rmt_package){0};
    RMT_TRY(ramet_model_locate(model, &package->path, err));
    if (rmt_path_kind_of(package->path) == RMT_PATH_FOLDER) {
        char *folder = package->path;
        ramet_status status = rmt_search_folder(folder, NULL, prefer, &package->path, err);
        rmt_free(folder);
        RMT_TRY(status);
    }
    RMT_TRY(rmt_format_of(package->path, &package->format, err));
    if (!(package->folder = folder_of(package->path))) return rmt_fail_memory(err);
    bool is_gguf = package->format == RMT_FORMAT_GGUF;
    package->text = is_gguf ? package->path : package->folder;
    package->config_path = is_gguf ? rmt_format("%s", package->path) : rmt_path_join(package->folder, "config.json");
    return package->config_path ? rmt_package_read_configs(package, err) : rmt_fail_memory(err);
}

void rmt_package_close(rmt_package *package) {
    for (size_t i = 0; i < package->files.count; i++) rmt_file_close(&package->files.items[i]);
    rmt_free(package->files.items);
    rmt_free(package->end_tokens.items);
    json_object_put(package->file_indices);
    json_object_put(package->config);
    json_object_put(package->genai_config);
    rmt_free(package->config_path);
    rmt_free(package->folder);
    rmt_free(package->path);
    *package = (rmt_package){0};
}

const char *rmt_package_file_name(const rmt_package *package) {
    const char *slash = strrchr(package->path, '/');
    return slash ? slash + 1 : package->path;
}

char *rmt_package_path_beside(const rmt_package *package, const char *name) {
    return rmt_format("%.*s%s", (int)(rmt_package_file_name(package) - package->path), package->path, name);
}

/* The package's own file is one that the user named, or that was checked when it was found. */
static ramet_status map_beside(const rmt_package *package, const char *name, rmt_file *file, ramet_error *err) {
    if (!rmt_name_stays_inside(name))
        return rmt_fail(err, RAMET_ERR_FORMAT, "the file '%.200s' is outside the model's folder", name);
    char *path = rmt_package_path_beside(package, name);
    if (!path) return rmt_fail_memory(err);
    bool is_own = strcmp(path, package->path) == 0;
    ramet_status status = is_own ? RAMET_OK : rmt_path_check_inside(package->folder, path, err);
    if (status == RAMET_OK) status = rmt_file_map(path, file, err);
    rmt_free(path);
    return status;
}

/* Takes the file, for which there is room. One that has several names is kept once, and so its size counts once. */
static size_t keep_file(rmt_package *package, rmt_file *file) {
    for (size_t i = 0; i < package->files.count; i++) {
        const rmt_file_stamp *kept = &package->files.items[i].stamp;
        if (kept->device != file->stamp.device || kept->inode != file->stamp.inode) continue;
        rmt_file_close(file);
        return i;
    }
    package->files.items[package->files.count] = *file;
    return package->files.count++;
}

static ramet_status add_file(rmt_package *package, const char *name, ramet_error *err) {
    if (!package->file_indices && !(package->file_indices = json_object_new_object())) return rmt_fail_memory(err);
    if (json_object_object_length(package->file_indices) == RMT_MAX_FILES)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%.200s: the model has more than %d files", name, RMT_MAX_FILES);
    if (!rmt_vector_reserve(&package->files, package->files.count + 1)) return rmt_fail_memory(err);
    rmt_file file;
    RMT_TRY(map_beside(package, name, &file, err));
    json_object *index = json_object_new_uint64(keep_file(package, &file));
    if (index && json_object_object_add(package->file_indices, name, index) == 0) return RAMET_OK;
    json_object_put(index);
    return rmt_fail_memory(err);
}

ramet_status rmt_package_map(rmt_package *package, const char *name, rmt_file *file, ramet_error *err) {
    if (!rmt_json_get(package->file_indices, name)) RMT_TRY(add_file(package, name, err));
    *file = package->files.items[json_object_get_uint64(rmt_json_get(package->file_indices, name))];
    return RAMET_OK;
}

ramet_status rmt_package_read_graph(rmt_package *package, rmt_graph *graph) {
    static ramet_status (*const readers[])(rmt_package *, rmt_graph *) = {rmt_read_checkpoint, rmt_read_onnx,
                                                                          rmt_read_gguf};
    graph->status = readers[package->format](package, graph);
    return graph->status;
}
