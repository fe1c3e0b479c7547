#include "engine/conversation.h"

#include <stdatomic.h>
#include <string.h>

/* Counted bytes, which for a list of spans also own the messages that those describe. */
typedef struct rmt_shared {
    atomic_size_t references;
    ramet_messages *messages;
    size_t capacity;
    uint64_t data[];
} shared;

static shared *shared_copy(const void *data, size_t size, size_t capacity) {
    size_t bytes = 0;
    shared *copy = rmt_add(sizeof *copy, capacity, &bytes) ? rmt_malloc(bytes, 1) : NULL;
    if (!copy) return NULL;
    atomic_init(&copy->references, 1);
    copy->messages = NULL;
    copy->capacity = capacity;
    if (size) memcpy(copy->data, data, size);
    return copy;
}

static void replace(shared **part, shared *replacement) {
    if (*part && --(*part)->references == 0) {
        ramet_messages_free((*part)->messages);
        rmt_free(*part);
    }
    *part = replacement;
}

rmt_conversation rmt_conversation_share(const rmt_conversation *conversation) {
    shared *parts[] = {conversation->shared_tokens, conversation->shared_messages, conversation->shared_metadata};
    for (size_t i = 0; i < RMT_COUNT(parts); i++)
        if (parts[i]) parts[i]->references++;
    return *conversation;
}

void rmt_conversation_free(rmt_conversation *conversation) {
    replace(&conversation->shared_tokens, NULL);
    replace(&conversation->shared_messages, NULL);
    replace(&conversation->shared_metadata, NULL);
    *conversation = (rmt_conversation){0};
}

void rmt_conversation_cut(rmt_conversation *conversation, const rmt_position *position) {
    size_t length = conversation->length = rmt_position_tokens(position), *count = &conversation->message_count;
    while (*count && (!length || conversation->spans[*count - 1].end > length)) --*count;
    if (!length) {
        replace(&conversation->shared_tokens, NULL);
        conversation->tokens = NULL;
    }
}

bool rmt_conversation_append(rmt_conversation *conversation, const ramet_token *ids, size_t count) {
    if (!count) return true;
    shared *tokens = conversation->shared_tokens;
    size_t used = conversation->length * sizeof *ids, needed = used + count * sizeof *ids;
    if (!tokens || tokens->references > 1 || tokens->capacity < needed) {
        if (!(tokens = shared_copy(conversation->tokens, used, needed + needed / 4 + 256))) return false;
        replace(&conversation->shared_tokens, tokens);
        conversation->tokens = (const ramet_token *)tokens->data;
    }
    memcpy((char *)tokens->data + used, ids, needed - used);
    conversation->length += count;
    return true;
}

bool rmt_conversation_set_metadata(rmt_conversation *conversation, const void *data, size_t size) {
    shared *copy = shared_copy(data, size, size);
    if (!copy) return false;
    replace(&conversation->shared_metadata, copy);
    conversation->metadata = copy->data;
    conversation->metadata_size = size;
    return true;
}

bool rmt_conversation_set_messages(rmt_conversation *conversation, ramet_messages *messages, const rmt_span *spans) {
    size_t count = ramet_messages_count(messages);
    shared *copy = shared_copy(spans, count * sizeof *spans, count * sizeof *spans);
    if (!copy) {
        ramet_messages_free(messages);
        return false;
    }
    replace(&conversation->shared_messages, copy);
    conversation->messages = copy->messages = messages;
    conversation->spans = (const rmt_span *)copy->data;
    conversation->message_count = count;
    return true;
}

ramet_status rmt_conversation_messages(const rmt_conversation *conversation, ramet_messages **out, ramet_error *err) {
    if (!conversation->message_count) return ramet_messages_create(out, err);
    return rmt_messages_copy(conversation->messages, conversation->message_count, out, err);
}
