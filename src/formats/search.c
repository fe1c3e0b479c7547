/* Finding the model in a folder on disk. */
#include "base/inside.h"
#include "formats/readers.h"
#include "ramet/choice.h"

#include <string.h>

/* Enough for cpu_and_mobile/cpu-int4/model.onnx. */
enum { LEVELS_BELOW = 2, MOST_ENTRIES = 1 << 15 };

typedef struct {
    const char *root;
    rmt_arena arena;
    RMT_VECTOR(const char *) paths; /* Of files and folders, relative to the root. */
} search;

/* `below` is "" for the root. Anything else that cannot be listed, such as a file or a link out, has no entries. */
static ramet_status add_entries(search *s, const char *below, ramet_error *err) {
    char *folder = rmt_path_join(s->root, below);
    if (!folder) return rmt_fail_memory(err);
    const char **names = NULL;
    size_t count = 0;
    ramet_status status = *below ? rmt_path_check_inside(s->root, folder, err) : RAMET_OK;
    if (status == RAMET_OK) status = rmt_folder_list(folder, "", &s->arena, &names, &count, err);
    rmt_free(folder);
    if (status != RAMET_OK) return *below && status != RAMET_ERR_MEMORY ? RAMET_OK : status;
    if (s->paths.count + count > MOST_ENTRIES)
        return rmt_fail(err, RAMET_ERR_LIMIT, "%s: holds more than %d files; give the path of the model", s->root,
                        MOST_ENTRIES);
    for (size_t i = 0; i < count; i++) {
        char *joined = *below ? rmt_path_join(below, names[i]) : NULL;
        const char *path = joined ? rmt_arena_text(&s->arena, joined, strlen(joined)) : *below ? NULL : names[i];
        rmt_free(joined);
        if (!path || !rmt_vector_push(&s->paths, path)) return rmt_fail_memory(err);
    }
    return RAMET_OK;
}

static bool holds(const search *s, rmt_format_kind wanted) {
    rmt_format_kind format = wanted;
    for (size_t i = 0; i < s->paths.count; i++)
        if (rmt_format_of(s->paths.items[i], &format, NULL) == RAMET_OK && format == wanted) return true;
    return false;
}

/* Leaves *path NULL unless the folder is a GenAI package that names its decoder. */
static ramet_status named_decoder(const char *folder, char **path, ramet_error *err) {
    json_object *config = NULL;
    RMT_TRY(rmt_json_load(folder, "genai_config.json", false, &config, err));
    const char *named = rmt_json_text(rmt_json_get(rmt_json_get(config, "model"), "decoder"), "filename");
    ramet_status status = RAMET_OK;
    if (named && !rmt_name_stays_inside(named))
        status = rmt_fail(err, RAMET_ERR_FORMAT,
                          "%s/genai_config.json: the file '%.200s' is outside the model's folder", folder, named);
    else if (named && !(*path = rmt_path_join(folder, named))) status = rmt_fail_memory(err);
    json_object_put(config);
    return status;
}

static ramet_status find(search *s, const char *name, rmt_format_kind prefer, char **path, ramet_error *err) {
    RMT_TRY(add_entries(s, "", err));
    bool is_checkpoint = !name && prefer != RMT_FORMAT_ONNX && holds(s, RMT_FORMAT_SAFETENSORS);
    if (!name && !is_checkpoint) RMT_TRY(named_decoder(s->root, path, err));
    if (*path) return RAMET_OK;
    for (size_t level = 0, next = 0; level < LEVELS_BELOW && !is_checkpoint; level++)
        for (size_t end = s->paths.count; next < end; next++) RMT_TRY(add_entries(s, s->paths.items[next], err));
    size_t chosen = 0;
    ramet_status status =
        ramet_choice_make(s->paths.items, s->paths.count, name, prefer == RMT_FORMAT_ONNX, &chosen, err);
    RMT_TRY(rmt_within(err, status, "%s", s->root));
    return (*path = rmt_path_join(s->root, s->paths.items[chosen])) ? RAMET_OK : rmt_fail_memory(err);
}

ramet_status rmt_search_folder(const char *folder, const char *name, rmt_format_kind prefer, char **path,
                               ramet_error *err) {
    search s = {.root = folder};
    *path = NULL;
    ramet_status status = find(&s, name, prefer, path, err);
    if (status == RAMET_OK) status = rmt_path_check_inside(folder, *path, err);
    if (status != RAMET_OK) rmt_free(*path), *path = NULL;
    rmt_free(s.paths.items);
    rmt_arena_free(&s.arena);
    return status;
}
