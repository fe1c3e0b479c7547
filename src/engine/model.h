/* A loaded model. Nothing in it changes after it is open, but for its count of references. */
#ifndef RMT_ENGINE_MODEL_H
#define RMT_ENGINE_MODEL_H

#include "engine/backends/backend.h"
#include "engine/speculation/draft.h"
#include "formats/pooling.h"
#include "text/chat.h"

#include <stdatomic.h>

struct ramet_model {
    atomic_size_t references;
    const rmt_backend *backend;
    rmt_weights *weights;
    rmt_backend_facts facts;
    rmt_draft draft;
    const rmt_kernels *kernels;
    size_t threads;
    ramet_tokenizer *tokenizer;
    rmt_pooling pooling; /* Of an encoder. */
    ramet_model_info info;
    rmt_arena arena; /* What `info` points to. */
};

/* Checks that `ids` can follow `before` other tokens: they are in the vocabulary, and all fit the context. */
ramet_status rmt_model_check_tokens(const ramet_model *model, size_t before, const ramet_token *ids, size_t count,
                                    ramet_error *err);

/* Whether ids mean to a tokenizer what they mean to the model. */
bool rmt_model_speaks(const ramet_model *model, const ramet_tokenizer *tokenizer);

bool rmt_model_ends_at(const ramet_model *model, ramet_token token);

/* Fails unless a caller's `capacity` floats hold so many rows of a model's output. */
ramet_status rmt_check_capacity(size_t capacity, size_t rows, size_t width, ramet_error *err);

#endif
