/* Added tokens, which are cut out of the text whole before the model sees it. */
#ifndef RMT_TEXT_TOKENIZER_ADDED_H
#define RMT_TEXT_TOKENIZER_ADDED_H

#include "text/automaton.h"
#include "text/tokenizer/pipeline.h"
#include "text/tokenizer/vocabulary.h"

/* A token is looked for in the text as it was given, or in what the normaliser makes of it. */
typedef enum { RMT_ADDED_RAW, RMT_ADDED_NORMALIZED, RMT_ADDED_STAGES } rmt_added_stage;

typedef struct {
    ramet_token id;
    bool control, lstrip, rstrip, single_word;
} rmt_added_token;

/* Zeroed, it can be freed. */
typedef struct {
    RMT_VECTOR(rmt_added_token) tokens;
    rmt_automaton spellings[RMT_ADDED_STAGES]; /* Backwards. Their values are positions in `tokens`. */
    rmt_regex *word_character;                 /* Only if a token is single_word. */
} rmt_added;

/* Reads "added_tokens". It indexes the vocabulary, which until now held the model's tokens alone, and adds them. */
ramet_status rmt_added_read(rmt_added *added, const json_object *root, const rmt_pipeline *normalizer,
                            rmt_vocabulary *vocabulary, ramet_error *err);
void rmt_added_free(rmt_added *added);

typedef struct {
    uint32_t begin, end; /* With any spaces that the token strips. */
    const rmt_added_token *token;
} rmt_added_match;
typedef RMT_VECTOR(rmt_added_match) rmt_added_matches;

/* Replaces `matches` with the tokens in a piece, from the left and each the longest there. Linear in the piece. */
ramet_status rmt_added_find(const rmt_added *added, rmt_added_stage stage, rmt_piece piece,
                            const rmt_encode_request *request, rmt_regex_scratch *regex_scratch,
                            rmt_added_matches *matches, ramet_error *err);

#endif
