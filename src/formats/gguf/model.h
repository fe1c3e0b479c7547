/* A GGUF model: the metadata of its first file, and the tensors of all its files, under llama.cpp's names. */
#ifndef RMT_FORMATS_GGUF_MODEL_H
#define RMT_FORMATS_GGUF_MODEL_H

#include "formats/gguf/header.h"
#include "formats/package.h"

typedef struct {
    rmt_gguf_tensor entry;
    const char *path;
    rmt_stored stored; /* All its axes but the innermost are rows. They lie within the file. */
    bool is_used;
} rmt_gguf_weights;

/* Zeroed, it is empty. */
typedef struct {
    rmt_gguf metadata;
    RMT_VECTOR(rmt_gguf_weights) tensors; /* Sorted by name. */
} rmt_gguf_model;

/* Maps the package's file, and the other parts if it is split. Close *out even if this fails. */
ramet_status rmt_gguf_model_open(rmt_package *package, rmt_gguf_model *out, ramet_error *err);
void rmt_gguf_model_close(rmt_gguf_model *model);

/* NULL if there is no such tensor. */
rmt_gguf_weights *rmt_gguf_model_find(const rmt_gguf_model *model, const char *name);

/* What llama.cpp calls a family, and what its converter does to one. */
typedef struct {
    const char *name, *model_type;
    bool pairs_rotary_rows; /* It reorders the rows of Q and K, so that neighbours turn together. */
    const char *implied;    /* Settings that it takes for granted, as a JSON object; or NULL. */
} rmt_gguf_architecture;

ramet_status rmt_gguf_architecture_of(const rmt_gguf *metadata, const rmt_gguf_architecture **out, ramet_error *err);

#endif
