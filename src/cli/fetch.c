#include "fetch.h"

#include "cache.h"
#include "environment.h"
#include "extent.h"
#include "files.h"
#include "interrupt.h"
#include "ramet/choice.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const companions[] = {
    "config.json",
    "genai_config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
    "additional_chat_templates/tool_use.jinja",
    "adapter_config.json",
    "draft_to_target.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
};

/* ---- Choosing the weights ---- */

static int folder_size(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

static char *beside(const char *path, const char *name) { return format("%.*s%s", folder_size(path), path, name); }

/* *weights is borrowed from the listing. */
static ramet_status choose_weights(const hub_repository *hub, fetch_need need, const char **weights, ramet_error *err) {
    size_t count = 0, chosen = 0;
    SCOPED(heap) const char **paths = must(calloc((size_t)json_object_object_length(hub->listing) + 1, sizeof *paths));
    json_object_iter file;
    json_object_object_foreachC(hub->listing, file) {
        if (*file.key != '.' && !strstr(file.key, "/.")) paths[count++] = file.key; /* As in a folder on disk. */
    }
    ramet_status status = ramet_choice_make(paths, count, hub->choice, need == FETCH_ONNX, &chosen, err);
    if (status != RAMET_OK) return fail(err, status, "%s/%s: %s", hub->owner, hub->name, err->message);
    *weights = paths[chosen];
    if (need != FETCH_ONNX || ends_with(*weights, ".onnx")) return RAMET_OK;
    return fail(err, RAMET_ERR_UNSUPPORTED, "%s/%s: the backend ort needs weights in ONNX form, not %s", hub->owner,
                hub->name, *weights);
}

bool is_gguf_part(const char *first, const char *path) {
    const char *number = strstr(first + folder_size(first), "-00001-of-");
    if (!number) return strcmp(path, first) == 0;
    return strlen(path) == strlen(first) && strncmp(path, first, (size_t)(number - first)) == 0 &&
           ends_with(path, number + strlen("-00001"));
}

/* A draft head has a config like any model's, and no trace of a tokenizer. */
static bool looks_like_addition(const json_object *listing) {
    return member(listing, "adapter_config.json") ||
           (member(listing, "config.json") && !member(listing, "tokenizer_config.json"));
}

/* ---- Fetching ---- */

static ramet_status fetch_shards(cached_repository *repository, const char *index_path, ramet_error *err) {
    SCOPED(heap) char *path = cache_path(repository, index_path);
    SCOPED(text) text_buffer text = {0};
    TRY(text_read(path, &text, err));
    json_extent extent = {0};
    json_measure(text.bytes, text.size, &extent);
    TRY(json_check_extent(extent, path, err));
    SCOPED(json) json_object *index = parse_json(text.bytes, NULL);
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

/* The stages of an embedding model have folders such as 1_Pooling and 2_Dense. */
static bool belongs_to_a_stage(const char *path) {
    size_t digits = strspn(path, "0123456789");
    return digits && path[digits] == '_' && (ends_with(path, "/config.json") || ends_with(path, "/model.safetensors"));
}

/* `anchor` is any path in the folder whose companions are wanted. Offline, we make do with those that are there. */
static ramet_status fetch_companions(cached_repository *repository, const char *anchor, fetch_need need,
                                     ramet_error *err) {
    if (hub_is_offline()) return RAMET_OK;
    for (size_t i = 0; i < COUNT(companions); i++) {
        SCOPED(heap) char *path = beside(anchor, companions[i]);
        if (member(repository->hub.listing, path)) TRY(cache_fetch(repository, path, err));
    }
    json_object_iter file;
    json_object_object_foreachC(repository->hub.listing, file) {
        if (need != FETCH_TOKENIZER && belongs_to_a_stage(file.key)) TRY(cache_fetch(repository, file.key, err));
    }
    return RAMET_OK;
}

/* A GGUF file has its own tokenizer and config, and the first part has all of those. */
static ramet_status fetch_gguf(cached_repository *repository, const char *first, fetch_need need, char **path,
                               ramet_error *err) {
    TRY(cache_fetch(repository, first, err));
    json_object_iter file;
    json_object_object_foreachC(repository->hub.listing, file) {
        if (need != FETCH_TOKENIZER && file.key != first && is_gguf_part(first, file.key))
            TRY(cache_fetch(repository, file.key, err));
    }
    *path = cache_path(repository, first);
    return RAMET_OK;
}

static ramet_status fetch_files(cached_repository *repository, fetch_need need, char **path, ramet_error *err) {
    const hub_repository *hub = &repository->hub;
    const char *weights = "";
    ramet_status status = choose_weights(hub, need, &weights, err);
    if (need != FETCH_TOKENIZER || hub->choice || !member(hub->listing, "tokenizer.json")) TRY(status);
    if (ends_with(weights, ".gguf")) return fetch_gguf(repository, weights, need, path, err);

    /* A package in a subfolder has a tokenizer of its own; a bare graph there relies on the one at the top. */
    SCOPED(heap) char *tokenizer = beside(weights, "tokenizer.json");
    const char *anchor = member(hub->listing, tokenizer) ? tokenizer : "tokenizer.json";
    if (!member(hub->listing, anchor) && need != FETCH_ADDITION)
        return fail(err, RAMET_ERR_UNSUPPORTED, "%s/%s: the repository has no tokenizer.json", hub->owner, hub->name);
    TRY(fetch_companions(repository, anchor, need, err));
    if (need == FETCH_TOKENIZER) {
        SCOPED(heap) char *folder = beside(anchor, "");
        *path = cache_path(repository, folder);
        return RAMET_OK;
    }

    bool is_onnx = ends_with(weights, ".onnx");
    TRY(cache_fetch(repository, weights, err));
    if (is_onnx) TRY(fetch_onnx_data(repository, weights, err));
    SCOPED(heap) char *head = beside(weights, "mtp.onnx");
    if (is_onnx && member(hub->listing, head) && !hub_is_offline()) {
        TRY(cache_fetch(repository, head, err));
        TRY(fetch_onnx_data(repository, head, err));
    }
    if (ends_with(weights, ".index.json")) TRY(fetch_shards(repository, weights, err));
    *path = cache_path(repository, is_onnx ? weights : "");
    return RAMET_OK;
}

static ramet_status fetch_from_hub(cached_repository *repository, fetch_need need, char **path, ramet_error *err) {
    TRY(hub_resolve(&repository->hub, err));
    TRY(hub_list(&repository->hub, err));
    if (repository->recheck && need == FETCH_WEIGHTS && looks_like_addition(repository->hub.listing))
        need = FETCH_ADDITION;
    TRY(fetch_files(repository, need, path, err));
    TRY(cache_write_listing(repository, err));
    return cache_write_revision(repository, err);
}

/* Only the listing tells whether a snapshot is whole, and not every tool stores it. If the hub cannot give it either,
 * the snapshot is used as it is, and the library names any file that it lacks. */
static ramet_status complete_snapshot(cached_repository *repository, const char *snapshot, fetch_need need, char **path,
                                      ramet_error *err) {
    snprintf(repository->hub.commit, sizeof repository->hub.commit, "%s", strrchr(snapshot, '/') + 1);
    if (cache_read_listing(repository)) return fetch_files(repository, need, path, err);
    if (hub_list(&repository->hub, err) != RAMET_OK) {
        if (interrupted()) return fail_interrupted(err);
        *path = repository->hub.choice ? format("%s:%s", snapshot, repository->hub.choice) : cache_path(repository, "");
        return RAMET_OK;
    }
    TRY(fetch_files(repository, need, path, err));
    cache_write_listing(repository, err); /* It only saves a request, and the cache may be read-only. */
    return RAMET_OK;
}

ramet_status fetch_missing(const char *model, fetch_need need, char **path, ramet_error *err) {
    SCOPED(cached_repository) cached_repository repository = {0};
    bool is_name = hub_parse_name(model, &repository.hub);
    SCOPED(heap) char *place = format("%.*s", (int)strcspn(model, ":"), model);
    if (!is_name || access(model, F_OK) == 0 || access(place, F_OK) == 0) {
        *path = format("%s", model);
        return RAMET_OK;
    }
    TRY(cache_open(&repository, err));
    SCOPED(library) char *snapshot = NULL;
    if (ramet_model_locate(place, &snapshot, err) == RAMET_OK)
        return complete_snapshot(&repository, snapshot, need, path, err);
    ramet_status status = fetch_from_hub(&repository, need, path, err);
    if (status != RAMET_OK && !*repository.hub.commit) /* It may as well have been a mistyped path. */
        write_error(err, "%s; nor is it a folder here or a model in the cache", err->message);
    return status;
}

ramet_status fetch_latest(const char *model, fetch_need need, char **path, ramet_error *err) {
    SCOPED(cached_repository) cached_repository repository = {.recheck = true};
    if (!hub_parse_name(model, &repository.hub))
        return fail(err, RAMET_ERR_ARGUMENT,
                    "%s: not a name like owner/model, owner/model@revision or owner/model:NAME", model);
    if (hub_is_offline()) return fetch_missing(model, need, path, err);
    TRY(cache_open(&repository, err));
    return fetch_from_hub(&repository, need, path, err);
}
