/* What a model was opened with to guess its tokens. It is part of the model, and as immutable. */
#ifndef RMT_ENGINE_SPECULATION_DRAFT_H
#define RMT_ENGINE_SPECULATION_DRAFT_H

#include "engine/backends/backend.h"

/* Zeroed, there is none. */
typedef struct {
    const struct rmt_proposer *proposer;
    ramet_model *model; /* At most one of these two. */
    struct rmt_head *head;
} rmt_draft;

/* Opens the weights of a model whose backend and tokenizer are set, and with them the draft that the options name. */
ramet_status rmt_open_with_draft(ramet_model *model, rmt_package *package, const ramet_model_options *options,
                                 ramet_error *err);
void rmt_draft_close(rmt_draft *draft);

#endif
