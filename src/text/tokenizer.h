/* Text to ids and back, by a Hugging Face tokenizer.json or a GGUF file's own tokenizer. Threads may share one. */
#ifndef RMT_TEXT_TOKENIZER_H
#define RMT_TEXT_TOKENIZER_H

#include "base/error.h"
#include "base/memory.h"
#include "formats/gguf/header.h"
#include "ramet/text.h"

enum { RMT_TOKENIZER_MAX_TEXT = 64 << 20 }; /* Bytes in one request to encode. */

typedef struct rmt_tokenizer rmt_tokenizer;
typedef RMT_VECTOR(ramet_token) rmt_tokens;

/* [begin, end), in bytes or in tokens. */
typedef struct {
    size_t begin, end;
} rmt_span;

ramet_status rmt_tokenizer_load(const char *path, rmt_tokenizer **out, ramet_error *err);
ramet_status rmt_tokenizer_from_gguf(const rmt_gguf *gguf, rmt_tokenizer **out, ramet_error *err);
void rmt_tokenizer_free(rmt_tokenizer *tokenizer); /* Accepts NULL. */

/* One more than the largest id. */
size_t rmt_tokenizer_size(const rmt_tokenizer *tokenizer);

/* The id of the token that tokenizer.json spells so, or -1. */
ramet_token rmt_tokenizer_find(const rmt_tokenizer *tokenizer, const char *spelling);

/* The reverse. It ends in no NUL, and is NULL if there is no such id. */
const char *rmt_tokenizer_spelling(const rmt_tokenizer *tokenizer, ramet_token id, size_t *size);

/* How many ids `add_special` puts after a text. */
size_t rmt_tokenizer_closing_count(const rmt_tokenizer *tokenizer);

/* Whether the id is an added token that is marked "special". */
bool rmt_tokenizer_is_control(const rmt_tokenizer *tokenizer, ramet_token id);

/* How to make and end an index of the vocabulary that only some uses need, such as a grammar's trie of tokens. */
typedef struct {
    ramet_status (*build)(const rmt_tokenizer *tokenizer, void **index, ramet_error *err);
    void (*free)(void *index);
} rmt_token_indexer;

/* The tokenizer's one index, which ends with it. The first call builds it, and other threads wait for that. A failure
 * is not remembered. */
ramet_status rmt_tokenizer_index(const rmt_tokenizer *tokenizer, const rmt_token_indexer *indexer, const void **index,
                                 ramet_error *err);

/* A hash of what each id stands for, whatever the file's layout. Session files store it, so it must never change. */
uint64_t rmt_tokenizer_fingerprint(const rmt_tokenizer *tokenizer);

typedef struct {
    const char *text;
    size_t size;
    bool add_special; /* Apply the post-processor, which may add BOS and EOS. */
    bool continues;   /* The text follows earlier text, so no space is put before it. */
    /* Sorted, disjoint ranges of the text. A control token (an added token marked "special") is not recognised where
     * it would overlap one. */
    const rmt_span *literal;
    size_t literal_count;
    /* Sorted byte offsets into the text, each replaced by the number of new ids that start before it. BOS is
     * before every mark, and EOS before none. They are left as they were if the call fails. */
    size_t *marks;
    size_t mark_count;
} rmt_encode_request;

/* Appends to `ids`, which keeps its count if this fails. Invalid UTF-8 is RAMET_ERR_FORMAT. */
ramet_status rmt_tokenizer_encode(const rmt_tokenizer *tokenizer, const rmt_encode_request *request, rmt_tokens *ids,
                                  ramet_error *err);

/* Turns ids into text one at a time. It gives whole UTF-8 characters only, with U+FFFD for bytes that are none, and
 * nothing for an id that the tokenizer lacks. This is also how a whole list is decoded, so the two cannot differ. */
typedef struct rmt_decoder rmt_decoder;

/* With `continues`, the ids follow earlier text, so the first one keeps its leading space. NULL without memory. */
rmt_decoder *rmt_decoder_create(const rmt_tokenizer *tokenizer, bool skip_control, bool continues);
void rmt_decoder_free(rmt_decoder *decoder); /* Accepts NULL. */

/* Both append to `text`, which then ends in a NUL. Finishing writes what was still held back. A pattern of the file
 * that backtracks too much is RAMET_ERR_LIMIT. After a failure the decoder can only be freed. */
ramet_status rmt_decoder_push(rmt_decoder *decoder, ramet_token id, rmt_bytes *text, ramet_error *err);
ramet_status rmt_decoder_finish(rmt_decoder *decoder, rmt_bytes *text, ramet_error *err);

/* Appends the bytes that a token stands for in the middle of a text, which need not be whole characters. The decoder
 * must not be in use for a stream. It fails as rmt_decoder_push does. */
ramet_status rmt_decoder_token_bytes(rmt_decoder *decoder, ramet_token id, rmt_bytes *bytes, ramet_error *err);

/* Whether the first token of a text loses the leading space that those bytes have. */
bool rmt_tokenizer_strips_space(const rmt_tokenizer *tokenizer);

#endif
