/* What the parts of a package's reader share. */
#ifndef RMT_FORMATS_READERS_H
#define RMT_FORMATS_READERS_H

#include "formats/package.h"

enum { RMT_MAX_FILES = 1 << 12, RMT_MAX_CHOICES = 256 };

/* Fills in the package's configs, and what they say. */
ramet_status rmt_package_read_configs(rmt_package *package, ramet_error *err);

/* Sets package->config from the metadata. */
ramet_status rmt_read_gguf_config(rmt_package *package, ramet_error *err);

/* The weights file in a folder or below it, as ramet_choice_make chooses. Free *path. */
ramet_status rmt_search_folder(const char *folder, const char *name, rmt_format_kind prefer, char **path,
                               ramet_error *err);

/* The format of a weights file, by its name. Formats that we know and do not read are refused by theirs. */
ramet_status rmt_format_of(const char *path, rmt_format_kind *format, ramet_error *err);

/* Maps the file `name`, which lies beside the package's path, unless it is mapped already. The name may come from an
 * untrusted file. *file is borrowed until the package is closed. */
ramet_status rmt_package_map(rmt_package *package, const char *name, rmt_file *file, ramet_error *err);

/* The last part of the package's path; and that path with another last part, to free, or NULL without memory. */
const char *rmt_package_file_name(const rmt_package *package);
char *rmt_package_path_beside(const rmt_package *package, const char *name);

/* rmt_package_read_graph, for each format. */
ramet_status rmt_read_checkpoint(rmt_package *package, rmt_graph *graph);
ramet_status rmt_read_gguf(rmt_package *package, rmt_graph *graph);
ramet_status rmt_read_onnx(rmt_package *package, rmt_graph *graph);

#endif
