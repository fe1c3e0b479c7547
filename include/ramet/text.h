/* Text on its way to and from a model: tokenizers, conversations and chat templates. */
#ifndef RAMET_TEXT_H
#define RAMET_TEXT_H

#include "ramet/status.h"

#include <stddef.h>
#include <stdint.h>

typedef int32_t ramet_token;

/* ---- Conversations ---- */

/* A list of chat messages, with any tools and variables for the template. Threads may read one together. */
typedef struct ramet_messages ramet_messages;

/* Makes an empty conversation, which you free. */
RAMET_API ramet_status ramet_messages_create(ramet_messages **out, ramet_error *err);

/* Reads a JSON array of message objects, or an object that holds one as "messages". The other keys of such an object
 * ("tools", "enable_thinking", ...) become variables of the template. */
RAMET_API ramet_status ramet_messages_parse(const char *json, size_t size, ramet_messages **out, ramet_error *err);
RAMET_API void ramet_messages_free(ramet_messages *messages); /* Accepts NULL. */

/* Adds {"role": role, "content": content} at the end. Copies both. */
RAMET_API ramet_status ramet_messages_add(ramet_messages *messages, const char *role, const char *content,
                                          ramet_error *err);

/* Keeps the first `count` messages, or all if there are no more than that. */
RAMET_API void ramet_messages_truncate(ramet_messages *messages, size_t count);
RAMET_API size_t ramet_messages_count(const ramet_messages *messages);

/* Borrowed until the conversation changes. NULL past the end, or where the field is not a string. */
RAMET_API const char *ramet_messages_role(const ramet_messages *messages, size_t index);
RAMET_API const char *ramet_messages_content(const ramet_messages *messages, size_t index);

/* The messages as a JSON array. Give *json to ramet_free. */
RAMET_API ramet_status ramet_messages_json(const ramet_messages *messages, char **json, ramet_error *err);

/* ---- Tokenizers ---- */

/* A model's vocabulary with its chat template. Immutable, so threads may share it. */
typedef struct ramet_tokenizer ramet_tokenizer;

/* Flags for the calls below. With none, each does what its namesake in `transformers` does, except that a control
 * token spelled inside a message stays text. */
enum {
    RAMET_TEXT_NO_SPECIAL = 1 << 0,           /* Encode: add no BOS or EOS. Decode: leave control tokens out. */
    RAMET_TEXT_LITERAL = 1 << 1,              /* Encode: text that spells a control token stays text. */
    RAMET_TEXT_ALLOW_CONTROL = 1 << 2,        /* Render: messages may spell control tokens. */
    RAMET_TEXT_NO_GENERATION_PROMPT = 1 << 3, /* Render: do not open the assistant's turn. */
    RAMET_TEXT_CONTINUE = 1 << 4,             /* Render: leave the last message open, for the model to go on. */
};

/* Opens a model's tokenizer without its weights. `model` is as for ramet_model_open. */
RAMET_API ramet_status ramet_tokenizer_open(const char *model, ramet_tokenizer **out, ramet_error *err);
RAMET_API void ramet_tokenizer_close(ramet_tokenizer *tokenizer); /* Accepts NULL. */

/* One more than the largest token id. */
RAMET_API size_t ramet_tokenizer_size(const ramet_tokenizer *tokenizer);

/* The chat template's source, borrowed; NULL for a model that has none. It is empty if the model's cannot be read, and
 * rendering then says why. */
RAMET_API const char *ramet_tokenizer_template(const ramet_tokenizer *tokenizer);

/* Text to ids. Give *ids to ramet_free. Invalid UTF-8 is RAMET_ERR_FORMAT. */
RAMET_API ramet_status ramet_tokenizer_encode(const ramet_tokenizer *tokenizer, const char *text, size_t size,
                                              uint32_t flags, ramet_token **ids, size_t *count, ramet_error *err);

/* Ids to text, in which bytes that are not UTF-8 become U+FFFD. Give *text to ramet_free. It ends in a NUL that *size
 * does not count; `size` may be NULL. */
RAMET_API ramet_status ramet_tokenizer_decode(const ramet_tokenizer *tokenizer, const ramet_token *ids, size_t count,
                                              uint32_t flags, char **text, size_t *size, ramet_error *err);

/* The bytes that one token adds in the middle of a text, which need not be whole characters; none for an id that the
 * tokenizer lacks. Give *bytes to ramet_free. A NUL follows them, which *size does not count. */
RAMET_API ramet_status ramet_tokenizer_piece(const ramet_tokenizer *tokenizer, ramet_token id, char **bytes,
                                             size_t *size, ramet_error *err);

/* A conversation through the chat template, as text and as ids. Give both to ramet_free. `text` and `size` may be
 * NULL, and so may `ids` and `count`. */
RAMET_API ramet_status ramet_tokenizer_render(const ramet_tokenizer *tokenizer, const ramet_messages *messages,
                                              uint32_t flags, char **text, size_t *size, ramet_token **ids,
                                              size_t *count, ramet_error *err);

#endif
