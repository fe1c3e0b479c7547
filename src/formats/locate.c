/* From what a user calls a model to a path: a file or a folder, or a snapshot in the Hugging Face cache.
 * After a folder or a name, :NAME chooses one of its files.
 *
 *     CACHE/models--OWNER--NAME/refs/REVISION       holds a commit id
 *     CACHE/models--OWNER--NAME/snapshots/COMMIT/   holds links to the files */
#include "base/inside.h"
#include "formats/readers.h"
#include "ramet/model.h"

#include <string.h>

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 }; /* A commit id has either. */

ramet_status ramet_hub_folder(char **path, ramet_error *err) {
    static const rmt_place places[] = {
        {"HF_HUB_CACHE", ""}, {"HUGGINGFACE_HUB_CACHE", ""}, /* Its older name. */
        {"HF_HOME", "/hub"},  {"XDG_CACHE_HOME", "/huggingface/hub"}, {"HOME", "/.cache/huggingface/hub"},
    };
    RMT_REQUIRE(path, err);
    if (rmt_place_choose(places, RMT_COUNT(places), path)) return *path ? RAMET_OK : rmt_fail_memory(err);
    return rmt_fail(err, RAMET_ERR_NOT_FOUND, "there is no folder for downloaded models: set HF_HOME or HOME");
}

static bool is_commit(const char *text, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (!text[i] || !strchr("0123456789abcdef", text[i])) return false;
    return size == SHA1_DIGITS || size == SHA256_DIGITS;
}

/* The size of the owner's or the repository's name that starts `text`; 0 if none does. In the cache, "--" parts
 * the two. */
static size_t word_size(const char *text) {
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");
    return *text == '.' || memmem(text, size, "--", 2) ? 0 : size;
}

typedef struct {
    int owner_size, name_size;
    const char *owner, *name, *revision;
} hub_name;

static bool parse_name(const char *model, hub_name *out) {
    size_t owner_size = word_size(model);
    if (!owner_size || model[owner_size] != '/') return false;
    const char *name = model + owner_size + 1, *rest = name + word_size(name);
    if (rest == name || (*rest && *rest != '@')) return false;
    *out = (hub_name){(int)owner_size, (int)(rest - name), model, name, *rest ? rest + 1 : "main"};
    return rmt_name_stays_inside(out->revision);
}

static ramet_status resolve_revision(const char *repository, const char *revision, char commit[SHA256_DIGITS + 1],
                                     ramet_error *err) {
    if (is_commit(revision, strlen(revision))) {
        memcpy(commit, revision, strlen(revision) + 1);
        return RAMET_OK;
    }
    char *path = rmt_format("%s/refs/%s", repository, revision);
    if (!path) return rmt_fail_memory(err);
    rmt_file file;
    ramet_status status = rmt_file_map(path, &file, err);
    rmt_free(path);
    if (status != RAMET_OK) return status;
    size_t size = 0;
    const char *text = rmt_file_text(&file, &size);
    while (size && (text[size - 1] == '\n' || text[size - 1] == '\r')) size--;
    if (is_commit(text, size)) memcpy(commit, text, size);
    else status = rmt_fail(err, RAMET_ERR_FORMAT, "%s: holds no commit id; 'ramet pull' writes it again", file.path);
    rmt_file_close(&file);
    return status;
}

static ramet_status find_snapshot(const char *cache, const hub_name *name, char **path, ramet_error *err) {
    char *repository =
        rmt_format("%s/models--%.*s--%.*s", cache, name->owner_size, name->owner, name->name_size, name->name);
    if (!repository) return rmt_fail_memory(err);
    char commit[SHA256_DIGITS + 1] = "", *snapshot = NULL;
    ramet_status status = resolve_revision(repository, name->revision, commit, err);
    if (status == RAMET_OK && !(snapshot = rmt_format("%s/snapshots/%s", repository, commit)))
        status = rmt_fail_memory(err);
    if (status == RAMET_OK && rmt_path_kind_of(snapshot) != RMT_PATH_FOLDER) status = RAMET_ERR_NOT_FOUND;
    if (status == RAMET_OK) *path = snapshot;
    else rmt_free(snapshot);
    rmt_free(repository);
    return status;
}

static ramet_status locate(const char *model, char **path, ramet_error *err) {
    if (rmt_path_kind_of(model) != RMT_PATH_MISSING)
        return (*path = rmt_format("%s", model)) ? RAMET_OK : rmt_fail_memory(err);

    hub_name name;
    if (!parse_name(model, &name))
        return rmt_fail(err, RAMET_ERR_NOT_FOUND, "%s: no such file or folder, and not a name like owner/model", model);
    char *cache = NULL;
    RMT_TRY(ramet_hub_folder(&cache, err));
    ramet_status status = find_snapshot(cache, &name, path, err);
    if (status == RAMET_ERR_NOT_FOUND)
        rmt_error_write(err, "%s: no such file or folder, and no such model in %s; 'ramet pull' downloads one", model,
                        cache);
    rmt_free(cache);
    return status;
}

static ramet_status locate_named(const char *place, const char *name, char **path, ramet_error *err) {
    char *folder = NULL;
    RMT_TRY(locate(place, &folder, err));
    ramet_status status = rmt_search_folder(folder, name, RMT_FORMAT_SAFETENSORS, path, err);
    if (status == RAMET_ERR_NOT_FOUND && strcmp(folder, place) != 0)
        rmt_error_prefix(err, "%s:%s is not in the cache, and 'ramet pull' downloads it", place, name);
    rmt_free(folder);
    return status;
}

ramet_status ramet_model_locate(const char *model, char **path, ramet_error *err) {
    RMT_REQUIRE(path, err);
    *path = NULL;
    RMT_REQUIRE(model, err);
    const char *colon = strrchr(model, ':');
    if (!colon || rmt_path_kind_of(model) != RMT_PATH_MISSING) return locate(model, path, err);
    char *place = rmt_copy(model, (size_t)(colon - model) + 1, 1);
    if (!place) return rmt_fail_memory(err);
    place[colon - model] = 0;
    bool has_choices = rmt_path_kind_of(place) == RMT_PATH_FOLDER || parse_name(place, &(hub_name){0});
    ramet_status status = has_choices ? locate_named(place, colon + 1, path, err) : locate(model, path, err);
    rmt_free(place);
    return status;
}
