/* What a session really is: tokens, the messages that they came from, and the caller's metadata.
 *
 * Each part is reference-counted and copied only when one of its sharers changes it, so a fork or a snapshot takes no
 * memory of its own. Different conversations may be used on different threads, whatever they share. */
#ifndef RMT_ENGINE_CONVERSATION_H
#define RMT_ENGINE_CONVERSATION_H

#include "engine/position.h"
#include "text/chat.h"

/* Zeroed, it is empty. */
typedef struct {
    const ramet_token *tokens; /* Not NULL unless `length` is 0. */
    size_t length;
    const ramet_messages *messages; /* Only the first `message_count` belong to it. */
    const rmt_span *spans;          /* The tokens of each message. */
    size_t message_count;
    const void *metadata;
    size_t metadata_size;

    struct rmt_shared *shared_tokens, *shared_messages, *shared_metadata;
} rmt_conversation;

rmt_conversation rmt_conversation_share(const rmt_conversation *conversation);
void rmt_conversation_free(rmt_conversation *conversation);

static inline void rmt_conversation_swap(rmt_conversation *a, rmt_conversation *b) {
    rmt_conversation was_a = *a;
    *a = *b;
    *b = was_a;
}

/* Drops the tokens from a position on, and each message that had any of them. */
void rmt_conversation_cut(rmt_conversation *conversation, const rmt_position *position);

/* Without memory these give false, and leave the conversation as it was. */
bool rmt_conversation_append(rmt_conversation *conversation, const ramet_token *ids, size_t count);
bool rmt_conversation_set_metadata(rmt_conversation *conversation, const void *data, size_t size);
/* Takes `messages`, also when it fails, and copies their spans. */
bool rmt_conversation_set_messages(rmt_conversation *conversation, ramet_messages *messages, const rmt_span *spans);

/* A copy of its messages, which the caller frees. */
ramet_status rmt_conversation_messages(const rmt_conversation *conversation, ramet_messages **out, ramet_error *err);

#endif
