#include "hub.h"

#include "environment.h"
#include "files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PAGES = 200 };

void release_hub(const hub_repository *repository) {
    json_object_put(repository->listing);
    http_close(repository->connection);
}

static bool is_hash(const char *text) {
    size_t digits = text ? strspn(text, "0123456789abcdef") : 0;
    return (digits == SHA1_DIGITS || digits == SHA256_DIGITS) && !text[digits];
}

/* Whether `path` is relative and no part of it is empty or starts with a dot. */
static bool is_plain_path(const char *path) {
    return *path && *path != '/' && *path != '.' && !strstr(path, "/.") && !strstr(path, "//") && !ends_with(path, "/");
}

bool hub_parse_name(const char *model, hub_repository *repository) {
    int size = 0;
    sscanf(model, "%96[A-Za-z0-9_.-]/%96[A-Za-z0-9_.-]%n", repository->owner, repository->name, &size);
    const char *rest = model + size;
    strcpy(repository->revision, "main");
    if (*rest == '@' && sscanf(rest, "@%255[^:]%n", repository->revision, &size) == 1) rest += size;
    repository->choice = *rest == ':' && rest[1] ? rest + 1 : NULL;
    if (strstr(repository->owner, "--") || strstr(repository->name, "--")) return false; /* It parts them on disk. */
    return size && (!*rest || repository->choice) && is_plain_path(model) && is_plain_path(repository->revision);
}

static ramet_status get(hub_repository *repository, const http_request *request, ramet_error *err) {
    if (hub_is_offline()) return fail(err, RAMET_ERR_NOT_FOUND, "HF_HUB_OFFLINE is set, so the hub is not asked");
    if (!repository->connection) repository->connection = http_open();
    return http_get(repository->connection, request, err);
}

/* Asks /api/models/OWNER/NAME/QUESTION, for a JSON value of the given type. */
static ramet_status ask(hub_repository *repository, const char *question, json_type type, json_object **answer,
                        ramet_error *err) {
    SCOPED(heap) char *path = format("/api/models/%s/%s/%s", repository->owner, repository->name, question);
    SCOPED(text) text_buffer reply = {0};
    http_request request = {path, must(open_memstream(&reply.bytes, &reply.size)), .limit = TEXT_MAX_BYTES};
    ramet_status status = get(repository, &request, err);
    fclose(request.body);
    if (status == RAMET_OK && !json_object_is_type(*answer = json_tokener_parse(reply.bytes), type))
        status = fail(err, RAMET_ERR_FORMAT, "the hub's answer is not the JSON that was expected");
    if (status == RAMET_OK) return RAMET_OK;
    return fail(err, status, "%s/%s: %s", repository->owner, repository->name, err->message);
}

ramet_status hub_resolve(hub_repository *repository, ramet_error *err) {
    SCOPED(heap) char *revision = http_escape(repository->revision, "");
    SCOPED(heap) char *question = format("revision/%s", revision);
    SCOPED(json) json_object *answer = NULL;
    TRY(ask(repository, question, json_type_object, &answer, err));
    const char *commit = member_text(answer, "sha");
    if (!is_hash(commit))
        return fail(err, RAMET_ERR_FORMAT, "%s/%s: the hub gave no valid commit id", repository->owner,
                    repository->name);
    memcpy(repository->commit, commit, strlen(commit) + 1);
    return RAMET_OK;
}

static void copy_member(json_object *to, const char *to_key, const json_object *from, const char *from_key) {
    if (member(from, from_key)) json_object_object_add(to, to_key, json_object_get(member(from, from_key)));
}

static void add_to_listing(json_object *listing, const json_object *entry) {
    const char *type = member_text(entry, "type"), *path = member_text(entry, "path");
    if (!type || !path || strcmp(type, "file") != 0) return;
    json_object *file = must(json_object_new_object());
    copy_member(file, "size", entry, "size");
    copy_member(file, "blob_id", entry, "oid");
    copy_member(file, "lfs_sha256", member(entry, "lfs"), "oid");
    copy_member(file, "lfs_size", member(entry, "lfs"), "size");
    copy_member(file, "xet_hash", entry, "xetHash");
    json_object_object_add(listing, path, file);
}

