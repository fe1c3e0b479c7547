#include "cache.h"

#include "environment.h"
#include "files.h"
#include "interrupt.h"
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <nettle/base16.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LISTING_FORMAT = 1 };

ramet_status cache_open(cached_repository *repository, ramet_error *err) {
    SCOPED(library) char *cache = NULL;
    TRY(ramet_hub_folder(&cache, err));
    repository->folder = format("%s/models--%s--%s", cache, repository->hub.owner, repository->hub.name);
    repository->locks = format("%s/.locks/models--%s--%s", cache, repository->hub.owner, repository->hub.name);
    return RAMET_OK;
}

void release_cached_repository(const cached_repository *repository) {
    release_hub(&repository->hub);
    free(repository->folder);
    free(repository->locks);
}

char *cache_path(const cached_repository *repository, const char *path) {
    return format("%s/snapshots/%s%s%s", repository->folder, repository->hub.commit, *path ? "/" : "", path);
}

/* ---- Listings and revisions ---- */

static char *listing_path(const cached_repository *repository) {
    return format("%s/trees/%s.json", repository->folder, repository->hub.commit);
}

bool cache_read_listing(cached_repository *repository) {
    SCOPED(heap) char *path = listing_path(repository);
    SCOPED(json) json_object *stored = json_object_from_file(path);
    json_object *files = member(stored, "files");
    if (json_object_get_int(member(stored, "format_version")) == LISTING_FORMAT &&
        json_object_is_type(files, json_type_object))
        repository->hub.listing = json_object_get(files);
    return repository->hub.listing != NULL;
}

static ramet_status write_whole(const char *path, const char *text, ramet_error *err) {
    SCOPED(new_file) new_file file = {0};
    TRY(make_parents(path, err));
    TRY(new_file_open(path, &file, err));
    fputs(text, file.stream);
    return new_file_commit(&file, err);
}

ramet_status cache_write_listing(const cached_repository *repository, ramet_error *err) {
    if (hub_listing_is_masked(&repository->hub)) return RAMET_OK; /* It would outlast the lack of a token. */
    SCOPED(heap) char *path = listing_path(repository);
    SCOPED(heap)
    char *text = format("{\"format_version\": %d, \"files\": %s}", LISTING_FORMAT,
                        json_object_to_json_string(repository->hub.listing));
    return write_whole(path, text, err);
}

ramet_status cache_write_revision(const cached_repository *repository, ramet_error *err) {
    if (strcmp(repository->hub.revision, repository->hub.commit) == 0) return RAMET_OK;
    SCOPED(heap) char *path = format("%s/refs/%s", repository->folder, repository->hub.revision);
    return write_whole(path, repository->hub.commit, err);
}

/* ---- Blobs ---- */

static bool has_size(const char *path, const hub_file *file) {
    struct stat facts;
    return stat(path, &facts) == 0 && (uint64_t)facts.st_size == file->size;
}

/* False also after Ctrl-C. */
static bool has_content(const char *path, const hub_file *file) {
    if (!has_size(path, file)) return false;
    const struct nettle_hash *hash = strlen(file->hash) == SHA256_DIGITS ? &nettle_sha256 : &nettle_sha1;
    SCOPED(heap) void *context = must(malloc(hash->context_size));
    SCOPED(heap) char *header = format("blob %" PRIu64, file->size);
    SCOPED(heap) char *label = format("checking %s", file->path);
    SCOPED(progress) progress_bar bar = {.label = label, .bytes = file->size};
    SCOPED(descriptor) int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    hash->init(context);
    if (!file->is_large) hash->update(context, strlen(header) + 1, (const uint8_t *)header);

    uint8_t block[1 << 16];
    for (uint64_t done = 0; done < file->size;) {
        ssize_t count = read(descriptor, block, sizeof block);
        if (count <= 0 || !progress_update(&bar, (double)done / (double)file->size)) return false;
        hash->update(context, (size_t)count, block);
        done += (uint64_t)count;
    }
    char digits[BASE16_ENCODE_LENGTH(SHA256_DIGEST_SIZE) + 1] = "";
    hash->digest(context, hash->digest_size, block);
    base16_encode_update(digits, hash->digest_size, block);
    return strcmp(digits, file->hash) == 0;
}

