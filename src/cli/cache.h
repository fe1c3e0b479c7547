/* A repository's folder in the Hugging Face cache, in the layout and under the locks that huggingface_hub uses:
 *
 *     CACHE/models--OWNER--NAME/blobs/HASH              a file's content, checked; HASH.incomplete until then
 *                               snapshots/COMMIT/PATH   a link to its blob; where links cannot be made, the file
 *                               trees/COMMIT.json       the commit's listing
 *                               refs/REVISION           a commit id
 *     CACHE/.locks/models--OWNER--NAME/HASH.lock        held with flock while a blob is written */
#ifndef CLI_CACHE_H
#define CLI_CACHE_H

#include "hub.h"

/* Declare it SCOPED(cached_repository) and zeroed. */
typedef struct {
    hub_repository hub;
    char *folder, *locks;
    bool recheck; /* Hash the files that are there already. Otherwise their size is enough. */
} cached_repository;

/* Sets the two paths, for the name in repository->hub. Creates nothing. */
ramet_status cache_open(cached_repository *repository, ramet_error *err);
void release_cached_repository(const cached_repository *repository);

/* Where a file of the commit is, or will be. You free it. */
char *cache_path(const cached_repository *repository, const char *path);

/* Sets repository->hub.listing, if the cache has the commit's. */
bool cache_read_listing(cached_repository *repository);

/* Makes sure that a file of the listing is in the snapshot. */
ramet_status cache_fetch(cached_repository *repository, const char *path, ramet_error *err);

/* Each records what the hub said. The revision comes last of all: until then a name leads to its earlier snapshot. */
ramet_status cache_write_listing(const cached_repository *repository, ramet_error *err);
ramet_status cache_write_revision(const cached_repository *repository, ramet_error *err);

#endif
