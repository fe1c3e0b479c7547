/* One turn's answer as it grows: its text, where it stops, what may be streamed, and the result at the end. */
#ifndef RMT_ENGINE_REPLY_H
#define RMT_ENGINE_REPLY_H

#include "engine/model.h"
#include "engine/sampler.h"
#include "text/stop.h"

typedef struct {
    const ramet_model *model;
    const ramet_generate_options *options; /* Resolved. */
    uint32_t choice;
    size_t most_tokens;
    const char *finish_reason; /* NULL while it goes on. */

    rmt_decoder *decoder;
    rmt_stop_scanner *stops;
    rmt_tokens tokens;
    rmt_bytes text;
    size_t settled; /* How much of the text is certain, and has been streamed. */
    RMT_VECTOR(float) logprobs;
    RMT_VECTOR(ramet_token_value) top_logprobs;
    double started, first_token, last_token;
} rmt_reply;

/* The caller has set the first four fields and zeroed the rest, and frees the reply even if this fails. */
ramet_status rmt_reply_open(rmt_reply *reply, bool continues_text, ramet_error *err);
void rmt_reply_free(rmt_reply *reply);

/* Draws the token that follows `history`, and adds it to `tokens`. */
ramet_status rmt_reply_draw(rmt_reply *reply, const ramet_token *history, size_t length, const float *logits,
                            rmt_sampler *sampler, ramet_error *err);

/* Turns that token into text, decides whether the reply ends with it, and tells the caller's callback. */
ramet_status rmt_reply_deliver(rmt_reply *reply, ramet_error *err);

/* Ends the reply where it is. Text that was held back goes into the result, though no event had it. */
ramet_status rmt_reply_cancel(rmt_reply *reply, ramet_error *err);

/* Moves the reply's contents into a result. NULL without memory. */
ramet_result *rmt_reply_result(rmt_reply *reply, size_t prompt_tokens, size_t cached_tokens);

#endif
