/* The post-processor. For a single text, all that any of them does is put fixed tokens before and after it. */
#ifndef RMT_TEXT_TOKENIZER_FRAME_H
#define RMT_TEXT_TOKENIZER_FRAME_H

#include "text/tokenizer/vocabulary.h"

enum { RMT_FRAME_MAX_TOKENS = 256 };

typedef struct {
    ramet_token ids[RMT_FRAME_MAX_TOKENS];
    size_t count;
    size_t before; /* How many of them come before the text. */
} rmt_frame;

/* Reads into a zeroed frame. Its ids must be in the vocabulary. */
ramet_status rmt_frame_read(rmt_frame *frame, const json_object *root, const rmt_vocabulary *vocabulary,
                            ramet_error *err);

#endif
