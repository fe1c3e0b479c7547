/* How a byte-level tokenizer splits its text, which a GGUF file gives only by a name: tokenizer.ggml.pre. */
#ifndef RMT_TEXT_TOKENIZER_GGUF_STYLES_H
#define RMT_TEXT_TOKENIZER_GGUF_STYLES_H

#include "formats/gguf/header.h"

typedef struct {
    const char *names[6];
    const char *pattern; /* Of a word. NULL for ByteLevel's own. */
    bool single_digits, composes, ignore_merges;
    bool adds_bos; /* Unless the file says. */
} rmt_gguf_style;

/* NULL for a name that is not known. */
const rmt_gguf_style *rmt_gguf_style_named(rmt_gguf_text name);

#endif
