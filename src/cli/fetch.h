/* From a MODEL on the command line to files on disk: which files of a repository are needed, and when to ask the hub.
 */
#ifndef CLI_FETCH_H
#define CLI_FETCH_H

#include "common.h"

typedef enum {
    FETCH_TOKENIZER, /* Configs, tokenizer and template; no weights. */
    FETCH_WEIGHTS,   /* Those, and safetensors if there are any, else ONNX. */
    FETCH_ONNX,      /* Those, and ONNX. */
} fetch_need;

/* Gives the path to open for `model`, which you free. A name's files are downloaded if the cache lacks them. */
ramet_status fetch_missing(const char *model, fetch_need need, char **path, ramet_error *err);

/* The same for the revision that the hub has now, and with every file checked against its hash. */
ramet_status fetch_latest(const char *model, fetch_need need, char **path, ramet_error *err);

#endif
