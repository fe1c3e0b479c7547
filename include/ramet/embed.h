/* Embeddings: one vector for each text, from an encoder such as a sentence-transformers model.
 *
 * A vector depends on its text and the options alone: not on the other texts of the call, nor on the threads. */
#ifndef RAMET_EMBED_H
#define RAMET_EMBED_H

#include "ramet/model.h"

/* The threads and the memory to run an encoder. Threads may share one, and then take turns. */
typedef struct ramet_embedder ramet_embedder;

typedef struct {
    uint32_t struct_size;
    uint32_t threads; /* 0: as many as the model was opened with. */
    uint64_t chunk;   /* Most tokens in one step, unless one text has more. It changes time and memory only. */
} ramet_embedder_options;
#define RAMET_EMBEDDER_OPTIONS_INIT                                                                                    \
    { sizeof(ramet_embedder_options), 0, 0 }

/* Takes a reference to `model`, which must be an encoder. `options` may be NULL. */
RAMET_API ramet_status ramet_embedder_open(ramet_model *model, const ramet_embedder_options *options,
                                           ramet_embedder **out, ramet_error *err);
RAMET_API void ramet_embedder_close(ramet_embedder *embedder); /* Accepts NULL. */

/* A text, in which a control token's spelling stays text; or, if `text` is NULL, ids, to which nothing is added.
 * These come in arrays, so this struct never grows. */
typedef struct {
    const char *text;
    const ramet_token *ids;
    size_t size; /* In bytes, or in ids. */
} ramet_embed_input;

typedef struct {
    uint32_t struct_size;
    uint32_t dimensions; /* Keep only so many leading features, before normalising. 0: all. */
    int32_t normalize;   /* 1: scale to length 1. 0: do not. -1: as the model does. */
    uint32_t truncate;   /* 1: cut an input that is longer than the model's context. 0: it is RAMET_ERR_CONTEXT. */
    /* "mean", "cls", "max", "lasttoken", "weightedmean" or "mean_sqrt_len_tokens". NULL: the model's. */
    const char *pooling;
    const char *prompt_name;    /* One of the model's prompts, such as "query". NULL: its default, if it has one. */
    const char *prompt;         /* Or your own text to put before each text. */
    ramet_progress_fn progress; /* Called before each step, and may cancel the call. */
    void *progress_user;
} ramet_embed_options;
#define RAMET_EMBED_OPTIONS_INIT                                                                                       \
    { sizeof(ramet_embed_options), 0, -1, 0, NULL, NULL, NULL, NULL, NULL }

/* Writes a vector for each input, one after another, to the `capacity` floats of `vectors`. Each has
 * `dimensions` floats, or else the model's `embedding_width`. *tokens gets how many tokens went through the model; it
 * and `options` may be NULL. All inputs are checked before any is run, and an error names the one at fault. */
RAMET_API ramet_status ramet_embed(ramet_embedder *embedder, const ramet_embed_input *inputs, size_t count,
                                   const ramet_embed_options *options, float *vectors, size_t capacity, size_t *tokens,
                                   ramet_error *err);

#endif
