/* The text of tokenizer.json, read in one pass. The vocabulary and the merges are nearly all of it, and go straight to
 * compact tables. Only what is left becomes a tree. */
#ifndef RMT_TEXT_TOKENIZER_SOURCE_H
#define RMT_TEXT_TOKENIZER_SOURCE_H

#include "text/tokenizer/vocabulary.h"

enum { RMT_TOKENIZER_MAX_FILE = 256 << 20, RMT_MAX_MERGES = 1 << 23 };

/* Zeroed, it is empty. */
typedef struct {
    json_object *settings; /* The whole file, but with model.vocab and model.merges empty. */
    /* The two halves of each merge, end to end. They stay text because the vocabulary may come after them. */
    rmt_bytes merge_text;
    RMT_VECTOR(uint32_t) merge_ends;
    RMT_VECTOR(double) scores; /* None, or one for each of the model's tokens, in the order that they came. */
} rmt_tokenizer_source;

/* Both append the model's tokens to `vocabulary`. Free the source also when they fail. */
ramet_status rmt_tokenizer_source_read(const char *text, size_t size, rmt_tokenizer_source *source,
                                       rmt_vocabulary *vocabulary, ramet_error *err);
ramet_status rmt_tokenizer_source_read_gguf(const rmt_gguf *gguf, rmt_tokenizer_source *source,
                                            rmt_vocabulary *vocabulary, ramet_error *err);
void rmt_tokenizer_source_free(rmt_tokenizer_source *source);

/* Adds a merge that is written as its halves with a space between them. */
ramet_status rmt_tokenizer_source_add_merge(rmt_tokenizer_source *source, rmt_slice text, ramet_error *err);

#endif
