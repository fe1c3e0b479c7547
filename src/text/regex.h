/* Regular expressions over valid UTF-8, in the dialect of Oniguruma, which is the one that tokenizer.json uses. */
#ifndef RMT_TEXT_REGEX_H
#define RMT_TEXT_REGEX_H

#include "base/error.h"

#include <stdbool.h>

enum { RMT_REGEX_MAX_PATTERN = 16 << 10, RMT_REGEX_MAX_OPERATORS = 512, RMT_REGEX_MAX_TEXT = 1 << 30 };

/* Immutable, so threads may share it. */
typedef struct rmt_regex rmt_regex;

/* With `verbatim`, the pattern is plain text to look for. */
ramet_status rmt_regex_compile(const char *pattern, size_t size, bool verbatim, rmt_regex **out, ramet_error *err);
void rmt_regex_free(rmt_regex *regex); /* Accepts NULL. */

/* One thread's memory for searches, with any regex. Searches may nest. They share one allowance for
 * backtracking, to which each walk adds in proportion to its text. */
typedef struct rmt_regex_scratch rmt_regex_scratch;
rmt_regex_scratch *rmt_regex_scratch_create(void);       /* NULL without memory. */
void rmt_regex_scratch_free(rmt_regex_scratch *scratch); /* Accepts NULL. */

/* A walk over the matches in a text. Start it with only `text` and `size` set. */
typedef struct {
    const char *text;
    size_t size;
    bool found;        /* Whether the last step found a match. The walk is over if not. */
    size_t begin, end; /* That match. */
} rmt_regex_search;

/* Moves to the next match, passing over an empty one that touches the last. Backtracking past the allowance is
 * RAMET_ERR_LIMIT. */
ramet_status rmt_regex_next(const rmt_regex *regex, rmt_regex_scratch *scratch, rmt_regex_search *search,
                            ramet_error *err);

#endif
