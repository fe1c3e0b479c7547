/* What the engine needs of the public text types: a model's tokenizer with its template, and rendered conversations. */
#ifndef RMT_TEXT_CHAT_H
#define RMT_TEXT_CHAT_H

#include "text/messages.h"
#include "text/template.h"
#include "text/tokenizer.h"

/* Reads the tokenizer, the special tokens and the chat template from a model's folder, or from a GGUF file. */
ramet_status rmt_chat_load(const char *source, ramet_tokenizer **out, ramet_error *err);

const rmt_tokenizer *rmt_chat_tokenizer(const ramet_tokenizer *tokenizer);
const rmt_template *rmt_chat_template(const ramet_tokenizer *tokenizer);

/* The eos_token of tokenizer_config.json, or -1. */
ramet_token rmt_chat_end_token(const ramet_tokenizer *tokenizer);

/* Renders and encodes a conversation under RAMET_TEXT_* flags, appending to the empty `ids`. `spans` has a place for
 * each message, and gets the tokens that came from it. Ends never decrease: a message that left no text gets an empty
 * span where the one before it ended. */
ramet_status rmt_chat_render(const ramet_tokenizer *tokenizer, const ramet_messages *messages, uint32_t flags,
                             rmt_tokens *ids, rmt_span *spans, ramet_error *err);

#endif
