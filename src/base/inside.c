#include "base/inside.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool rmt_name_stays_inside(const char *name) {
    if (*name == '/' || !*name) return false;
    for (const char *part = name; *part; part += strspn(part, "/")) {
        size_t size = strcspn(part, "/");
        if (size == 2 && part[0] == '.' && part[1] == '.') return false;
        part += size;
    }
    return true;
}

/* Whether `path` starts with `root` as far as `end`, and goes on with `next`. */
static bool branches_off(const char *path, const char *root, const char *end, const char *next) {
    size_t size = (size_t)(end - root);
    return strncmp(path, root, size) == 0 && strncmp(path + size, next, strlen(next)) == 0;
}

/* Of a root in CACHE/REPOSITORY/snapshots/, the blobs are in CACHE/REPOSITORY/blobs/ and CACHE/blobs/. A repository
 * that is mounted by itself may have any name, and then has no cache. */
static bool is_blob(const char *path, const char *root) {
    for (const char *end = root; (end = strstr(end, "/snapshots/")); end++) {
        const char *repository = memrchr(root, '/', (size_t)(end - root));
        bool has_cache = repository && strncmp(repository, "/models--", strlen("/models--")) == 0;
        if (branches_off(path, root, end, "/blobs/") || (has_cache && branches_off(path, root, repository, "/blobs/")))
            return true;
    }
    return false;
}

ramet_status rmt_path_check_inside(const char *folder, const char *path, ramet_error *err) {
    char root[PATH_MAX], real[PATH_MAX];
    if (!realpath(path, real) || !realpath(folder, root)) return rmt_fail_errno(err, path, errno);
    if (strcmp(root, "/") == 0 || branches_off(real, root, strchr(root, 0), "/") || is_blob(real, root))
        return RAMET_OK;
    return rmt_fail(err, RAMET_ERR_FORMAT,
                    "%s: a link that leads outside the model's folder; use the real path, a hard link or a copy", path);
}

static bool is_absent(const char *path) {
    struct stat facts;
    return lstat(path, &facts) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

ramet_status rmt_file_map_inside(const char *folder, const char *name, bool required, rmt_file *file,
                                 ramet_error *err) {
    *file = (rmt_file){0};
    if (!rmt_name_stays_inside(name))
        return rmt_fail(err, RAMET_ERR_FORMAT, "the file '%.200s' is outside the model's folder", name);
    char *path = rmt_path_join(folder, name);
    if (!path) return rmt_fail_memory(err);
    bool is_wanted = required || !is_absent(path);
    ramet_status status = is_wanted ? rmt_path_check_inside(folder, path, err) : RAMET_OK;
    if (is_wanted && status == RAMET_OK) status = rmt_file_map(path, file, err);
    rmt_free(path);
    return status;
}
