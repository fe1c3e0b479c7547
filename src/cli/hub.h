/* A client of the Hugging Face hub's HTTP interface. It believes nothing that could make it write outside the cache. */
#ifndef CLI_HUB_H
#define CLI_HUB_H

#include "http.h"

/* Git names a commit or a file by either hash, as its repository chooses. */
enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

/* One revision of one repository. Declare it SCOPED(hub) and zeroed. */
typedef struct {
    char owner[97], name[97];
    char revision[256];             /* A branch, a tag or a commit id. */
    const char *choice;             /* Borrowed: the NAME after a colon, or NULL. */
    char commit[SHA256_DIGITS + 1]; /* Once known. */
    /* The files of that commit, once known, as huggingface_hub stores them:
     * {PATH: {"size": N, "blob_id": SHA1}}, with "lfs_sha256" too for a large file. */
    json_object *listing;
    http_connection *connection; /* Opened by the first request. */
} hub_repository;
void release_hub(const hub_repository *repository);

/* False if `model` does not have the form owner/name[@revision][:NAME]. */
bool hub_parse_name(const char *model, hub_repository *repository);

/* Ask the hub for repository->commit, and then for repository->listing. */
ramet_status hub_resolve(hub_repository *repository, ramet_error *err);
ramet_status hub_list(hub_repository *repository, ramet_error *err);

/* Whether the hub masked the listing's hashes, as it does for those whom a gated repository does not admit. */
bool hub_listing_is_masked(const hub_repository *repository);

/* A file of the listing, whose strings it borrows. Its path and its hash are safe to use as file names. */
typedef struct {
    const char *path;
    const char *hash; /* NULL if it is masked. */
    bool is_large;    /* The hash is SHA-256 of the content. Otherwise it is Git's, of a header and the content. */
    uint64_t size;
} hub_file;
ramet_status hub_find(const hub_repository *repository, const char *path, hub_file *file, ramet_error *err);

/* Appends what the file at `partial` still lacks, with a progress bar. It keeps what arrived if the transfer fails,
 * unless that was for want of room. */
ramet_status hub_download(hub_repository *repository, const hub_file *file, const char *partial, ramet_error *err);

#endif
