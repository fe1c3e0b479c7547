/* Files and folders. Every failure names the path. */
#ifndef RMT_BASE_FILE_H
#define RMT_BASE_FILE_H

#include "base/error.h"
#include "base/memory.h"

#include <stdint.h>
#include <time.h>

/* Writes "PATH: CAUSE" for an errno, and gives the status that fits it. */
ramet_status rmt_fail_errno(ramet_error *err, const char *path, int code);

typedef enum { RMT_PATH_MISSING, RMT_PATH_FILE, RMT_PATH_FOLDER } rmt_path_kind;
rmt_path_kind rmt_path_kind_of(const char *path); /* Follows links. */
bool rmt_path_ends_with(const char *path, const char *suffix);

/* Both return a string to free, or NULL without memory. Links stay unresolved: a cached model is a folder of links. */
char *rmt_path_join(const char *folder, const char *name);
char *rmt_path_folder(const char *path);

/* A folder, as an environment variable and what follows it. */
typedef struct {
    const char *variable, *below;
} rmt_place;

/* The first place whose variable is set and not empty, or false. *path is then to free, or NULL without memory. */
bool rmt_place_choose(const rmt_place *places, size_t count, char **path);

/* Waits until a file or folder is on the disk, where its file system can tell. */
void rmt_path_sync(const char *path);

ramet_status rmt_folder_create(const char *folder, ramet_error *err); /* With its parents, unless it is there. */

/* The names in `folder` that end in `suffix`, sorted, in the arena. */
ramet_status rmt_folder_list(const char *folder, const char *suffix, rmt_arena *arena, const char ***names,
                             size_t *count, ramet_error *err);

/* Which file it is, and when it last changed. A program can set `modified` back, but not `changed`. */
typedef struct {
    uint64_t device, inode, size;
    struct timespec modified, changed;
} rmt_file_stamp;

/* A whole file, mapped read-only. Zeroed, it is closed. */
typedef struct {
    char *path;
    const uint8_t *data; /* Not NULL, even for an empty file. */
    size_t size;
    rmt_file_stamp stamp;
} rmt_file;

/* RAMET_ERR_NOT_FOUND if there is no such file. Refuses a Git LFS pointer, which no reader of ours wants. */
ramet_status rmt_file_map(const char *path, rmt_file *file, ramet_error *err);
void rmt_file_close(rmt_file *file);

/* The same for an open file, into a zeroed *file. Close that even if this fails. */
ramet_status rmt_file_map_descriptor(int descriptor, const char *path, rmt_file *file, ramet_error *err);

/* The file's text, which ends in no NUL, without a byte-order mark. */
const char *rmt_file_text(const rmt_file *file, size_t *size);

/* Takes the pages of a mapped file out of this process's memory. They come back if they are read again. */
void rmt_file_release(const rmt_file *file);

/* Asks that what is yet to be read of the file be read and mapped as huge pages. It is only advice. */
void rmt_file_prefer_huge_pages(const rmt_file *file);

/* Two changes in quick succession can leave one stamp. Once this returns, any further change leaves a new one. */
void rmt_files_settle(const rmt_file *files, size_t count);
bool rmt_file_is_unchanged(const rmt_file *file); /* Whether its path still has the stamp that it was mapped with. */

#endif