/* Closing *descriptor gives the lock up. */
static ramet_status lock_blob(const cached_repository *repository, const hub_file *file, int *descriptor,
                              ramet_error *err) {
    SCOPED(heap) char *path = format("%s/%s.lock", repository->locks, file->hash);
    TRY(make_parents(path, err));
    for (;;) {
        if ((*descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0664)) < 0) return fail_errno(err, path);
        fchmod(*descriptor, 0664); /* Whatever the umask, others who share the cache must be able to wait for it. */
        if (flock(*descriptor, LOCK_EX | LOCK_NB) != 0) {
            if (errno == ENOSYS) return RAMET_OK; /* Some clusters have no locks. The hash still guards the blob. */
            if (errno != EWOULDBLOCK) return fail_errno(err, path);
            output_line(stderr, "waiting for another download of %s", file->path);
            if (interrupted()) return fail_interrupted(err);
            if (flock(*descriptor, LOCK_EX) != 0) return fail_errno(err, path);
        }
        /* Some holders delete the file as they leave, and a lock on a deleted file keeps nobody out. */
        struct stat facts;
        if (fstat(*descriptor, &facts) != 0 || facts.st_nlink > 0) return RAMET_OK;
        close(*descriptor);
    }
}

static ramet_status download_blob(cached_repository *repository, const hub_file *file, const char *blob,
                                  ramet_error *err) {
    SCOPED(heap) char *partial = format("%s.incomplete", blob);
    TRY(make_parents(blob, err));
    /* What an earlier attempt left may be the damaged part, so a download that was resumed gets a second chance. */
    for (bool resumed = access(partial, F_OK) == 0;; resumed = false) {
        TRY(hub_download(&repository->hub, file, partial, err));
        if (has_content(partial, file)) break;
        if (interrupted()) return fail_interrupted(err);
        unlink(partial);
        if (!resumed)
            return fail(err, RAMET_ERR_FORMAT, "%s/%s: %s: the download does not match the hub's hash, %s",
                        repository->hub.owner, repository->hub.name, file->path, file->hash);
    }
    SCOPED(descriptor) int descriptor = open(partial, O_WRONLY | O_CLOEXEC);
    return fsync(descriptor) == 0 && rename(partial, blob) == 0 ? RAMET_OK : fail_errno(err, blob);
}

/* An older blob may have links to it, unless the file system has none at all. */
static ramet_status link_blob(const hub_file *file, const char *blob, bool is_new, const char *link, ramet_error *err) {
    SCOPED(heap) char *target = format("../../blobs/%s", file->hash);
    for (const char *slash = file->path; (slash = strchr(slash, '/')); slash++) {
        SCOPED(heap) char *nearer = target;
        target = format("../%s", nearer);
    }
    TRY(make_parents(link, err));
    unlink(link);
    bool moves = is_new && hub_avoids_links();
    if (!moves && symlink(target, link) == 0) return RAMET_OK;
    moves = moves || errno == EPERM || errno == EOPNOTSUPP;
    return moves && rename(blob, link) == 0 ? RAMET_OK : fail_errno(err, link);
}

ramet_status cache_fetch(cached_repository *repository, const char *path, ramet_error *err) {
    hub_file file;
    TRY(hub_find(&repository->hub, path, &file, err));
    SCOPED(heap) char *link = cache_path(repository, path);
    if (repository->recheck && file.hash ? has_content(link, &file) : has_size(link, &file)) return RAMET_OK;
    if (hub_is_offline())
        return fail(err, RAMET_ERR_NOT_FOUND, "%s: missing or cut, and HF_HUB_OFFLINE forbids a download", link);
    if (!file.hash)
        return fail(err, RAMET_ERR_IO, "%s/%s: %s: the repository is gated: check HF_TOKEN", repository->hub.owner,
                    repository->hub.name, path);

    SCOPED(heap) char *blob = format("%s/blobs/%s", repository->folder, file.hash);
    SCOPED(descriptor) int lock = -1;
    TRY(lock_blob(repository, &file, &lock, err));
    bool is_new = !has_content(blob, &file);
    if (is_new && has_content(link, &file)) return RAMET_OK; /* Whoever held the lock moved it there. */
    if (interrupted()) return fail_interrupted(err);
    if (is_new) TRY(download_blob(repository, &file, blob, err));
    return link_blob(&file, blob, is_new, link, err);
}
