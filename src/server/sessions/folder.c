#include "folder.h"

#include "cli/files.h"
#include "ids.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define DELETED ".deleted"        /* After the name of a session's folder, while that is being emptied. */
enum { SECONDS_TO_CREATE = 600 }; /* A folder or a file that is still unfinished after so long was left by a crash. */

static void release_listing(DIR **listing) {
    if (*listing) closedir(*listing);
}

static const char *next_name(DIR *listing) {
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) return entry->d_name;
    return NULL;
}

static ramet_status sync_folder(const char *path, ramet_error *err) {
    SCOPED(descriptor) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    return descriptor >= 0 && fsync(descriptor) == 0 ? RAMET_OK : fail_errno(err, path);
}

static struct stat facts_of(const char *folder, const char *name) {
    SCOPED(heap) char *path = format("%s/%s", folder, name);
    struct stat facts;
    return stat(path, &facts) == 0 ? facts : (struct stat){0};
}

static int64_t size_of_files(const char *path) {
    int64_t size = 0;
    SCOPED(listing) DIR *listing = opendir(path);
    for (const char *name; (name = next_name(listing));) size += facts_of(path, name).st_size;
    return size;
}

static void remove_with_files(const char *path) {
    SCOPED(listing) DIR *listing = opendir(path);
    for (const char *name; (name = next_name(listing));) unlinkat(dirfd(listing), name, 0);
    rmdir(path);
}

static bool is_over_limit(const session_folder *folder) {
    return folder->settings->session_disk && folder->bytes > (int64_t)folder->settings->session_disk;
}

/* ---- One session ---- */

static uint64_t revision_in_name(const char *name) {
    char *end = NULL;
    uint64_t revision = strtoull(name, &end, 10);
    return strcmp(end, ".session") == 0 ? revision : 0;
}

static char *revision_path(const session_slot *slot, uint64_t revision) {
    return format("%s/%" PRIu64 ".session", slot->path, revision);
}

static ramet_status lock_slot(session_slot *slot, int operation, ramet_error *err) {
    SCOPED(heap) char *lock = format("%s/lock", slot->path);
    if ((slot->lock = open(lock, O_RDWR | O_CLOEXEC | O_CREAT, 0600)) < 0)
        return errno == ENOENT ? RAMET_OK : fail_errno(err, lock); /* Without a folder there is no revision. */
    if (flock(slot->lock, operation) != 0) return fail_errno(err, lock);
    SCOPED(listing) DIR *listing = opendir(slot->path); /* It may have been deleted while we waited. */
    if (!listing && errno != ENOENT) return fail_errno(err, slot->path);
    for (const char *name; (name = next_name(listing));) slot->revision = MAX(slot->revision, revision_in_name(name));
    return RAMET_OK;
}

ramet_status slot_open(session_folder *folder, const char *id, const char *tenant_name, slot_access access,
                       session_slot *slot, ramet_error *err) {
    slot->folder = folder;
    slot->path = format("%s/%s.%s", folder->settings->session_dir, id, tenant_name);
    if (access != SLOT_TO_CREATE) return lock_slot(slot, access == SLOT_TO_READ ? LOCK_SH : LOCK_EX, err);
    if (mkdir(slot->path, 0700) != 0) return fail_errno(err, slot->path);
    TRY(sync_folder(folder->settings->session_dir, err));
    return lock_slot(slot, LOCK_EX, err);
}

void slot_unlock(session_slot *slot) {
    release_descriptor(&slot->lock);
    slot->lock = -1;
}

void release_slot(session_slot *slot) {
    slot_unlock(slot);
    free(slot->path);
}

ramet_status slot_pin(const session_slot *slot, int *pin, ramet_error *err) {
    SCOPED(heap) char *path = revision_path(slot, slot->revision);
    return (*pin = open(path, O_RDONLY | O_CLOEXEC)) >= 0 && flock(*pin, LOCK_SH) == 0 ? RAMET_OK
                                                                                       : fail_errno(err, path);
}

ramet_status slot_load(const session_slot *slot, ramet_engine *engine, const ramet_session_options *options,
                       ramet_session *out, ramet_error *err) {
    SCOPED(heap) char *path = revision_path(slot, slot->revision);
    return ramet_session_load(engine, path, RAMET_FILE_NO_KV, options, out, err);
}

/* Earlier revisions, and the halves of any that a crash cut short. */
static void remove_others(const session_slot *slot) {
    SCOPED(listing) DIR *listing = opendir(slot->path);
    for (const char *name; (name = next_name(listing));) {
        if (!strstr(name, ".session") || revision_in_name(name) == slot->revision) continue;
        slot->folder->bytes -= facts_of(slot->path, name).st_size;
        unlinkat(dirfd(listing), name, 0);
    }
}

/* Whether the folder is within its limit once the revision at `path` has replaced the slot's, or is no worse off. */
static bool fits(const session_slot *slot, const char *path) {
    session_folder *folder = slot->folder;
    SCOPED(heap) char *old_path = revision_path(slot, slot->revision);
    int64_t size = facts_of(slot->path, basename(path)).st_size,
            freed = facts_of(slot->path, basename(old_path)).st_size;
    folder->bytes += size;
    if (!is_over_limit(folder) || size <= freed) return true;
    folder_sweep(folder);
    if (folder->bytes - freed <= (int64_t)folder->settings->session_disk) return true;
    folder->bytes -= size;
    return false;
}

