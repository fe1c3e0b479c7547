/* The tensors of a safetensors checkpoint, in one file or in shards, left in place. */
#ifndef RMT_FORMATS_SAFETENSORS_H
#define RMT_FORMATS_SAFETENSORS_H

#include "formats/tensors.h"

/* Zeroed, it is empty. */
typedef struct {
    rmt_tensors access;
    const char *path;
    const char *shaped_by;                     /* For messages: what decides the shapes that are asked for. */
    RMT_VECTOR(struct rmt_safetensor) tensors; /* Sorted by name. */
    rmt_arena arena;
    size_t header_bytes;
} rmt_safetensors;

/* Maps the package's files, and checks that every tensor lies within its own. Close it even if this fails. */
ramet_status rmt_safetensors_open(rmt_package *package, rmt_safetensors *out, ramet_error *err);
void rmt_safetensors_close(rmt_safetensors *checkpoint);

const char *rmt_safetensors_name(const rmt_safetensors *checkpoint, size_t index);

/* A vector of `count` I64 values, each from 0 to INT32_MAX. */
ramet_status rmt_safetensors_integers(const rmt_safetensors *checkpoint, const char *name, size_t count, int32_t *out,
                                      ramet_error *err);

#endif
