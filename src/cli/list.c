/* ramet list: each snapshot in the cache, under a name that the other commands take. */
#include "commands.h"
#include "output.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MODEL_PREFIX "models--"

static void report_contents(json_object *entry, char *snapshot) {
    uint64_t bytes = 0;
    bool safetensors = false, onnx = false;
    FTS *walk = must(fts_open((char *[]){snapshot, NULL}, FTS_LOGICAL, NULL));
    for (const FTSENT *file; (file = fts_read(walk));) {
        if (file->fts_info != FTS_F) continue;
        bytes += (uint64_t)file->fts_statp->st_size;
        safetensors |= ends_with(file->fts_name, ".safetensors");
        onnx |= ends_with(file->fts_name, ".onnx");
    }
    fts_close(walk);
    report_count(entry, "size_bytes", bytes);
    report_text(entry, "format", safetensors ? (onnx ? "safetensors, onnx" : "safetensors") : onnx ? "onnx" : NULL);
}

static json_object *describe_snapshot(const char *repository, const char *folder, const char *commit) {
    SCOPED(heap) char *snapshot = format("%s/%s", folder, commit);
    SCOPED(library) char *main_snapshot = NULL;
    bool is_main = ramet_model_locate(repository, &main_snapshot, NULL) == RAMET_OK && ends_with(main_snapshot, commit);
    SCOPED(heap) char *name = is_main ? format("%s", repository) : format("%s@%s", repository, commit);
    json_object *entry = report_create();
    report_text(entry, "name", name);
    report_text(entry, "revision", commit);
    report_text(entry, "path", snapshot);
    report_contents(entry, snapshot);
    return entry;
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
        json_object_array_add(models, describe_snapshot(repository, folder, commits[i]->d_name));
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
    TRY(ramet_cache_folder(&cache, err));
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
