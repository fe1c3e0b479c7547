/* ramet list: each snapshot in the cache, and each GGUF model in one, under a name that the other commands take. */
#include "commands.h"
#include "fetch.h"
#include "output.h"
#include "ramet/choice.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MODEL_PREFIX "models--"

/* The files of a snapshot, with paths relative to it. */
typedef struct {
    char **paths;
    uint64_t *sizes;
    size_t count;
} contents;

static void release_contents(const contents *files) {
    for (size_t i = 0; i < files->count; i++) free(files->paths[i]);
    free(files->paths);
    free(files->sizes);
}

static int by_name(const FTSENT **a, const FTSENT **b) { return strcmp((*a)->fts_name, (*b)->fts_name); }

static contents read_contents(char *snapshot) {
    contents files = {0};
    FTS *walk = must(fts_open((char *[]){snapshot, NULL}, FTS_LOGICAL, by_name));
    for (const FTSENT *file; (file = fts_read(walk));) {
        if (file->fts_info != FTS_F || !file->fts_level) continue;
        files.paths = must(reallocarray(files.paths, files.count + 1, sizeof *files.paths));
        files.sizes = must(reallocarray(files.sizes, files.count + 1, sizeof *files.sizes));
        files.paths[files.count] = format("%s", file->fts_path + strlen(snapshot) + 1);
        files.sizes[files.count++] = (uint64_t)file->fts_statp->st_size;
    }
    fts_close(walk);
    return files;
}

static void add_entry(json_object *models, const char *name, const char *commit, const char *path, uint64_t bytes,
                      const char *form) {
    json_object *entry = report_create();
    report_text(entry, "name", name);
    report_text(entry, "revision", commit);
    report_text(entry, "path", path);
    report_count(entry, "size_bytes", bytes);
    report_text(entry, "format", form);
    json_object_array_add(models, entry);
}

/* Gives the bytes of the model's parts, or 0 if the file does not start a GGUF model. */
static uint64_t add_gguf(json_object *models, const char *name, const char *commit, const char *snapshot,
                         const contents *files, size_t index) {
    const char *first = files->paths[index];
    size_t size = 0;
    const char *choice = ramet_choice_name((const char *const *)files->paths, files->count, index, &size);
    if (!choice || !ends_with(first, ".gguf")) return 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < files->count; i++) bytes += is_gguf_part(first, files->paths[i]) ? files->sizes[i] : 0;
    SCOPED(heap) char *whole_name = format("%s:%.*s", name, (int)size, choice);
    SCOPED(heap) char *path = format("%s/%s", snapshot, first);
    add_entry(models, whole_name, commit, path, bytes, "gguf");
    return bytes;
}

static void add_snapshot(json_object *models, const char *repository, const char *folder, const char *commit) {
    SCOPED(heap) char *snapshot = format("%s/%s", folder, commit);
    SCOPED(library) char *main_snapshot = NULL;
    bool is_main = ramet_model_locate(repository, &main_snapshot, NULL) == RAMET_OK && ends_with(main_snapshot, commit);
    SCOPED(heap) char *name = is_main ? format("%s", repository) : format("%s@%s", repository, commit);
    SCOPED(contents) contents files = read_contents(snapshot);
    uint64_t bytes = 0, gguf_bytes = 0;
    bool safetensors = false, onnx = false;
    for (size_t i = 0; i < files.count; i++) {
        bytes += files.sizes[i];
        gguf_bytes += add_gguf(models, name, commit, snapshot, &files, i);
        safetensors |= ends_with(files.paths[i], ".safetensors");
        onnx |= ends_with(files.paths[i], ".onnx");
    }
    const char *form = safetensors ? (onnx ? "safetensors, onnx" : "safetensors") : onnx ? "onnx" : NULL;
    if (form || !gguf_bytes) add_entry(models, name, commit, snapshot, bytes - gguf_bytes, form);
}

static int is_visible(const struct dirent *entry) { return entry->d_name[0] != '.'; }

/* `stored` is a name in the cache folder, such as models--OWNER--NAME. */
static void add_snapshots(json_object *models, const char *cache, const char *stored) {
    if (!starts_with(stored, MODEL_PREFIX)) return;
    const char *owner = stored + strlen(MODEL_PREFIX), *dashes = strstr(owner, "--");
    if (!dashes) return;
    SCOPED(heap) char *repository = format("%.*s/%s", (int)(dashes - owner), owner, dashes + 2);
    SCOPED(heap) char *folder = format("%s/%s/snapshots", cache, stored);
    SCOPED(heap) struct dirent **commits = NULL;
    int count = scandir(folder, &commits, is_visible, alphasort);
    for (int i = 0; i < count; i++) {
        add_snapshot(models, repository, folder, commits[i]->d_name);
        free(commits[i]);
    }
}

static void print_table(const json_object *models) {
    for (size_t i = 0; i < json_object_array_length(models); i++) {
        const json_object *entry = json_object_array_get_idx(models, i);
        const char *form = member_text(entry, "format");
        output_line(stdout, "%-50s %9s  %s", member_text(entry, "name"),
                    size_to_text(json_object_get_uint64(member(entry, "size_bytes"))).text, form ? form : "no weights");
    }
}

ramet_status command_list(const command_line *line, ramet_error *err) {
    SCOPED(library) char *cache = NULL;
    TRY(ramet_hub_folder(&cache, err));
    SCOPED(heap) struct dirent **stored = NULL;
    int count = scandir(cache, &stored, is_visible, alphasort);
    if (count < 0 && errno != ENOENT) return fail_errno(err, cache);

    SCOPED(json) json_object *report = report_create();
    json_object *models = must(json_object_new_array());
    json_object_object_add(report, "models", models);
    for (int i = 0; i < count; i++) {
        add_snapshots(models, cache, stored[i]->d_name);
        free(stored[i]);
    }
    if (line->json) report_print(report, true);
    else if (json_object_array_length(models)) print_table(models);
    else output_line(stderr, "no models in %s; 'ramet pull' downloads one", cache);
    return RAMET_OK;
}
