/* Reading from a folder that we do not trust. Neither a name in one of its files nor a symbolic link may lead out of
 * it.
 *
 * Links in the folder's own path are the user's, and are followed. A snapshot in the Hugging Face cache is all links,
 * so the blobs of its repository and of its cache count as inside it. */
#ifndef RMT_BASE_INSIDE_H
#define RMT_BASE_INSIDE_H

#include "base/file.h"

/* Whether a name stays inside the folder that it is joined to, by its spelling alone. */
bool rmt_name_stays_inside(const char *name);

/* Fails unless `path` exists and, with all links resolved, lies inside `folder`. */
ramet_status rmt_path_check_inside(const char *folder, const char *path, ramet_error *err);

/* Maps the folder's file of this name, after both checks. If it is not `required`, a missing file gives RAMET_OK and
 * leaves *file closed; a link to nowhere is still an error. */
ramet_status rmt_file_map_inside(const char *folder, const char *name, bool required, rmt_file *file, ramet_error *err);

#endif
