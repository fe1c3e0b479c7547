/* The half of a generating turn that runs on its caller's thread: the answer's parts, where it stops, what may be
 * streamed, and the result at the end. */
#ifndef RMT_ENGINE_REPLY_H
#define RMT_ENGINE_REPLY_H

#include "engine/drawing.h"
#include "text/parts/answer.h"

typedef struct {
    const ramet_model *model;
    const ramet_generate_options *options; /* Resolved. */
    uint32_t choice;
    double started;

    const ramet_grammar *grammar; /* That the tokens must follow, or NULL. */
    const char *finish_reason;    /* NULL while it goes on. */
    ramet_grammar *own_grammar;   /* The same, if it was composed for this turn. */
    rmt_answer answer;
    rmt_tokens tokens;
    RMT_VECTOR(float) logprobs;
    RMT_VECTOR(ramet_token_value) top_logprobs;
    double first_token, last_token;
} rmt_reply;

/* The caller has set the first four fields and zeroed the rest, and frees the reply even if this fails. `messages` is
 * NULL unless the turn is a chat, and `prompt` is then what they were rendered to. */
ramet_status rmt_reply_open(rmt_reply *reply, const ramet_messages *messages, const rmt_conversation *prompt,
                            ramet_error *err);
void rmt_reply_free(rmt_reply *reply);

/* Turns a token into text, decides whether the reply ends with it, and tells the caller's callback. */
ramet_status rmt_reply_deliver(rmt_reply *reply, const rmt_drawn *drawn, ramet_error *err);

/* Ends the reply where it is. Text that was held back goes into the result, though no event had it. */
ramet_status rmt_reply_cancel(rmt_reply *reply, ramet_error *err);

/* Adds a reply that has ended to a conversation, as the assistant's message; or to its last message, if the turn
 * continued that. */
ramet_status rmt_reply_record(const rmt_reply *reply, ramet_messages *messages, ramet_error *err);

/* Moves the reply's contents into a result, which says nothing of the prompt yet. NULL without memory. */
ramet_result *rmt_reply_result(rmt_reply *reply);

#endif
