/* The inputs of an embedding call, as the ids that the encoder takes. */
#ifndef RMT_ENGINE_EMBED_INPUTS_H
#define RMT_ENGINE_EMBED_INPUTS_H

#include "engine/model.h"
#include "ramet/embed.h"

typedef struct {
    size_t begin, count; /* Among all ids. It has at least one. */
    size_t prompt_count; /* Those up to the end of the prompt; fewer than `count`. */
} rmt_embed_item;

/* Zeroed, it is empty. */
typedef struct {
    rmt_tokens ids;
    RMT_VECTOR(rmt_embed_item) items;
    rmt_bytes text; /* Scratch. */
} rmt_embed_inputs;

/* Free `all` also after a failure. */
ramet_status rmt_embed_inputs_read(rmt_embed_inputs *all, const ramet_model *model, const ramet_embed_input *inputs,
                                   size_t count, const ramet_embed_options *options, ramet_error *err);
void rmt_embed_inputs_free(rmt_embed_inputs *all);

#endif
