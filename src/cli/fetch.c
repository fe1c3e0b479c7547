#include "fetch.h"

#include "cache.h"
#include "interrupt.h"

#include <string.h>
#include <unistd.h>

#define SHARD_INDEX "model.safetensors.index.json"
#define GENAI_CONFIG "genai_config.json"

static const char *const companions[] = {
    "config.json",
    GENAI_CONFIG,
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
    "additional_chat_templates/tool_use.jinja",
};

/* ---- Choosing the weights ---- */

static int folder_size(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

static char *beside(const char *path, const char *name) { return format("%.*s%s", folder_size(path), path, name); }

/* How well a file serves as the way into the weights; 0 if it does not. */
static int merit(const json_object *listing, const char *path, fetch_need need) {
    enum { ONNX = 1, PLAIN_NAME = 1, FOR_CPU = 2, AT_TOP = 4, PACKAGED = 8, SHARDED = 100, WHOLE = 101 };
    if (need != FETCH_ONNX && strcmp(path, "model.safetensors") == 0) return WHOLE;
    if (need != FETCH_ONNX && strcmp(path, SHARD_INDEX) == 0) return SHARDED;
    if (!ends_with(path, ".onnx")) return 0;
    SCOPED(heap) char *config = beside(path, GENAI_CONFIG);
    return ONNX + (member(listing, config) ? PACKAGED : 0) + (folder_size(path) ? 0 : AT_TOP) +
           (strstr(path, "cpu") ? FOR_CPU : 0) + (strcmp(path + folder_size(path), "model.onnx") ? 0 : PLAIN_NAME);
}

/* The best such file, borrowed from the listing; or NULL. */
static const char *choose_weights(const json_object *listing, fetch_need need) {
    const char *best = NULL;
    int best_merit = 0;
    json_object_iter file;
    json_object_object_foreachC(listing, file) {
        int file_merit = merit(listing, file.key, need);
        if (file_merit > best_merit) best = file.key, best_merit = file_merit;
    }
    return best;
}

/* ---- Fetching ---- */

static ramet_status fetch_shards(cached_repository *repository, ramet_error *err) {
    SCOPED(heap) char *path = cache_path(repository, SHARD_INDEX);
    SCOPED(json) json_object *index = json_object_from_file(path);
    SCOPED(json) json_object *fetched = must(json_object_new_object());
    json_object *map = member(index, "weight_map");
    if (!json_object_is_type(map, json_type_object)) return fail(err, RAMET_ERR_FORMAT, "%s: has no weight_map", path);
    json_object_iter tensor;
    json_object_object_foreachC(map, tensor) {
        const char *shard = member_text(map, tensor.key);
        if (!shard || json_object_object_get_ex(fetched, shard, NULL)) continue;
        TRY(cache_fetch(repository, shard, err));
        json_object_object_add(fetched, shard, NULL);
    }
    return RAMET_OK;
}

/* Exporters name a graph's data after it: model.onnx.data, model.onnx_data, model.onnx_data_1. */
static ramet_status fetch_onnx_data(cached_repository *repository, const char *graph, ramet_error *err) {
    json_object_iter file;
    json_object_object_foreachC(repository->hub.listing, file) {
        if (starts_with(file.key, graph) && strstr(file.key + strlen(graph), "data"))
            TRY(cache_fetch(repository, file.key, err));
    }
    return RAMET_OK;
}

/* `anchor` is any path in the folder whose companions are wanted. Offline, we make do with those that are there. */
static ramet_status fetch_companions(cached_repository *repository, const char *anchor, ramet_error *err) {
    for (size_t i = 0; i < COUNT(companions) && !hub_is_offline(); i++) {
        SCOPED(heap) char *path = beside(anchor, companions[i]);
        if (member(repository->hub.listing, path)) TRY(cache_fetch(repository, path, err));
    }
    return RAMET_OK;
}

static ramet_status fetch_files(cached_repository *repository, fetch_need need, char **path, ramet_error *err) {
    const hub_repository *hub = &repository->hub;
    const char *weights = choose_weights(hub->listing, need);
    if (!weights && need != FETCH_TOKENIZER)
        return fail(err, RAMET_ERR_UNSUPPORTED, "%s/%s: the repository has no weights in %s form", hub->owner,
                    hub->name, need == FETCH_ONNX ? "ONNX" : "safetensors or ONNX");

    /* A package in a subfolder has a tokenizer of its own; a bare graph there relies on the one at the top. */
    SCOPED(heap) char *tokenizer = beside(weights ? weights : "", "tokenizer.json");
    const char *anchor = member(hub->listing, tokenizer) ? tokenizer : "tokenizer.json";
    TRY(fetch_companions(repository, anchor, err));
    if (!member(hub->listing, anchor))
        return fail(err, RAMET_ERR_UNSUPPORTED, "%s/%s: the repository has no tokenizer.json", hub->owner, hub->name);
    if (need == FETCH_TOKENIZER) {
        SCOPED(heap) char *folder = beside(anchor, "");
        *path = cache_path(repository, folder);
        return RAMET_OK;
    }

    bool is_onnx = ends_with(weights, ".onnx");
    TRY(cache_fetch(repository, weights, err));
    if (is_onnx) TRY(fetch_onnx_data(repository, weights, err));
    if (strcmp(weights, SHARD_INDEX) == 0) TRY(fetch_shards(repository, err));
    *path = cache_path(repository, is_onnx ? weights : "");
    return RAMET_OK;
}

static ramet_status fetch_from_hub(cached_repository *repository, fetch_need need, char **path, ramet_error *err) {
    TRY(hub_resolve(&repository->hub, err));
    TRY(hub_list(&repository->hub, err));
    TRY(fetch_files(repository, need, path, err));
    TRY(cache_write_listing(repository, err));
    return cache_write_revision(repository, err);
}

/* Only the listing tells whether a snapshot is whole, and not every tool stores it. If the hub cannot give it either,
 * the snapshot is used as it is, and the library names any file that it lacks. */
static ramet_status complete_snapshot(cached_repository *repository, const char *snapshot, fetch_need need, char **path,
                                      ramet_error *err) {
    memcpy(repository->hub.commit, snapshot + strlen(snapshot) - HUB_COMMIT_SIZE, HUB_COMMIT_SIZE);
    if (cache_read_listing(repository)) return fetch_files(repository, need, path, err);
    if (hub_list(&repository->hub, err) != RAMET_OK) {
        if (interrupted()) return fail_interrupted(err);
        *path = cache_path(repository, "");
        return RAMET_OK;
    }
    TRY(fetch_files(repository, need, path, err));
    cache_write_listing(repository, err); /* It only saves a request, and the cache may be read-only. */
    return RAMET_OK;
}

ramet_status fetch_missing(const char *model, fetch_need need, char **path, ramet_error *err) {
    SCOPED(cached_repository) cached_repository repository = {0};
    if (access(model, F_OK) == 0 || !hub_parse_name(model, &repository.hub)) {
        *path = format("%s", model);
        return RAMET_OK;
    }
    TRY(cache_open(&repository, err));
    SCOPED(library) char *snapshot = NULL;
    if (ramet_model_locate(model, &snapshot, err) == RAMET_OK)
        return complete_snapshot(&repository, snapshot, need, path, err);
    ramet_status status = fetch_from_hub(&repository, need, path, err);
    if (status != RAMET_OK && !*repository.hub.commit) /* It may as well have been a mistyped path. */
        write_error(err, "%s; nor is it a folder here or a model in the cache", err->message);
    return status;
}

ramet_status fetch_latest(const char *model, fetch_need need, char **path, ramet_error *err) {
    SCOPED(cached_repository) cached_repository repository = {.recheck = true};
    if (!hub_parse_name(model, &repository.hub))
        return fail(err, RAMET_ERR_ARGUMENT, "%s: not a name like owner/model or owner/model@revision", model);
    if (hub_is_offline()) return fetch_missing(model, need, path, err);
    TRY(cache_open(&repository, err));
    return fetch_from_hub(&repository, need, path, err);
}
