#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

ramet_status rmt_fail_errno(ramet_error *err, const char *path, int code) {
    char text[128];
    rmt_error_write(err, "%s: %s", path, strerror_r(code, text, sizeof text));
    return code == ENOENT ? RAMET_ERR_NOT_FOUND : code == ENOMEM ? RAMET_ERR_MEMORY : RAMET_ERR_IO;
}

rmt_path_kind rmt_path_kind_of(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0) return RMT_PATH_MISSING;
    return S_ISDIR(facts.st_mode) ? RMT_PATH_FOLDER : RMT_PATH_FILE;
}

bool rmt_path_ends_with(const char *path, const char *suffix) {
    size_t size = strlen(path), tail = strlen(suffix);
    return size >= tail && strcmp(path + size - tail, suffix) == 0;
}

char *rmt_path_join(const char *folder, const char *name) {
    return rmt_format("%s%s%s", folder, rmt_path_ends_with(folder, "/") ? "" : "/", name);
}

char *rmt_path_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? rmt_format("%.*s", slash == path ? 1 : (int)(slash - path), path) : rmt_format(".");
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool rmt_place_choose(const rmt_place *places, size_t count, char **path) {
    *path = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *root = variable(places[i].variable), *home = variable("HOME");
        if (!root) continue;
        bool tilde = home && strncmp(root, "~/", 2) == 0; /* huggingface_hub expands it, where no shell has. */
        *path = rmt_format("%s%s%s", tilde ? home : "", root + tilde, places[i].below);
        return true;
    }
    return false;
}

void rmt_path_sync(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return;
    fsync(descriptor);
    close(descriptor);
}

static bool make_folder(const char *folder) { return mkdir(folder, 0777) == 0 || errno == EEXIST; }

ramet_status rmt_folder_create(const char *folder, ramet_error *err) {
    if (make_folder(folder)) return RAMET_OK;
    if (errno != ENOENT || !strchr(folder, '/')) return rmt_fail_errno(err, folder, errno);
    char *parent = rmt_path_folder(folder);
    ramet_status status = parent ? rmt_folder_create(parent, err) : rmt_fail_memory(err);
    rmt_free(parent);
    return status != RAMET_OK || make_folder(folder) ? status : rmt_fail_errno(err, folder, errno);
}

ramet_status rmt_folder_list(const char *folder, const char *suffix, rmt_arena *arena, const char ***names,
                             size_t *count, ramet_error *err) {
    struct dirent **entries = NULL;
    int found = scandir(folder, &entries, NULL, alphasort);
    if (found < 0) return rmt_fail_errno(err, folder, errno);
    *count = 0;
    *names = rmt_arena_alloc(arena, (size_t)found, sizeof **names);
    bool ok = *names != NULL;
    for (int i = 0; i < found; i++) {
        const char *name = entries[i]->d_name;
        if (ok && name[0] != '.' && rmt_path_ends_with(name, suffix))
            ok = ((*names)[(*count)++] = rmt_arena_text(arena, name, strlen(name))) != NULL;
        free(entries[i]);
    }
    free(entries);
    return ok ? RAMET_OK : rmt_fail_memory(err);
}

static rmt_file_stamp stamp_of(const struct stat *facts) {
    return (rmt_file_stamp){facts->st_dev, facts->st_ino, (uint64_t)facts->st_size, facts->st_mtim, facts->st_ctim};
}

ramet_status rmt_file_map_descriptor(int descriptor, const char *path, rmt_file *file, ramet_error *err) {
    static const char lfs[] = "version https://git-lfs";
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) return rmt_fail_errno(err, path, errno);
    if (!S_ISREG(facts.st_mode)) return rmt_fail(err, RAMET_ERR_IO, "%s: not a regular file", path);
    if (!(file->path = rmt_format("%s", path))) return rmt_fail_memory(err);
    const void *data = facts.st_size ? mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0) : "";
    if (data == MAP_FAILED) return rmt_fail_errno(err, path, errno);
    file->data = data;
    file->size = (size_t)facts.st_size;
    file->stamp = stamp_of(&facts);
    if (file->size >= sizeof lfs && memcmp(data, lfs, sizeof lfs - 1) == 0)
        return rmt_fail(err, RAMET_ERR_FORMAT, "%s: a Git LFS pointer in place of the file; run 'git lfs pull'", path);
    return RAMET_OK;
}

ramet_status rmt_file_map(const char *path, rmt_file *file, ramet_error *err) {
    *file = (rmt_file){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK); /* A pipe must not make us wait. */
    if (descriptor < 0) return rmt_fail_errno(err, path, errno);
    ramet_status status = rmt_file_map_descriptor(descriptor, path, file, err);
    close(descriptor);
    if (status != RAMET_OK) rmt_file_close(file);
    return status;
}

void rmt_file_close(rmt_file *file) {
    if (file->size) munmap((void *)file->data, file->size);
    rmt_free(file->path);
    *file = (rmt_file){0};
}

const char *rmt_file_text(const rmt_file *file, size_t *size) {
    size_t mark = file->size >= 3 && memcmp(file->data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    *size = file->size - mark;
    return (const char *)file->data + mark;
}

void rmt_file_release(const rmt_file *file) {
    if (file->size) madvise((void *)file->data, file->size, MADV_DONTNEED);
}

void rmt_file_prefer_huge_pages(const rmt_file *file) {
    if (file->size) madvise((void *)file->data, file->size, MADV_HUGEPAGE);
}

/* ---- Telling that a file has changed ---- */

/* Linux stamps files by a clock that ticks every 10 ms at the slowest. Some file systems keep whole seconds, and FAT
 * even ones. Waiting out a tick needs no comparison of our clock with theirs, which may be another machine's. */
void rmt_files_settle(const rmt_file *files, size_t count) {
    struct timespec tick = {.tv_nsec = 20000000};
    for (size_t i = 0; i < count; i++) {
        if (!files[i].stamp.changed.tv_nsec) tick.tv_sec = 2;
        rmt_path_sync(files[i].path); /* A store through someone's mapping is stamped only if its page was clean. */
    }
    while (nanosleep(&tick, &tick) != 0 && errno == EINTR) continue;
}

bool rmt_file_is_unchanged(const rmt_file *file) {
    struct stat facts;
    if (stat(file->path, &facts) != 0) return false;
    rmt_file_stamp now = stamp_of(&facts);
    return memcmp(&now, &file->stamp, sizeof now) == 0;
}
