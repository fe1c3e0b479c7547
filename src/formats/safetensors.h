/* The tensors of a safetensors checkpoint, in one file or in shards, left in place. */
#ifndef RMT_FORMATS_SAFETENSORS_H
#define RMT_FORMATS_SAFETENSORS_H

#include "formats/package.h"

/* Zeroed, it is empty. */
typedef struct {
    const char *path;
    RMT_VECTOR(struct rmt_safetensor) tensors; /* Sorted by name. */
    rmt_arena arena;
    size_t header_bytes;
} rmt_safetensors;

/* Maps the package's files, and checks that every tensor lies within its own. Close it even if this fails. */
ramet_status rmt_safetensors_open(rmt_package *package, rmt_safetensors *out, ramet_error *err);
void rmt_safetensors_close(rmt_safetensors *checkpoint);

bool rmt_safetensors_has(const rmt_safetensors *checkpoint, const char *name);

/* A float tensor that must have the shape [rows, depth], or [depth] if `rows` is 0. It lives as long as the package. */
ramet_status rmt_safetensors_get(const rmt_safetensors *checkpoint, const char *name, size_t rows, size_t depth,
                                 rmt_stored *out, ramet_error *err);

#endif