/* Only the query of the link to the next page is used, so that the link cannot lead the token to another host. */
static char *next_page_query(http_connection *connection) {
    const char *links = http_header(connection, "Link"), *relation = links ? strstr(links, "rel=\"next\"") : NULL;
    const char *link = relation ? memrchr(links, '<', (size_t)(relation - links)) : NULL;
    const char *query = link ? strchr(link, '?') : NULL;
    return query ? format("%.*s", (int)strcspn(query, ">"), query) : NULL;
}

ramet_status hub_list(hub_repository *repository, ramet_error *err) {
    SCOPED(json) json_object *listing = must(json_object_new_object());
    SCOPED(heap) char *query = format("?recursive=true");
    for (int pages = 0; query; pages++) {
        if (pages == MAX_PAGES)
            return fail(err, RAMET_ERR_LIMIT, "%s/%s: its list of files is longer than %d pages", repository->owner,
                        repository->name, MAX_PAGES);
        SCOPED(heap) char *question = format("tree/%s%s", repository->commit, query);
        SCOPED(json) json_object *page = NULL;
        TRY(ask(repository, question, json_type_array, &page, err));
        for (size_t i = 0; i < json_object_array_length(page); i++)
            add_to_listing(listing, json_object_array_get_idx(page, i));
        free(query);
        query = next_page_query(repository->connection);
    }
    repository->listing = json_object_get(listing);
    return RAMET_OK;
}

static ramet_status fail_file(const hub_repository *repository, const char *path, ramet_status status,
                              const char *cause, ramet_error *err) {
    return fail(err, status, "%s/%s: %s: %s", repository->owner, repository->name, path, cause);
}

static bool is_masked(const json_object *entry, const char *key) {
    const char *hash = member_text(entry, key);
    return hash && *hash == '*';
}

bool hub_listing_is_masked(const hub_repository *repository) {
    json_object_iter file;
    json_object_object_foreachC(repository->listing, file) {
        if (is_masked(file.val, "lfs_sha256") || is_masked(file.val, "xet_hash")) return true;
    }
    return false;
}

ramet_status hub_find(const hub_repository *repository, const char *path, hub_file *file, ramet_error *err) {
    const json_object *entry = member(repository->listing, path);
    const char *large_hash = member_text(entry, "lfs_sha256");
    *file = (hub_file){path, large_hash ? large_hash : member_text(entry, "blob_id"), large_hash != NULL,
                       json_object_get_uint64(member(entry, "size"))};
    if (!is_plain_path(path)) return fail_file(repository, path, RAMET_ERR_FORMAT, "not a safe name for a file", err);
    if (!entry) return fail_file(repository, path, RAMET_ERR_NOT_FOUND, "the repository has no such file", err);
    if (is_masked(entry, "lfs_sha256")) file->hash = NULL;
    else if (!is_hash(file->hash))
        return fail_file(repository, path, RAMET_ERR_FORMAT, "the hub gave no valid hash", err);
    return RAMET_OK;
}

ramet_status hub_download(hub_repository *repository, const hub_file *file, const char *partial, ramet_error *err) {
    SCOPED(heap) char *escaped = http_escape(file->path, "/");
    SCOPED(heap)
    char *path = format("/%s/%s/resolve/%s/%s", repository->owner, repository->name, repository->commit, escaped);
    SCOPED(progress) progress_bar bar = {.label = file->path, .bytes = file->size};
    FILE *body = fopen(partial, "abe");
    if (!body) return fail_errno(err, partial);
    http_request request = {path, body, (uint64_t)ftello(body), file->size, &bar};
    ramet_status status = request.offset < file->size ? get(repository, &request, err) : RAMET_OK;
    if (ferror(body)) {
        unlink(partial);
        write_error(err, "cannot write %s: %s", partial, err->message);
    } else if (status == RAMET_OK && (uint64_t)ftello(body) < file->size) {
        status = fail(err, RAMET_ERR_IO, "the transfer was cut at %jd of %" PRIu64 " bytes; try again to resume",
                      (intmax_t)ftello(body), file->size);
    } else if (ftello(body) == 0 && status != RAMET_OK) {
        unlink(partial);
    }
    fclose(body);
    return status == RAMET_OK ? RAMET_OK : fail_file(repository, file->path, status, err->message, err);
}
