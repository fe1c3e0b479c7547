/* Matching markers and the edges of calls in text that may not be all there yet.
 *
 * These functions keep no state: on RMT_MORE the caller waits, and later asks again from the same place. A yes or a no
 * never depends on text that has not come, which is why it does not matter how an answer is cut. */
#ifndef RMT_TEXT_PARTS_MATCH_H
#define RMT_TEXT_PARTS_MATCH_H

#include "text/parts/syntax.h"

typedef enum { RMT_NO, RMT_MORE, RMT_YES } rmt_match;

/* A match moves `at` past itself. After anything else `at` means nothing. */
typedef struct {
    const char *at, *end;
    bool last; /* Nothing will follow, so there is no RMT_MORE. */
} rmt_cursor;

/* Returns from the calling function unless there is a match. */
#define RMT_MATCH(call)                                                                                                \
    do {                                                                                                               \
        rmt_match rmt_match_ = (call);                                                                                 \
        if (rmt_match_ != RMT_YES) return rmt_match_;                                                                  \
    } while (0)

static inline bool rmt_is_space(char byte) { return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r'; }
void rmt_skip_space(rmt_cursor *cursor);

/* A pattern up to its end or its next slot. White space in it matches any amount. */
rmt_match rmt_match_literal(rmt_cursor *cursor, const char *pattern);

/* Follows the strings and brackets of JSON, a byte at a time. Zeroed, it is outside of any value. */
typedef struct {
    size_t depth;
    bool in_string, escaped;
} rmt_json_walk;
bool rmt_json_step(rmt_json_walk *walk, char byte); /* False for a byte that JSON cannot have there. */

/* The start of a call, up to where its arguments can flow. */
typedef struct {
    const rmt_tool *tool;
    const char *slot; /* In the pattern: the one that holds the arguments. */
    const char *held; /* Arguments that are behind the cursor already, as any JSON value; or NULL. */
    size_t held_size;
} rmt_call_head;

rmt_match rmt_match_head(rmt_cursor *cursor, const rmt_syntax *syntax, const char *pattern, rmt_call_head *head);

/* A later call in a list, for which the caller has set the slot. */
rmt_match rmt_match_next_head(rmt_cursor *cursor, const rmt_syntax *syntax, rmt_call_head *head);

/* What is left of a call's object once its name and its arguments are known. */
rmt_match rmt_match_object_end(rmt_cursor *cursor);

#endif
