/* The file's decoders, as a chain of steps that each token's spelling passes through. */
#ifndef RMT_TEXT_TOKENIZER_DECODING_H
#define RMT_TEXT_TOKENIZER_DECODING_H

#include "text/tokenizer/settings.h"

enum { RMT_DECODING_MAX_STEPS = 16 };

typedef enum {
    RMT_DECODE_JOIN,        /* With spaces, which is what a file without a decoder gets. */
    RMT_DECODE_WORD_PREFIX, /* The same, but a token with the prefix joins without one. */
    RMT_DECODE_BYTE_LEVEL,
    RMT_DECODE_BYTE_FALLBACK,
    RMT_DECODE_REPLACE,
    RMT_DECODE_METASPACE,
    RMT_DECODE_WORD_SUFFIX,
    RMT_DECODE_STRIP,
} rmt_decode_kind;

typedef struct {
    rmt_decode_kind kind;
    rmt_regex *pattern;       /* What replace, Metaspace and the word suffix look for. */
    rmt_slice text;           /* What they write in its place, the prefix, or the character to strip. */
    size_t leading, trailing; /* How many to strip. */
    bool fused;               /* Earlier steps have made one token of the whole text, which arrives in parts. */
} rmt_decode_step;

/* Zeroed, it can be freed. */
typedef struct {
    rmt_decode_step steps[RMT_DECODING_MAX_STEPS];
    size_t count;
    rmt_arena texts;
} rmt_decoding;

ramet_status rmt_decoding_read(rmt_decoding *decoding, const json_object *root, ramet_error *err);
void rmt_decoding_free(rmt_decoding *decoding);

#endif