ramet_status slot_save(session_slot *slot, ramet_session session, ramet_error *err) {
    SCOPED(heap) char *path = revision_path(slot, slot->revision + 1);
    ramet_status status = ramet_session_save(session, path, RAMET_FILE_NO_KV, err);
    if (status == RAMET_OK && !fits(slot, path))
        status = fail(err, RAMET_ERR_IO, "%s: the sessions fill the %" PRIu64 " bytes of --session-disk", path,
                      slot->folder->settings->session_disk);
    if (status == RAMET_OK) {
        slot->revision++;
        remove_others(slot);
    } else if (slot->revision) {
        unlink(path);
    } else {
        remove_with_files(slot->path);
    }
    return status;
}

/* The rename is the deletion: all files go at once, and KV that is still being written has nowhere to arrive. */
ramet_status slot_delete(session_slot *slot, ramet_error *err) {
    SCOPED(heap) char *deleted = format("%s" DELETED, slot->path);
    if (rename(slot->path, deleted) != 0) return fail_errno(err, slot->path);
    slot_unlock(slot);
    slot->folder->bytes -= size_of_files(deleted);
    remove_with_files(deleted);
    return sync_folder(slot->folder->settings->session_dir, err);
}

ramet_status slot_save_kv(const session_slot *slot, ramet_session session, ramet_error *err) {
    SCOPED(heap) char *path = format("%s/kv", slot->path);
    int64_t before = facts_of(slot->path, "kv").st_size;
    TRY(ramet_session_save(session, path, 0, err));
    slot->folder->bytes += facts_of(slot->path, "kv").st_size - before;
    if (is_over_limit(slot->folder)) folder_sweep(slot->folder);
    return RAMET_OK;
}

void slot_warm(const session_slot *slot, ramet_engine *engine, const ramet_session_options *options) {
    SCOPED(heap) char *path = format("%s/kv", slot->path);
    SCOPED(session) ramet_session saved = {0};
    ramet_session_load(engine, path, 0, options, &saved, NULL);
}

/* ---- The whole folder ---- */

/* The folder may hold other things, which are left alone. */
static bool is_ours(const char *name) {
    SCOPED(heap) char *text = format("%.*s", (int)strcspn(name, "."), name);
    unique_id id;
    return strchr(name, '.') && (id_read(SESSION_PREFIX, text, &id) || id_read(RESPONSE_PREFIX, text, &id));
}

static bool is_pinned(const char *revision) {
    SCOPED(descriptor) int file = open(revision, O_RDWR | O_CLOEXEC);
    return file >= 0 && flock(file, LOCK_EX | LOCK_NB) != 0;
}

/* It does not wait for a lock: a session that is in use can be looked at next time. */
static void delete_if_expired(session_folder *folder, const char *path) {
    SCOPED(slot) session_slot slot = {.folder = folder, .path = format("%s", path), .lock = -1};
    ramet_error ignored;
    if (lock_slot(&slot, LOCK_EX | LOCK_NB, &ignored) != RAMET_OK) return;
    SCOPED(heap) char *latest = revision_path(&slot, slot.revision);
    time_t changed = facts_of(path, slot.revision ? basename(latest) : ".").st_mtime;
    time_t most = slot.revision ? folder->settings->session_age : SECONDS_TO_CREATE;
    if (most && changed && time(NULL) - changed > most && !is_pinned(latest)) slot_delete(&slot, &ignored);
}

static void remove_unfinished_kv(const char *path) {
    SCOPED(listing) DIR *listing = opendir(path);
    for (const char *name; (name = next_name(listing));)
        if (starts_with(name, "kv.") && time(NULL) - facts_of(path, name).st_mtime > SECONDS_TO_CREATE)
            unlinkat(dirfd(listing), name, 0);
}

typedef struct {
    char *path;
    struct stat facts;
} kv_file;

static int by_age(const void *a, const void *b) {
    time_t first = ((const kv_file *)a)->facts.st_mtime, second = ((const kv_file *)b)->facts.st_mtime;
    return (first > second) - (first < second);
}

static void drop_kv(session_folder *folder, kv_file *files, size_t count) {
    if (count) qsort(files, count, sizeof *files, by_age);
    for (size_t i = 0; i < count; i++) {
        if (is_over_limit(folder) && unlink(files[i].path) == 0) folder->bytes -= files[i].facts.st_size;
        free(files[i].path);
    }
}

void folder_sweep(session_folder *folder) {
    SCOPED(heap) kv_file *files = NULL;
    size_t count = 0;
    int64_t bytes = 0;
    SCOPED(listing) DIR *listing = opendir(folder->settings->session_dir);
    for (const char *name; (name = next_name(listing));) {
        if (!is_ours(name)) continue;
        SCOPED(heap) char *path = format("%s/%s", folder->settings->session_dir, name);
        if (ends_with(name, DELETED)) remove_with_files(path);
        else delete_if_expired(folder, path);
        remove_unfinished_kv(path);
        bytes += size_of_files(path);
        struct stat facts = facts_of(path, "kv");
        if (!facts.st_size) continue;
        files = must(reallocarray(files, count + 1, sizeof *files));
        files[count++] = (kv_file){format("%s/kv", path), facts};
    }
    folder->bytes = bytes;
    drop_kv(folder, files, count);
}

ramet_status folder_open(const serve_settings *settings, session_folder *folder, ramet_error *err) {
    folder->settings = settings;
    if (!*settings->session_dir) return fail(err, RAMET_ERR_ARGUMENT, "--session-dir is empty");
    SCOPED(heap) char *inside = format("%s/.", settings->session_dir);
    TRY(make_parents(inside, err));
    if (access(inside, R_OK | W_OK | X_OK) != 0) return fail_errno(err, settings->session_dir);
    folder_sweep(folder);
    return RAMET_OK;
}
