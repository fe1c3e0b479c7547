/* Numbers for names, such as those of an object's properties or a grammar's rules, in the order in which they come. */
#ifndef RMT_TEXT_GRAMMAR_NAMES_H
#define RMT_TEXT_GRAMMAR_NAMES_H

#include "base/json.h"
#include "text/grammar/term.h"

typedef struct {
    json_object *numbers; /* Starts as NULL. */
} rmt_names;

/* A new name gets the count of those before it. False after a failure, which the pool has. */
bool rmt_names_number(rmt_names *names, rmt_terms *pool, const char *name, size_t size, size_t *number);
void rmt_names_free(rmt_names *names);

#endif
