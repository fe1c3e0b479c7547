/* Tells an answer apart into reasoning, text and calls while it is written. It holds back only what may still turn out
 * to be a marker or the start of a call, and the white space before those. */
#ifndef RMT_TEXT_PARTS_SCANNER_H
#define RMT_TEXT_PARTS_SCANNER_H

#include "text/parts/arguments.h"

typedef enum {
    RMT_IN_TEXT,
    RMT_IN_REASONING,
    RMT_IN_ARGUMENTS,
    RMT_IN_OBJECT, /* A call's, after its arguments. */
    RMT_IN_LIST,   /* After one of its calls. */
    RMT_IN_CLOSE,  /* Before what ends a call's pattern. */
} rmt_scanner_state;

typedef struct {
    const rmt_syntax *syntax;
    rmt_parts *parts;
    uint64_t id_seed;
    size_t at; /* All before it has been dealt with. */
    rmt_scanner_state state;
    bool fresh;          /* Nothing but white space has come since the start or the last marker, */
    const char *padding; /* and these bytes of it are dropped. */
    rmt_arguments arguments;
} rmt_answer_scanner;

/* Borrows both. Calls get ids that depend only on `id_seed` and their place. */
rmt_answer_scanner rmt_answer_scan_start(const rmt_syntax *syntax, rmt_parts *parts, uint64_t id_seed);

/* `text` extends that of the last call, by whole characters and the syntax's bytes for control tokens. */
void rmt_answer_scan(rmt_answer_scanner *scanner, const char *text, size_t size, bool last);

#endif
